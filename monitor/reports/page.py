"""One self-contained HTML page, from headings, paragraphs, tables and plotly figures.

All text stays text, in figures too. Only a figure's `hovertemplate` and `texttemplate` may hold
plotly's markup, so users' text must not go there.
"""

import base64
import hashlib
import html
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal, TypeAlias

from plotly.graph_objects import Figure
from plotly.io.json import to_json_plotly

PLOTLY = files("plotly") / "package_data" / "plotly.min.js"
INK, MUTED, GRID, PAPER = "#1c2126", "#59636d", "#d9dde1", "#f7f8f9"
BLUE, BAND = "#2a5d8f", "rgba(42, 93, 143, 0.16)"
RED, ORANGE, YELLOW = "#c4161c", "#e8730c", "#f2c511"
SERIES = (BLUE, "#b4621b", "#3d8577", "#7b5a9e", "#8c7a1e", "#a84d6d", "#4f9bc7", MUTED)

_FONT = "-apple-system, 'Segoe UI', Roboto, Arial, sans-serif"
_AXIS = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True}
_AXIS |= {"ticklabelstandoff": 4}
_LOOK = {
    "font": {"family": _FONT, "color": INK, "size": 13},
    "paper_bgcolor": PAPER,
    "plot_bgcolor": PAPER,
    "colorway": SERIES,
    "margin": {"l": 56, "r": 20, "t": 32, "b": 44},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}
_STYLE = f"""
body {{ margin: 0; background: #e6e8eb; color: {INK}; font: 15px/1.5 {_FONT} }}
main {{ max-width: 70rem; margin: auto; padding: 1.5rem 1.5rem 4rem; overflow-wrap: anywhere }}
h1 {{ font-size: 1.8rem }} h2 {{ margin-top: 2.2rem; font-size: 1.25rem }} p {{ max-width: 52rem }}
figure, .table, dl div {{ background: {PAPER}; border: 1px solid #cdd2d7; border-radius: 4px }}
figure, .table {{ margin: 1rem 0; overflow-x: auto }} figure, tr, dl div {{ break-inside: avoid }}
figcaption {{ padding: .6rem .9rem 0; font-weight: 600 }} h2, h3 {{ break-after: avoid }}
table {{ border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }}
th, td {{ padding: .35rem .7rem; text-align: left; overflow-wrap: normal }}
td {{ border-top: 1px solid {GRID} }} th, dt {{ color: {MUTED}; font-size: .85rem }}
.number {{ text-align: right }}
dl {{ display: grid; gap: .6rem; grid-template-columns: repeat(auto-fit, minmax(16rem, 1fr)) }}
dl div {{ padding: .6rem .9rem }} dd {{ margin: 0; font-size: 1.15rem; font-weight: 600 }}
mark {{ padding: .1rem .45rem; border-radius: 3px; font-weight: 600 }}
td mark {{ white-space: nowrap }} dd mark {{ display: inline-block }}
.red {{ background: {RED}; color: #fff }} .orange {{ background: {ORANGE} }}
.yellow {{ background: {YELLOW} }}
@media (max-width: 40rem) {{
  main {{ padding: .6rem }} th, td {{ padding: .3rem .4rem; font-size: .8rem }}
}}
@media (min-width: 160rem) {{ main {{ zoom: 2 }} }}
@media print {{
  body {{ background: none; font-size: 11px; print-color-adjust: exact }} main {{ padding: 0 }}
  figure, .table {{ overflow: visible }} .modebar-container {{ display: none }}
  dl {{ grid-template-columns: repeat(3, 1fr) }} dd {{ font-size: 1.1em }}
  .svg-container, .main-svg {{ width: 100% !important; height: auto !important }}
  .main-svg:first-of-type {{ position: static !important; display: block }}
}}
"""
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)
# A plot is drawn for the screen's width. With a viewBox, it scales to the paper's.
_DRAW = """
for (const data of document.querySelectorAll("figure script")) {
  const config = {responsive: true, displaylogo: false, showSendToCloud: false};
  Plotly.newPlot(data.parentNode, {...JSON.parse(data.textContent), config});
}
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".main-svg"))
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
});
addEventListener("afterprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) svg.removeAttribute("viewBox");
});
"""


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 2


