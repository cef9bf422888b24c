"""The text of a rule, such as `(P < 130 and LVPZ < 15) held for 30 seconds or PRB > 1.3`.

    rule        = conjunction {"or" conjunction}
    conjunction = term {"and" term}
    term        = ("(" rule ")" | name operator number | fault) ["held for" number "seconds"]

A tag may hold spaces and brackets, so names are recognised from the list of those that exist.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

FAULT = "fault "  # begins the name of a fault's probability
BELIEVED = 0.9  # the probability from which a bare `fault LOCA` holds
MAX_LENGTH = 4000
MAX_DEPTH = 16

_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_THRESHOLD = rf"([<>])(=?)\s*{_NUMBER}"
_HELD = rf"(?:held\s+)?for\s+{_NUMBER}\s*(?:seconds?|s)\b"


class Comparison(NamedTuple):
    column: int
    sign: int  # 1 for above, -1 for below
    threshold: float


class Group(NamedTuple):
    word: str  # "and" or "or"
    parts: tuple["Node", ...]


class Held(NamedTuple):
    part: "Node"
    seconds: float
    text: str


Node = Comparison | Group | Held


def parse(text: str, names: Sequence[str]) -> Node:
    """A comparison's column is the place of its name in `names`."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"expected a rule of at most {MAX_LENGTH} characters, got {len(text)}")
    parser = _Parser(text, names)
    rule = parser.group("or", 0)
    if parser.rest:
        raise parser.error("'and', 'or' or 'held for 30 seconds'")
    return rule


def nodes(node: Node) -> Iterator[Node]:
    """The node and all that lie under it."""
    yield node
    if not isinstance(node, Comparison):
        for part in node.parts if isinstance(node, Group) else [node.part]:
            yield from nodes(part)


def comparisons(node: Node) -> list[Comparison]:
    return [each for each in nodes(node) if isinstance(each, Comparison)]


class _Parser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text, self.rest, self.names = text, text.strip(), names

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := re.match(pattern, self.rest):
            self.rest = self.rest[match.end() :].lstrip()
        return match

    def error(self, expected: str) -> ValueError:
        got = repr(self.rest) if self.rest else "nothing"
        return ValueError(f"in the rule {self.text!r}: expected {expected}, got {got}")

    def group(self, word: str, depth: int) -> Node:
        parts: list[Node] = []
        while not parts or self.take(rf"{word}\b"):
            parts.append(self.group("and", depth) if word == "or" else self.term(depth))
        return Group(word, tuple(parts)) if len(parts) > 1 else parts[0]

    def term(self, depth: int) -> Node:
        start = self.rest
        node = self.comparison() or self.bracket(depth)
        text = start.removesuffix(self.rest).strip()
        if not (held := self.take(_HELD)):
            return node
        if not 0 <= float(held[1]) < math.inf:
            raise ValueError(f"in the rule {self.text!r}: expected a duration, got {held[1]}")
        return Held(node, float(held[1]), text)

    def comparison(self) -> Comparison | None:
        for name in sorted(filter(self.rest.startswith, self.names), key=len, reverse=True):
            column = self.names.index(name)
            if match := self.take(rf"{re.escape(name)}\s*{_THRESHOLD}"):
                sign, threshold = 1 if match[1] == ">" else -1, float(match[3])
                if match[2]:
                    threshold = math.nextafter(threshold, -sign * math.inf)
                return Comparison(column, sign, threshold)
            if name.startswith(FAULT) and self.take(rf"{re.escape(name)}(?![^\s)])"):
                return Comparison(column, 1, BELIEVED)
        return None

    def bracket(self, depth: int) -> Node:
        if not self.take(r"\("):
            stranger = re.match(rf"({FAULT}[^\s)]+|[^<>]+?(?=\s*[<>]))", self.rest)
            if stranger and stranger[1] not in self.names:
                raise ValueError(
                    f"the rule {self.text!r} names {stranger[1]!r}, which is no instrument"
                    " or anything else that it may read"
                )
            raise self.error("a comparison such as 'P < 130'")
        if depth == MAX_DEPTH:
            raise self.error(f"at most {MAX_DEPTH} brackets within each other")
        node = self.group("or", depth + 1)
        if not self.take(r"\)"):
            raise self.error("a closing bracket")
        return node
