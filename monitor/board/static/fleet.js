// The overview: the worst units in full, the rest as small tiles, and the alarms that wait.

import { alarmList } from "./alarms.js";
import { h } from "./dom.js";
import { glyph, row, rowHeads, statusWord } from "./row.js";
import { link, redraw, state } from "./state.js";

const ROWS = 6;
const ROWS_IN_A_CROWD = 4;
const TILES = 1200;

export function fleetView() {
  const { units, alarms, unacknowledged } = state.fleet;
  const crowded = units.length > ROWS;
  const filter = crowded ? state.filter.toLowerCase() : "";
  const found = units.filter((unit) =>
    `${unit.unit} ${unit.label} ${unit.headline}`.toLowerCase().includes(filter),
  );
  // The unit that was asked for by name comes first, and then those whose names end that way.
  const closeness = ({ unit }) => {
    const name = unit.toLowerCase();
    return name === filter ? 0 : name.split(/[^\p{L}\p{N}]+/u).at(-1) === filter ? 1 : 2;
  };
  if (filter) found.sort((a, b) => closeness(a) - closeness(b));
  const troubled = found.filter((unit) => filter || !["normal", "ended"].includes(unit.status));
  const rows = crowded ? troubled.slice(0, ROWS_IN_A_CROWD) : units;
  const unlisted = unacknowledged - alarms.length;
  return h(
    ".overview",
    h(
      "section.units",
      !units.length && h("p.empty", "No unit has reported yet."),
      rows.length > 0 && rowHeads(),
      rows.map(row),
      crowded && tiles(found.slice(rows.length), units.length),
    ),
    h(
      "aside.panel",
      h("h2", "Unacknowledged alarms", h("span.count", unacknowledged)),
      alarms.length ? alarmList(alarms, true) : h("p.quiet", "None."),
      unlisted > 0 && h("p.quiet", `And ${unlisted} more, on the units' pages.`),
    ),
  );
}

function tiles(units, total) {
  const search = (event) => ((state.filter = event.target.value), redraw());
  const input = {
    type: "search",
    placeholder: "Find a unit or scenario",
    "aria-label": "Find a unit",
    value: state.filter,
  };
  return [
    h(
      ".rest",
      h("h2", `${units.length} more of ${total} units, worst first`),
      h("input", { ...input, oninput: search }),
    ),
    h(".tiles", units.slice(0, TILES).map(tile)),
    units.length > TILES &&
      h("p.quiet", `The first ${TILES} are shown. Search to find the others.`),
  ];
}

function tile(unit) {
  const named = unit.label && !["normal", "unknown"].includes(unit.label);
  const words =
    { stale: "STALE", ended: "ended" }[unit.feed] ?? (named ? unit.label : statusWord(unit.status));
  return h(
    "a.tile",
    {
      key: unit.unit,
      href: link(unit.unit),
      class: `${unit.status} feed-${unit.feed}`,
      title: `${unit.unit}: ${unit.headline}`,
    },
    glyph(unit.status),
    h("span", unit.unit),
    unit.status !== "normal" && h("small", words),
  );
}
