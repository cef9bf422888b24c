// One unit on one line: which, what, how bad, how long.

import { h } from "./dom.js";
import { count, duration, interval, moment, ownSize, percent, rough } from "./format.js";
import { link, state } from "./state.js";

const STATUS = {
  high: "high",
  medium: "medium",
  stale: "no data",
  low: "low",
  watch: "watch",
  normal: "normal",
  ended: "ended",
};
/** A trainee sees only the rules, which cannot vouch for a unit. */
export const statusWord = (status) =>
  status === "normal" && state.plant.trainee ? "no alarm" : STATUS[status];

const SAFETY_SIGN = { green: "", yellow: "!", orange: "!!", red: "!!!", unknown: "?" };
const LIKELY = 0.5;

/** Each status has its own shape as well as its colour. */
export const glyph = (status) => h("i.glyph", { class: status, "aria-hidden": "true" });

const BARRIER = {
  intact: ["green", ""],
  challenged: ["yellow", "!"],
  lost: ["red", "lost"],
  unknown: ["unknown", "?"],
};

const sized = () => state.plant.diagnoses;
const timed = () => state.plant.profile.events?.length > 0 && !state.plant.trainee;
const guarded = () =>
  (state.plant.profile.safety_functions?.length ?? 0) + state.plant.barriers.length > 0;
const layout = () =>
  `${sized() ? "" : "no-size "}${timed() ? "" : "no-time "}${guarded() ? "" : "no-safety"}`;

export const rowHeads = () =>
  h(
    ".heads",
    { class: layout() },
    [
      "",
      "Unit",
      "What",
      sized() && "How bad",
      timed() && "Time left",
      guarded() && "Safety functions",
    ]
      .filter((head) => head !== false)
      .map((head) => h("span", head)),
  );

export function row(unit) {
  const classes = `is-${unit.status} feed-${unit.feed} ${layout()}`;
  return h(
    "a.row",
    { key: unit.unit, href: link(unit.unit), class: classes },
    h(
      ".flag",
      { key: "flag", class: `${unit.status} ${unit.unacknowledged && unit.standing ? "new" : ""}` },
      glyph(unit.status),
      statusWord(unit.status),
    ),
    h(
      ".which",
      h("strong.name", { title: unit.unit }, unit.unit),
      h("span.stage", unit.stage && unit.feed === "stale" && "was ", unit.stage),
      age(unit),
      unit.run && h("small.run", { title: unit.run }, `run ${unit.run}`),
    ),
    h(
      ".what",
      h("strong", { title: unit.headline }, unit.headline),
      h("small", unit.obstacle ?? evidence(unit)),
      tags(unit),
    ),
    sized() && h(".size", size(unit)),
    timed() && h(".time", timeLeft(unit)),
    guarded() && h(".safety", safety(unit), barriers(unit)),
  );
}

function age(unit) {
  if (unit.feed === "ended") return h("span.age.over", "Run ended");
  if (unit.age_s === null) return h("span.age.stale", "NO DATA");
  if (unit.feed === "stale") return h("span.age.stale", `STALE ${duration(unit.age_s)}`);
  return h("span.age", `data ${duration(unit.age_s)} old`);
}

function evidence(unit) {
  if (unit.time === null) return "";
  const since = unit.onset != null && `began ${duration(unit.time - unit.onset)} ago`;
  const named = unit.label && !["normal", "unknown"].includes(unit.label);
  const parts = [
    named && `${unit.label} ${percent(unit.probability)}`,
    since || `clock ${moment(unit)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

const tags = (unit) =>
  h(
    ".tags",
    unit.unacknowledged && h("span.tag.strong", `${unit.unacknowledged} unacknowledged`),
    unit.returned && h("span.tag", `${unit.returned} cleared unseen`),
    unit.shelved && h("span.tag", `${unit.shelved} shelved`),
    unit.bad_instruments && h("span.tag.doubt", count(unit.bad_instruments, "bad instrument")),
    unit.synthetic && h("span.tag", "synthetic drill"),
  );

function size({ severity, faults = [] }) {
  const further = faults.slice(1).map(({ label, severity }) => {
    const own = severity && ownSize(severity);
    return h("small.reached", `and ${label}`, own && ` ${rough(own.mean)} ${own.unit}`);
  });
  if (!severity) return [h("span.none", "–"), further];
  const { mean, low, high, unit } = ownSize(severity);
  const top = Math.max(100, severity.high);
  return [
    h("span.figure", h("b", rough(mean)), " ", unit),
    h(".gauge", h("i", { style: `width:${(100 * severity.mean) / top}%` })),
    h("small", `90% within ${interval(low, high)}`),
    further,
  ];
}

function timeLeft(unit) {
  const [first, second] = unit.time_left ?? [];
  const reached = unit.reached?.at(-1);
  const past = reached && h("small.reached", `${reached} has occurred`);
  if (!first || first.probability < LIKELY) {
    const words = first
      ? `${first.description} possible (${percent(first.probability)})`
      : calm(unit);
    return [reached && h("strong.occurred", `${reached} has occurred`), h("span.none", words)];
  }
  return [
    h("span.figure", h("b", duration(first.seconds)), " to ", first.description.toLowerCase()),
    h(
      "small",
      `${percent(first.probability)} likely · ${duration(first.low)} to ${duration(first.high)}`,
    ),
    unit.trusted === false && h("span.tag.doubt", "not trusted"),
    second?.probability >= LIKELY
      ? h("small.reached", `${second.description} in ${duration(second.seconds)}`)
      : past,
  ];
}

function calm({ label, feed, trusted, reached = [], unsure = [] }) {
  const events = state.plant.profile.events.map((event) => event.description || event.name);
  const ahead = events.filter((event) => !reached.includes(event));
  if (!ahead.length) return "";
  if (!label || label === "unknown" || feed === "stale" || trusted === false) return "Not known";
  if (unsure.length) return `${unsure.join(", ")}: not known`;
  if (label === "normal") return "–";
  const which = ahead.length > 2 ? "event" : ahead.join(" or ").toLowerCase();
  return `No ${which} expected in ${duration(state.plant.prognosis_s)}`;
}

/** Stale data cannot vouch for a function, so its greens turn unknown. */
function safety(unit) {
  return (state.plant.profile.safety_functions ?? []).map(({ name, description }) => {
    const given = unit.safety?.[name] ?? "unknown";
    const status = unit.feed === "stale" && given === "green" ? "unknown" : given;
    const caveat = unit.caveats?.[name];
    const title = `${name}: ${status}${caveat ? ` (${caveat})` : ""}. ${description ?? ""}`;
    return chip(
      name,
      status,
      SAFETY_SIGN[status] + (caveat && status !== "unknown" ? "?" : ""),
      title,
    );
  });
}

function barriers(unit) {
  const one = ({ name }) => {
    const { status: given, basis } = unit.barriers?.[name] ?? { status: "unknown" };
    const status = unit.feed === "stale" && given === "intact" ? "unknown" : given;
    return chip(name, ...BARRIER[status], `${name} barrier: ${status}. ${basis ?? ""}`);
  };
  const all = state.plant.barriers;
  return all.length > 0 && h(".barriers", h("small", "Barriers"), all.map(one));
}

const chip = (name, colour, sign, title) =>
  h("span.function", { key: name, class: colour, title }, h("span", name), h("b", sign));