@dataclass(frozen=True)
class Mark:
    """A cell or a fact that is abnormal. The text must say so too: colour is never the only cue."""

    text: str
    colour: Literal["red", "orange", "yellow"]


@dataclass(frozen=True)
class Table:
    """Floats show four significant digits, and None and NaN show as a dash."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Facts:
    """A few headline figures side by side, each under its name."""

    values: Mapping[str, object]


Section: TypeAlias = str | Heading | Table | Facts | Figure  # a string is a paragraph


def _scripts() -> list[str]:
    return [PLOTLY.read_text(encoding="utf-8"), _DRAW]


@cache
def script_hashes() -> str:
    """What a Content-Security-Policy must list for a document's scripts to run."""
    digests = (hashlib.sha256(each.encode()).digest() for each in _scripts())
    return " ".join(f"'sha256-{base64.b64encode(each).decode()}'" for each in digests)


def document(title: str, sections: Iterable[Section]) -> str:
    parts = list(sections)
    charted = any(isinstance(part, Figure) for part in parts)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f'<link rel="icon" href="data:,"><title>{html.escape(title)}</title>',
            f"<style>{_STYLE}</style><main><h1>{html.escape(title)}</h1>",
            *map(_section, parts),
            "</main>",
            *(f"<script>{script}</script>" for script in _scripts() if charted),
            "</html>\n",
        ]
    )


def _section(part: Section) -> str:
    match part:
        case str():
            return f"<p>{html.escape(part)}</p>"
        case Heading():
            return f"<h{part.level}>{html.escape(part.text)}</h{part.level}>"
        case Facts():
            facts = (
                f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in part.values.items()
            )
            return f"<dl>{''.join(facts)}</dl>"
        case Table():
            return _table(part)
        case Figure():
            return _figure(part)
    raise TypeError(f"expected text, a Heading, a Table, Facts or a Figure, got {part!r}")


def _table(table: Table) -> str:
    numeric = [
        any(isinstance(row[column], int | float) for row in table.rows)
        for column in range(len(table.columns))
    ]

    def line(tag: str, cells: Sequence[object]) -> str:
        opened = [f'<{tag} class="number">' if number else f"<{tag}>" for number in numeric]
        pairs = zip(opened, cells, strict=True)
        return "<tr>" + "".join(f"{start}{_text(cell)}</{tag}>" for start, cell in pairs) + "</tr>"

    lines = [line("th", table.columns), *(line("td", row) for row in table.rows)]
    return '<div class="table"><table>\n' + "\n".join(lines) + "\n</table></div>"


def _text(value: object) -> str:
    if isinstance(value, Mark):
        return f'<mark class="{value.colour}">{html.escape(value.text)}</mark>'
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "&ndash;"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return html.escape(str(value))


def _figure(figure: Figure) -> str:
    spec = _inert(json.loads(to_json_plotly(figure)))
    spec["layout"]["template"] = {"layout": _LOOK}
    title = spec["layout"].pop("title", {}).get("text")  # as a caption it can wrap
    caption = f"<figcaption>{title}</figcaption>" if title else ""
    data = json.dumps(spec, separators=(",", ":")).replace("<", "\\u003c")
    return f'<figure>{caption}<div><script type="application/json">{data}</script></div></figure>'


def _inert(value: Any) -> Any:
    """Plotly reads tags such as <a> in any text, and shows entities as their characters."""
    if isinstance(value, dict):
        markup = ("hovertemplate", "texttemplate")
        return {key: each if key in markup else _inert(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_inert, value))
    if isinstance(value, str):
        return html.escape(value, quote=False).replace("\n", "<br>")
    return value
