// One unit in depth.

import { alarmList } from "./alarms.js";
import { chart } from "./charts.js";
import { h, panel } from "./dom.js";
import { duration, interval, ownSize, percent, reading, rough } from "./format.js";
import { diagnosisForm, log } from "./log.js";
import { row, rowHeads } from "./row.js";
import { describe, instrument, state } from "./state.js";
import { chosenTags, instruments, trends } from "./trends.js";
import { bar, explanation, reasons } from "./why.js";

export function unitQuery(unit, plant) {
  return `unit?${new URLSearchParams([["name", unit], ...chosenTags(plant).map((tag) => ["tag", tag])])}`;
}

export function unitView(name) {
  const { detail, plant } = state;
  const back = h("a.back", { href: "#" }, "← All units");
  if (detail?.summary.unit !== name) return h("p.empty", `Nothing is known of ${name}. `, back);
  const { assessment, summary } = detail;
  const listed = detail.alarms.filter((alarm) => alarm.state !== "over");
  return h(
    ".unit",
    { key: state.run.key, class: `feed-${summary.feed}` },
    h(".top", back, rowHeads(), row(summary)),
    h(
      ".middle",
      assessment && [
        h(".grid.findings", ranking(detail), sizes(detail), departure(detail), reasons(detail)),
        explanation(),
        h(".grid.findings.hidden-truths", barriers(summary), inferred(detail)),
      ],
      trends(detail),
      instruments(detail),
    ),
    h(
      "aside",
      plant.trainee && diagnosisForm(summary),
      panel("Alarms", listed.length ? alarmList(listed, false) : h("p.quiet", "None.")),
      log("Log of this run", detail.actions, summary),
    ),
  );
}

function ranking({ assessment, summary }) {
  const coming = ({ name, description, seconds, probability }) =>
    bar(
      `event ${name}`,
      `${description} in ${duration(seconds)}`,
      probability,
      percent(probability),
    );
  return panel(
    summary.feed === "stale" ? "Likeliest when last heard" : "Likeliest scenarios",
    assessment.scenario.ranked.map(({ label, probability }) =>
      bar(label, describe(label), probability, percent(probability)),
    ),
    summary.time_left && [
      h("h2.later", `Chances within ${duration(state.plant.prognosis_s)}`),
      summary.time_left.map(coming),
    ],
  );
}

/** An estimate over time, with its band. */
function course(series, now, leastSpan, more) {
  if (!series) return null;
  const x = series.times.map((time) => time - now);
  const span = [Math.min(x[0] ?? 0, -6 * state.plant.profile.period_s), 0];
  return chart({
    band: { x, y: series.mean, low: series.low, high: series.high },
    span,
    leastSpan,
    ...more,
  });
}

function sizes({ assessment, summary, series }) {
  const one = ({ label, severity, onset }) => {
    const { mean, low, high, unit } = ownSize(severity);
    return panel(
      `Size of ${label}`,
      h(
        "small",
        `${rough(mean)} ${unit}, 90% within ${interval(low, high)}.`,
        onset != null && ` Began ${duration(assessment.time - onset)} ago.`,
        severity.restore && ` Restoring ${severity.restore} would narrow it most.`,
      ),
      course(series.size[label], assessment.time, (10 * mean) / (severity.mean || 1)),
    );
  };
  return (summary.faults ?? []).filter((fault) => fault.severity).map(one);
}

/** Where no named fault says more. */
function departure({ assessment, summary, series, readings }) {
  if (!assessment.departure || (summary.faults && !assessment.unexplained)) return null;
  const { score, expected = {} } = assessment.departure;
  const line = ([tag, value]) => {
    const about = instrument(tag);
    const [now, usual] = [readings[tag], value].map((each) => about && reading(each, about));
    return about && h("p", `${tag} reads ${now} ${about.unit}, where ${usual} is expected.`);
  };
  return panel(
    "Departure from normal",
    h("small", `Score ${rough(score)}. Over 1, the unit has left normal operation.`),
    Object.entries(expected).map(line),
    course(series.departure.score, assessment.time, 1.5, { limits: [1] }),
  );
}

function barriers({ barriers = {} }) {
  const line = ([name, { status, basis }]) =>
    h("p", { key: name }, h("b", `${name}: ${status}`), basis && h("small", ` ${basis}`));
  return Object.keys(barriers).length > 0 && panel("Barriers", Object.entries(barriers).map(line));
}

function inferred({ assessment, series }) {
  const doubted = !assessment.forecast.trusted;
  const one = ({ name, description, unit }) => {
    const said = assessment.inferred[name];
    return panel(
      description || name,
      said
        ? h(
            "small",
            `Inferred: ${rough(said.median)} ${unit}, 90% within ${interval(said.low, said.high)}. `,
          )
        : h("p.quiet", "Not known."),
      said && doubted && h("span.tag.doubt", "not trusted"),
      said &&
        course(series.inferred[name], assessment.time, Math.max(Math.abs(said.median) / 5, 5), {
          doubted,
        }),
    );
  };
  return (state.plant.profile.inferred ?? []).map(one);
}
