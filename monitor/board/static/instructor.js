// The demo's controls: start a drill, fail an instrument, cut a feed, pause, change speed.

import { h } from "./dom.js";
import { gloss, number } from "./format.js";
import { command, describe, redraw, state } from "./state.js";

const SPEEDS = [1, 2, 5, 10, 20, 50, 100];
const FAULTS = {
  drop: "goes dead",
  stick: "sticks",
  zero: "reads zero",
  step: "jumps",
  drift: "drifts",
  spike: "spikes",
};
const picked = {};

function select(name, label, options) {
  if (!options.some(([value]) => value === picked[name])) picked[name] = options[0]?.[0];
  const onchange = (event) => ((picked[name] = event.target.value), redraw());
  const option = ([value, words]) =>
    h("option", { key: value, value, selected: value === picked[name] }, words);
  return h("select", { key: name, "aria-label": label, onchange }, options.map(option));
}

const form = (key, send, ...fields) =>
  h(
    "form",
    { key, onsubmit: (event) => (event.preventDefault(), send(event.target.elements)) },
    fields,
  );

/** On a unit's page the controls act on that unit. */
export function instructorBar(shown) {
  const { units } = state.exercise;
  const names = Object.hasOwn(units, shown) ? [shown] : Object.keys(units);
  return h(
    "footer",
    { "aria-label": "Instructor" },
    h(
      ".cluster",
      h("h2", "Instructor"),
      select(
        "unit",
        "Unit",
        names.map((name) => [name, name]),
      ),
    ),
    drill(),
    failure(units[picked.unit]),
    pace(),
  );
}

function drill() {
  const { sizes } = state.exercise;
  const scenario = select(
    "scenario",
    "Scenario",
    Object.keys(sizes).map((name) => [name, describe(name)]),
  );
  const range = sizes[picked.scenario];
  const [min, max] = range ?? [];
  const size = {
    key: picked.scenario,
    name: "size",
    type: "number",
    step: "any",
    min,
    max,
    required: true,
  };
  const start = ({ size }) =>
    command("exercise/drill", {
      unit: picked.unit,
      scenario: picked.scenario,
      size: size?.valueAsNumber,
    });
  return form(
    "drill",
    start,
    scenario,
    range &&
      h("input", {
        ...size,
        value: +((min + max) / 2).toPrecision(2),
        "aria-label": "Size",
        title: `Size: ${number(min)} to ${number(max)} points`,
      }),
    h("button", "Start drill"),
  );
}

function failure({ faults, connected }) {
  const tags = state.plant.profile.instruments.map((each) => [
    each.tag,
    `${each.tag} ${gloss(each)}`,
  ]);
  const fields = [
    select("tag", "Instrument", tags),
    select("fault", "Fault", Object.entries(FAULTS)),
  ];
  const send = (fault) => command("exercise/fault", { unit: picked.unit, tag: picked.tag, fault });
  const button = (words, onclick) => h("button", { key: words, type: "button", onclick }, words);
  return form(
    "failure",
    () => send(picked.fault),
    fields,
    h("button", "Fail"),
    Object.hasOwn(faults, picked.tag) && button("Repair", () => send(null)),
    button(connected ? "Cut feed" : "Restore feed", () =>
      command("exercise/feed", { unit: picked.unit, connected: !connected }),
    ),
  );
}

function pace() {
  const { paused, speed } = state.exercise;
  const speeds = [...new Set([...SPEEDS, speed])].sort((a, b) => a - b);
  const onchange = (event) => command("exercise", { speed: +event.target.value });
  const option = (value) =>
    h("option", { key: value, value, selected: value === speed }, `${value}× speed`);
  return h(
    ".cluster.pace",
    h("select", { key: speed, "aria-label": "Speed", onchange }, speeds.map(option)),
    h(
      "button",
      { onclick: () => command("exercise", { paused: !paused }) },
      paused ? "Resume" : "Pause",
    ),
  );
}
