"""Which readings a file's quality columns vouch for. Only what is known to be good is good."""

import re
from collections import defaultdict
from functools import lru_cache

import numpy as np

from monitor.errors import InputError
from producers.files.hints import Hints
from producers.files.numbers import LOST
from producers.files.tables import MAX_COLUMNS, Known, Table, key, some
from producers.files.tags import named, split_unit

GOOD = r"(good|gut)(?!.*(no ?data|override)).*|ok(ay)?|valid|healthy|no.?(error|fault)s?"
CODE = r"-?\d[\w.]*|[a-z]|true|false|yes|no"  # what is good to one historian is bad to another
FRACTION = r"^-?\d*[.,]\d*[1-9]"
# The words that head a quality column, and the codes that such a heading makes good.
HEADINGS = {
    r"questionable|substituted|invalid|bad": "0|false|no",
    r"valid(?:ity)?|good": "-?1|true|yes",
    r"quality|qualität|qual|qlty|status|state|flags?|qc|q|health": "",
}
HEADING = rf"(?:is |data |opc )?({'|'.join(HEADINGS)})(?: ?(?:code|flag|text|string))?"


class Quality:
    def __init__(self, hints: Hints) -> None:
        self._good = set(map(key, hints.good))
        self.passed: dict[str, set[str]] = defaultdict(set)  # by heading
        self.failed: dict[str, str] = {}  # some texts that cost a reading, and their headings

    def judge(self, table: Table, column: int, values: np.ndarray, judged: list[bool]) -> None:
        """Mark as lost the readings in the `judged` columns that this one does not vouch for."""
        name, cells, needed = table.names[column], table.text(column), np.isfinite(values) & judged
        codes = next((c for word, c in HEADINGS.items() if re.fullmatch(word, _parts(name)[1])), "")
        passed, good = self.passed[name], []
        for text in filter(None, cells.filter(needed.any(axis=1)).unique(maintain_order=True)):
            said = key(text).removesuffix(".0")
            known = said in self._good or re.fullmatch(f"{GOOD}|{codes}", said)
            # While a code is the only one, it tells no reading from another.
            if known or (not self._good and not codes and re.fullmatch(CODE, said)):
                good.append(text)
                passed.add("good" if known else said)
            elif len(self.failed) < 5:
                self.failed[text] = name
        values[needed & ~cells.is_in(good if passed else [""]).to_numpy()[:, None]] = LOST

    def check(self) -> None:
        """Codes that differ cannot be read, nor can words of which none is known."""
        doubts = [(name, sorted(codes)) for name, codes in self.passed.items() if len(codes) > 1]
        unknown = [text for text in self.failed if not re.match("bad|uncertain", key(text))]
        if unknown and not any(self.passed.values()):
            doubts.append((self.failed[unknown[0]], unknown))
        for name, texts in doubts:
            advice = "list the --good codes, or give --quality-column none"
            raise InputError(f"cannot tell which of {some(texts)} under {name!r} is good; {advice}")


def judges(table: Table, tags: Known, hints: Hints, long: bool = False) -> dict[int, int | None]:
    """The quality columns, each with the column that it judges, or with None for whole rows."""
    if hints.quality_column:
        return {} if hints.quality_column == "none" else {named(table, hints.quality_column): None}
    parts, found = list(map(_parts, table.names)), {}
    for at, (subject, word) in enumerate(parts):
        if long and table.text(at).head(1000).str.contains(r"(?i)^(good|bad)$").any():
            found[at] = ""
        elif word and key(table.names[at]) not in tags:
            found[at] = subject
    # Steam has a quality too, and Q may be a flow: a fraction is no verdict.
    found = {at: s for at, s in found.items() if not table.text(at).str.contains(FRACTION).any()}
    subjects = {subject: at for at, (subject, _) in enumerate(parts) if at not in found}
    bare = [at for at, subject in found.items() if subject in ("", "value", "tag")]
    # One bare heading, again and again, judges the column before it each time.
    repeated = len(bare) > len({parts[at][1] for at in bare})
    before = {at: max(range(at) - found.keys(), default=0) if repeated else None for at in bare}
    return {at: subjects[s] for at, s in found.items() if s in subjects} | before


@lru_cache(MAX_COLUMNS)
def _parts(name: str) -> tuple[str, str]:
    """What a heading is about, and its word for quality if any: "P.StatusCode" is p and status."""
    for each in name, split_unit(name)[0]:
        spaced = re.sub(r"(?=[A-Z][a-z])|(?<=[a-z])(?=\d)", " ", each[:200])
        words = " ".join(re.findall(r"[^\W_]+", key(spaced)))
        if found := re.search(rf"(?:^| ){HEADING}(?: \d+)?$|^{HEADING} (?:of )?", words):
            return words.replace(found[0], "").replace(" ", ""), found[1] or found[2]
    return re.sub(r" |val(ue)?$", "", words), ""
