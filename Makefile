PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-long lint kafka bench

demo: $(VENV)/.runtime  ## Synthetic drills on a few units, in the terminal and on a page
	$(BIN)/corewatch demo $(ARGS)

test: $(VENV)/.development  ## The quick tests, real Kafka included
	$(BIN)/pytest -m "not long" --numprocesses 2 --dist loadfile $(ARGS)

test-long: $(VENV)/.development  ## Faults, soaks, training and the whole stack, one at a time
	$(BIN)/pytest -m long $(ARGS)

lint: $(VENV)/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:  ## A real broker on 127.0.0.1:9092; needs Java 17 and Maven
	$(PYTHON) -m tools.broker $(ARGS)

bench: $(VENV)/.development  ## make bench DATA=NPPAD-FOLDER [ARGS="PART ..."]; see docs/performance.md
	$(BIN)/python -m benchmarks "$(or $(DATA),$(error Set DATA to the NPPAD folder; `corewatch fetch` gets it))" $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[train,dev]'
	touch $@ $(VENV)/.runtime
