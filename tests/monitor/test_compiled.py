"""The compiled loops are ready before a worker's first snapshot, and are never stale."""

import subprocess
import sys

REHEARSED = """
from numba.core.event import install_recorder
from monitor.bundle import load_bundle
from monitor.engine import Engine
from monitor.messages import Snapshot
from producers.simulation.drills import drill

bundle = load_bundle()
engine, plant = Engine(bundle), bundle.plant
runs = [drill(bundle, name, duration_s=900) for name in ("normal", "LOCA", "SGATR", "LR")]
runs[1][50:, 3] = 1e9
engine.rehearse()
assert not engine.units
with install_recorder("numba:compiler_lock") as recorder:
    for tick in range(90):
        snapshots = [
            Snapshot(str(n), 10.0 * tick, dict(zip(plant.tags, run[tick].tolist())))
            for n, run in enumerate(runs)
        ]
        results = engine.assess(snapshots[:1]) + engine.assess(snapshots[1:])
print(len(recorder.buffer), results[1].scenario.label)
"""
CACHED = """
import sys
from monitor import compiled
compiled._last_edit = lambda: sys.argv[1]

@compiled.compiled
def twice(x):
    return 2 * x

print(twice(2), len(twice.stats.cache_hits))
"""


def printed(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True).split()


def test_nothing_is_compiled_or_loaded_after_a_rehearsal():
    assert printed("-c", REHEARSED) == ["0", "LOCA"]


def test_a_loop_is_compiled_again_once_any_source_has_changed(tmp_path):
    (script := tmp_path / "loop.py").write_text(CACHED)
    runs = [printed(script, edit) for edit in ("first", "first", "second")]
    assert runs == [["4", "0"], ["4", "1"], ["4", "0"]]


def test_a_loop_runs_where_nothing_can_be_saved():
    assert printed("-c", CACHED, "edit") == ["4", "0"]  # code with no file has no place for a cache
