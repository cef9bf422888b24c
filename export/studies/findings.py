"""What a study hands over: CSV tables, one page, and a record of its settings."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec
import polars as pl

from monitor.reports.page import Heading, Section, Table, document

FORMAT = 1
MAX_SHOWN_ROWS = 60

Row = Mapping[str, object]


class StudyReport:
    """Every file's name starts with the study's, so the three can share a folder."""

    def __init__(self, study: str, title: str, settings: object) -> None:
        self.study, self.title, self.settings = study, title, settings
        self.sections: list[Section] = []
        self.tables: dict[str, pl.DataFrame] = {}
        self.texts: dict[str, str] = {}
        self.headlines: list[str] = []
        self._case = ""
        self._cases: set[str] = set()

    def case(self, name: str, heading: str) -> None:
        """Start a chapter. Its tables carry `name` in their files' names."""
        self._case = re.sub(r"\W+", "-", name, flags=re.ASCII)[:150]
        while self._case.casefold() in self._cases:
            self._case += "_"
        self._cases.add(self._case.casefold())
        self.sections.append(Heading(heading))

    def part(self, heading: str, *sections: Section) -> None:
        self.sections += [Heading(heading, 3), *sections]

    def add(self, *sections: Section) -> None:
        self.sections += sections

    def table(self, name: str, rows: Iterable[Row] | pl.DataFrame, show: bool = True) -> None:
        frame = rows if isinstance(rows, pl.DataFrame) else _frame(rows)
        file = self._name(f"{name}.csv")
        self.tables[file] = frame
        if show:
            self.add(Table(frame.columns, frame.head(MAX_SHOWN_ROWS).rows()))
        if show and len(frame) > MAX_SHOWN_ROWS:
            self.add(f"{file} holds all {len(frame):,} rows.")

    def matrix(self, name: str, corner: str, labels: Sequence[str], cells: Iterable) -> None:
        corner += "_" * (corner in labels)
        rows = zip(labels, cells, strict=True)
        self.table(
            name,
            ({corner: label} | dict(zip(labels, row, strict=True)) for label, row in rows),
            show=False,
        )

    def text(self, name: str, text: str) -> None:
        self.texts[self._name(name)] = text

    def files(self, to_csv: Callable[[pl.DataFrame], str]) -> dict[str, str]:
        """Each file's text, by its name."""
        files = {name: to_csv(frame.fill_nan(None)) for name, frame in self.tables.items()}
        files |= self.texts
        record = {"format": FORMAT, "settings": self.settings, "files": list(files)}
        sections = [Heading("Summary"), *self.headlines, *self.sections]
        return files | {
            f"{self.study}.json": msgspec.json.encode(record, enc_hook=str).decode(),
            f"{self.study}.html": document(
                self.title, [*sections, Heading("Files"), ", ".join(files)]
            ),
        }

    def _name(self, ending: str) -> str:
        return f"{self.study}-{self._case}-{ending}"


def _frame(rows: Iterable[Row]) -> pl.DataFrame:
    return pl.DataFrame([dict(row) for row in rows], infer_schema_length=None)
