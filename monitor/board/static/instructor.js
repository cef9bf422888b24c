// The demo's controls: start a drill, add a fault, change power, fail an instrument, cut a feed, pause, change speed.

import { form, h, options } from "./dom.js";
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

function select(name, label, pairs) {
  if (!pairs.some(([value]) => value === picked[name])) picked[name] = pairs[0]?.[0];
  const onchange = (event) => ((picked[name] = event.target.value), redraw());
  return h("select", { key: name, "aria-label": label, onchange }, options(pairs, picked[name]));
}

const button = (key, words, onclick) => h("button", { key, type: "button", onclick }, words);
const order = (path, fields) => command(`exercise/${path}`, { unit: picked.unit, ...fields });
const field = (label, unit, more) =>
  h("label", label, h("input", { type: "number", step: "any", required: true, ...more }), unit);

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
    Object.keys(state.exercise.sizes).length > 0 && drill(units[picked.unit]),
    !units[picked.unit].recording && state.exercise.least_power < 100 && power(),
    failure(units[picked.unit]),
    pace(),
  );
}

function drill({ recording }) {
  const { sizes } = state.exercise;
  const names = Object.keys(sizes).map((name) => [name, `${name}: ${describe(name)}`]);
  const scenario = select("scenario", "Scenario", names);
  const kind = state.plant.profile.scenarios?.find((each) => each.name === picked.scenario);
  const scale = kind?.size_per_point ?? 1;
  const [min, max] = (sizes[picked.scenario] ?? []).map((points) => points * scale);
  const size = {
    key: picked.scenario,
    name: "size",
    min,
    max,
    title: `${number(min)} to ${number(max)}`,
  };
  const send = (path, { elements }) =>
    order(path, {
      scenario: picked.scenario,
      size: elements.size && elements.size.valueAsNumber / scale,
    });
  return form(
    "drill",
    (filled) => send("drill", filled),
    scenario,
    max &&
      field("Size", kind.size_unit ?? "points", {
        ...size,
        value: +((min + max) / 2).toPrecision(2),
      }),
    h("button", "Start drill"),
    kind &&
      !recording &&
      button(
        "add",
        "Add fault",
        ({ target }) => target.form.reportValidity() && send("add", target.form),
      ),
  );
}

const power = () =>
  form(
    "power",
    ({ elements }) => order("power", { to: elements.to.valueAsNumber }),
    field("Power", "%", { name: "to", min: state.exercise.least_power, max: 100, value: 80 }),
    h("button", "Ramp"),
  );

function failure({ faults, connected }) {
  const tags = state.plant.profile.instruments.map((each) => [
    each.tag,
    `${each.tag} ${gloss(each)}`,
  ]);
  const repair = ([tag, fault]) =>
    button(`repair ${tag}`, `${tag} ${FAULTS[fault]}: repair`, () =>
      order("fault", { tag, fault: null }),
    );
  return form(
    "failure",
    () => order("fault", { tag: picked.tag, fault: picked.fault }),
    select("tag", "Instrument", tags),
    select("fault", "Fault", Object.entries(FAULTS)),
    h("button", "Fail"),
    button("feed", connected ? "Cut feed" : "Restore feed", () =>
      order("feed", { connected: !connected }),
    ),
    Object.entries(faults).map(repair),
  );
}

function pace() {
  const { paused, speed } = state.exercise;
  const speeds = [...new Set([...SPEEDS, speed])].sort((a, b) => a - b);
  const onchange = (event) => command("exercise", { speed: +event.target.value });
  const choices = options(
    speeds.map((value) => [value, `${value}× speed`]),
    speed,
  );
  return h(
    ".cluster.pace",
    h("select", { "aria-label": "Speed", onchange }, choices),
    h(
      "button",
      { onclick: () => command("exercise", { paused: !paused }) },
      paused ? "Resume" : "Pause",
    ),
  );
}
