// The unit's trends, and the list of instruments from which more can be chosen.

import { chart } from "./charts.js";
import { h, options } from "./dom.js";
import { duration, gloss, number, reading } from "./format.js";
import { instrument, kept, redraw, refresh, state } from "./state.js";

const WINDOWS = [2, 6, 24]; // in multiples of the longest horizon
const MOST_AT_FIRST = 12;
const LEAST_SPAN = 40; // noise deviations
const choice = JSON.parse(kept.get("trends")) ?? { tags: null, large: [], reach: WINDOWS[0] };

export function chosenTags({ profile }) {
  const known = (tag) => profile.instruments.some((each) => each.tag === tag);
  if (choice.tags?.length && !choice.tags.some(known)) choice.tags = null; // another plant's
  choice.tags ??= profile.forecast.tags.slice(0, MOST_AT_FIRST);
  return choice.tags.filter(known);
}

function choose(name, value) {
  choice[name] = value;
  kept.set("trends", JSON.stringify(choice));
  redraw();
  refresh();
}

const toggle = (name, tag) =>
  choose(
    name,
    choice[name].includes(tag)
      ? choice[name].filter((each) => each !== tag)
      : [tag, ...choice[name]],
  );

export function trends(detail) {
  const horizon = state.plant.profile.forecast.horizons_s.at(-1);
  const doubted = detail.assessment?.forecast.trusted === false;
  const onchange = (event) => choose("reach", +event.target.value);
  const spans = WINDOWS.map((value) => [value, `Last ${duration(value * horizon)}`]);
  const legend = detail.assessment ? " Dotted: forecast, with its 90% band." : "";
  return h(
    "section.trends",
    h(
      ".rest",
      h("h2", "Trends"),
      h("small", `Solid: readings.${legend} Dashed: limits.`),
      doubted && h("span.tag.doubt", "forecast not trusted"),
      h("select", { "aria-label": "Trend window", onchange }, options(spans, choice.reach)),
    ),
    h(
      ".grid",
      chosenTags(state.plant).map((tag) =>
        trend(detail, tag, [-choice.reach * horizon, horizon], doubted),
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
  const estimate = assessment?.estimates[tag];
  const large = choice.large.includes(tag);
  const resize = { "aria-label": `${large ? "Shrink" : "Enlarge"} ${tag}`, key: "resize" };
  const words = limits.map(({ above, value }) => `${above ? ">" : "<"}${number(value)}`).join("  ");
  return h(
    "figure.panel.trend",
    { key: tag, class: `${fault ? "faulty" : ""} ${large ? "large" : ""}` },
    h(
      "figcaption",
      h("span.title", { title: `${tag}: ${about.description}` }, gloss(about) || tag),
      h(
        "button.plain",
        { ...resize, onclick: () => toggle("large", tag) },
        large ? "Shrink" : "Enlarge",
      ),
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
      estimate != null &&
        h("small.implied", `◇ the others imply ${reading(estimate, about)} ${about.unit}`),
    ),
    chart({
      estimate,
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
function past({ times, trends, summary, gap_s }, tag, start) {
  const line = { x: [], y: [] };
  (trends[tag] ?? []).forEach((value, index) => {
    const x = times[index] - summary.time;
    const gap = x - line.x.at(-1) > gap_s;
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

export function instruments({ assessment, readings, summary, learnt }) {
  const faults = assessment?.sensors ?? {};
  const all = state.plant.profile.instruments.toSorted((a, b) => !faults[a.tag] - !faults[b.tag]);
  const present = all.filter((each) => !state.plant.absent.includes(each.tag));
  const good = present.length - Object.keys(faults).length;
  const judged = assessment && summary.feed !== "stale";
  const verdict = judged
    ? `: ${good} of ${present.length} good`
    : state.plant.trainee
      ? ""
      : ": health unknown";
  const progress = assessment?.calibration?.progress;
  const learning =
    progress < 1 &&
    h("span.tag", `still learning this unit's normal: ${Math.round(100 * progress)}%`);
  const one = (about) => {
    const [fault, estimate] = [faults[about.tag], assessment?.estimates[about.tag]];
    const pressed = String(choice.tags.includes(about.tag));
    const own = learnt[about.tag];
    const figure = (value) => (about.relative ? `${Math.round(100 * value)}%` : number(value));
    return h(
      "button.instrument",
      {
        key: about.tag,
        class: fault && "faulty",
        title: about.description,
        "aria-pressed": pressed,
        onclick: () => toggle("tags", about.tag),
      },
      h("b", about.tag),
      h("span", `${reading(readings[about.tag], about)} ${about.unit}`),
      fault && h("small", fault, estimate != null && `; others imply ${reading(estimate, about)}`),
      own && h("small.learnt", `offset ${figure(own.offset)}, noise ${figure(own.scatter)}`),
    );
  };
  return h(
    "section",
    h(".rest", h("h2", `Instruments${verdict}`), learning, h("small", "Choose one to trend it.")),
    h(".instruments", present.map(one)),
  );
}
