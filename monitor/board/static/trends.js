// The unit's trends, and the list of instruments from which more can be chosen.

import { chart } from "./charts.js";
import { h } from "./dom.js";
import { duration, gloss, number, reading } from "./format.js";
import { instrument, redraw, refresh, state } from "./state.js";

const WINDOWS = [2, 6, 24]; // in multiples of the longest horizon
const MOST_AT_FIRST = 12;
const LEAST_SPAN = 40; // noise deviations
let chosen = null;
let reach = WINDOWS[0];

export function chosenTags({ profile }) {
  chosen ??= profile.forecast.tags.slice(0, MOST_AT_FIRST);
  return chosen.filter((tag) => profile.instruments.some((each) => each.tag === tag));
}

function toggle(tag) {
  chosen = chosen.includes(tag) ? chosen.filter((each) => each !== tag) : [tag, ...chosen];
  refresh();
}

export function trends(detail) {
  const horizon = state.plant.profile.forecast.horizons_s.at(-1);
  const doubted = detail.assessment?.forecast.trusted === false;
  const choose = (event) => ((reach = +event.target.value), redraw());
  const option = (value) =>
    h("option", { value, selected: value === reach }, `Last ${duration(value * horizon)}`);
  return h(
    "section.trends",
    h(
      ".rest",
      h("h2", "Trends"),
      h("small", "Solid: readings. Dotted: forecast, with its 90% band. Dashed: limits."),
      doubted && h("span.tag.doubt", "forecast not trusted"),
      h("select", { "aria-label": "Trend window", onchange: choose }, WINDOWS.map(option)),
    ),
    h(
      ".grid",
      chosenTags(state.plant).map((tag) =>
        trend(detail, tag, [-reach * horizon, horizon], doubted),
      ),
    ),
  );
}

function trend(detail, tag, span, doubted) {
  const { assessment } = detail;
  const about = instrument(tag);
  const limits = state.plant.thresholds[tag];
  const fault = assessment?.sensors[tag];
  const value = detail.readings[tag];
  const words = limits.map(({ above, value }) => `${above ? ">" : "<"}${number(value)}`).join("  ");
  return h(
    "figure.panel.trend",
    { key: tag, class: fault && "faulty" },
    h(
      "figcaption",
      h("span.title", { title: `${tag}: ${about.description}` }, gloss(about) || tag),
      h(
        "small",
        { title: limits.map((limit) => `${limit.name}: ${limit.value}`).join("\n") },
        gloss(about) && `${tag} · `,
        words ? `limits ${words}` : `range ${number(about.low)} to ${number(about.high)}`,
      ),
      h(
        "span.value",
        fault && h("span.tag.doubt", fault),
        value != null && [" ", h("b", reading(value, about)), " ", about.unit],
      ),
    ),
    chart({
      past: past(detail, tag, span[0]),
      band: band(assessment?.forecast, tag, fault ? null : value),
      limits: limits.map((limit) => limit.value),
      leastSpan: LEAST_SPAN * about.noise * (about.relative ? Math.abs(value ?? about.low) : 1),
      span,
      doubted,
    }),
  );
}

/** A gap in the feed is a gap in the line. */
function past({ times, trends, summary }, tag, start) {
  const line = { x: [], y: [] };
  (trends[tag] ?? []).forEach((value, index) => {
    const x = times[index] - summary.time;
    const gap = x - line.x.at(-1) > 1.6 * state.plant.profile.period_s;
    if (x < start) return;
    line.x.push(...(gap ? [x, x] : [x]));
    line.y.push(...(gap ? [null, value] : [value]));
  });
  return line;
}

function band(forecast, tag, now) {
  if (!forecast?.median[tag]) return null;
  const from = (values) => (now == null ? values : [now, ...values]);
  return {
    x: now == null ? forecast.horizons : [0, ...forecast.horizons],
    y: from(forecast.median[tag]),
    low: from(forecast.low[tag]),
    high: from(forecast.high[tag]),
  };
}

export function instruments({ assessment, readings, summary }) {
  const faults = assessment?.sensors ?? {};
  const all = state.plant.profile.instruments.toSorted((a, b) => !faults[a.tag] - !faults[b.tag]);
  const bad = Object.keys(faults).length;
  const verdict =
    assessment && summary.feed !== "stale"
      ? `${all.length - bad} of ${all.length} good`
      : "health unknown";
  const one = (about) => {
    const [fault, estimate] = [faults[about.tag], assessment?.estimates[about.tag]];
    const pressed = String(chosen.includes(about.tag));
    return h(
      "button.instrument",
      {
        key: about.tag,
        class: fault && "faulty",
        title: about.description,
        "aria-pressed": pressed,
        onclick: () => toggle(about.tag),
      },
      h("b", about.tag),
      h("span", `${reading(readings[about.tag], about)} ${about.unit}`),
      fault && h("small", fault, estimate != null && `; others imply ${reading(estimate, about)}`),
    );
  };
  return h(
    "section",
    h(".rest", h("h2", `Instruments: ${verdict}`), h("small", "Choose one to trend it.")),
    h(".instruments", all.map(one)),
  );
}
