// One unit in depth.

import { alarmList, ask } from "./alarms.js";
import { chart } from "./charts.js";
import { h } from "./dom.js";
import { duration, gloss, number, percent, plantTime, wallTime } from "./format.js";
import { row, rowHeads } from "./row.js";
import { api, describe, instrument, redraw, state } from "./state.js";
import { chosenTags, instruments, trends } from "./trends.js";

const REASONS = 6;
let why = null;

export function unitQuery(unit, plant) {
  return `unit?${new URLSearchParams([["name", unit], ...chosenTags(plant).map((tag) => ["tag", tag])])}`;
}

export function unitView(name) {
  const { detail } = state;
  const back = h("a.back", { href: "#" }, "← All units");
  if (detail?.summary.unit !== name) return h("p.empty", `Nothing is known of ${name}. `, back);
  const { assessment, summary } = detail;
  return h(
    ".unit",
    { key: name, class: `feed-${summary.feed}` },
    h(".top", back, rowHeads(), row(summary)),
    h(
      ".middle",
      assessment && h(".grid.findings", ranking(detail), severity(detail), reasons(detail)),
      explanation(detail),
      trends(detail),
      instruments(detail),
    ),
    h("aside", alarms(detail), log(detail)),
  );
}

const panel = (title, ...content) => h("section.panel", { key: title }, h("h2", title), content);

const bar = (key, label, share, value, kind) =>
  h(
    ".bar",
    { key, class: kind },
    h("span", { title: label }, label),
    h("b", value),
    h(".gauge", h("i", { style: `width:${100 * share}%` })),
  );

function ranking({ assessment, summary }) {
  const { ranked } = assessment.scenario;
  const rest = 1 - ranked.reduce((sum, each) => sum + each.probability, 0);
  const coming = ({ name, description, seconds, probability }) =>
    bar(
      `event ${name}`,
      `${description} in ${duration(seconds)}`,
      probability,
      percent(probability),
    );
  return panel(
    summary.feed === "stale" ? "Likeliest when last heard" : "Likeliest scenarios",
    ranked.map(({ label, probability }) =>
      bar(label, describe(label), probability, percent(probability)),
    ),
    ranked.length < 3 && bar("rest", "All others", rest, percent(rest)),
    summary.time_left && [
      h("h2.later", `Chances within ${duration(state.plant.prognosis_s)}`),
      summary.time_left.map(coming),
    ],
  );
}

function severity({ assessment, severities }) {
  if (!assessment.severity)
    return panel("Severity over time", h("p.quiet", "No size is estimated."));
  const x = severities.times.map((time) => time - assessment.time);
  const band = { x, y: severities.mean, low: severities.low, high: severities.high };
  const { restore } = assessment.severity;
  return panel(
    "Severity over time",
    h(
      "small",
      "Points, with the 90% interval.",
      restore && ` Restoring ${restore} would narrow it most.`,
    ),
    chart({
      band,
      span: [Math.min(x[0] ?? 0, -6 * state.plant.profile.period_s), 0],
      leastSpan: 10,
    }),
  );
}

function alarms(detail) {
  const listed = detail.alarms.filter((alarm) => alarm.state !== "over");
  return panel("Alarms", listed.length ? alarmList(listed, false) : h("p.quiet", "None."));
}

/** The alert's own evidence is there at once. The attribution takes a moment, so it is on request. */
function reasons({ summary, alarms }) {
  const mine = why?.unit === summary.unit ? why : {};
  const diagnosis = alarms.find((alarm) => alarm.kind === "scenario" && alarm.stands);
  const evidence = diagnosis?.message.split("Evidence: ").at(-1);
  return panel(
    "Why?",
    evidence
      ? h("p", `At ${plantTime(diagnosis.time)}: ${evidence}.`)
      : h("p.quiet", "No scenario alarm stands."),
    mine.error && h("p", { role: "alert" }, mine.error),
    h(
      "button",
      { disabled: mine.busy, onclick: () => explain(summary.unit) },
      mine.busy ? "Working…" : "Explain this moment",
    ),
  );
}

function explanation({ summary }) {
  if (why?.unit !== summary.unit || !why.parts) return null;
  return h(
    "section.explanation",
    h(
      ".rest",
      h("h2", `Explanation at ${plantTime(why.time)}`),
      h("small", "What each instrument adds to the figure (dark) or takes from it (light)."),
      h("button", { onclick: () => ((why = null), redraw()) }, "Close"),
    ),
    h(".grid.findings", why.parts.map(attribution)),
  );
}

async function explain(unit) {
  why = { unit, busy: true };
  redraw();
  const answer = api(`why?${new URLSearchParams({ name: unit })}`, null, 60000);
  why = { ...(await answer.catch((error) => ({ error: error.message }))), unit };
  redraw();
}

function attribution({ output, subject, unit, value, baseline, contributions }) {
  const ranked = Object.entries(contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const figure = (amount) =>
    output === "scenario" ? percent(amount) : `${number(amount)} ${unit}`;
  const most = Math.abs(ranked[0]?.[1]) || 1;
  const one = ([tag, share]) => {
    const label = `${tag} ${instrument(tag) ? gloss(instrument(tag)) : ""}`;
    return bar(
      tag,
      label,
      Math.abs(share) / most,
      `${share > 0 ? "+" : ""}${+share.toPrecision(2)}`,
      share < 0 && "against",
    );
  };
  return h(
    ".panel.attribution",
    h("h3", `${output}: ${subject}`),
    h("small", `${figure(value)}, against ${figure(baseline)} with no readings`),
    ranked.slice(0, REASONS).map(one),
  );
}

function log({ actions }) {
  const line = ({ id, at, who, action, subject, until, reason }) =>
    h(
      "li",
      { key: id },
      h("time", wallTime(at)),
      ` ${who} ${action}d ${subject}`,
      until && ` until ${wallTime(until)}`,
      reason && `: ${reason}`,
    );
  const rename = () => ask("sign as").then(redraw);
  return panel(
    "Operator log",
    actions.length ? h("ul.log", actions.map(line)) : h("p.quiet", "Nothing yet."),
    localStorage.who &&
      h("button.plain", { onclick: rename }, `Signing as ${localStorage.who}. Change`),
  );
}
