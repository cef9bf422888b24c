// Why the monitor says what it says.

import { h, panel } from "./dom.js";
import { gloss, moment, number, odds, plantTime, reading } from "./format.js";
import { api, instrument, redraw, state } from "./state.js";

const REASONS = 6;

export const bar = (key, label, share, value, kind) =>
  h(
    ".bar",
    { key, class: kind },
    h("span", { title: label }, label),
    h("b", value),
    h(".gauge", h("i", { style: `width:${100 * share}%` })),
  );

/** The alert's own evidence is there at once. The attribution takes a moment, so it is on request. */
export function reasons({ summary, alarms }) {
  const { run } = state;
  const diagnosis = alarms.find((alarm) => alarm.kind === "scenario" && alarm.stands);
  const evidence = diagnosis?.message.split("Evidence: ").at(-1);
  const explain = async () => {
    if (run.why?.busy) return;
    run.why = { busy: true };
    redraw();
    const answer = api(`why?${new URLSearchParams({ name: summary.unit })}`, null, 60000);
    run.why = await answer.catch((error) => ({ error: error.message }));
    redraw();
  };
  return panel(
    "Why?",
    evidence
      ? h("p", `At ${moment(diagnosis)}: ${evidence}.`)
      : h("p.quiet", "No scenario alarm stands."),
    run.why?.error && h("p", { role: "alert" }, run.why.error),
    h("button", { onclick: explain }, run.why?.busy ? "Working…" : "Explain this moment"),
  );
}

export function explanation() {
  const { why } = state.run;
  if (!why?.parts) return null;
  return h(
    "section.explanation",
    h(
      ".rest",
      h("h2", `Explanation at ${plantTime(why.time)}`),
      h("small", "What each instrument adds to the figure (dark) or takes from it (light)."),
      h("button", { onclick: () => ((state.run.why = null), redraw()) }, "Close"),
    ),
    why.contrast && contrast(why.contrast),
    h(".grid.findings", why.parts.map(attribution)),
  );
}

const name = (tag) => `${tag} ${instrument(tag) ? gloss(instrument(tag)) : ""}`;

function contrast({ label, rival, log_odds, instruments }) {
  const line = ({ tag, ...each }) => {
    const about = instrument(tag);
    const values = [each.reading, each.expected, each.rival_expected];
    const cells = [
      name(tag),
      ...values.map((v) => `${reading(v, about)} ${about.unit}`),
      odds(each.log_odds),
    ];
    return h(
      "tr",
      cells.map((cell) => h("td", cell)),
    );
  };
  const heads = ["Instrument", "Read", `${label} expects`, `${rival} expects`, "Its odds so far"];
  return h(
    ".panel.contrast",
    h("h3", `Why ${label}, and not ${rival}: odds of ${odds(log_odds)}`),
    h(
      "table",
      h(
        "tr",
        heads.map((head) => h("th", head)),
      ),
      instruments.slice(0, REASONS).map(line),
    ),
  );
}

function attribution({ output, subject, unit, value, baseline, contributions }) {
  const ranked = Object.entries(contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const inOdds = unit === "log-odds";
  const figure = (amount) => (inOdds ? odds(amount) : `${number(amount)} ${unit}`);
  const most = Math.abs(ranked[0]?.[1]) || 1;
  const one = ([tag, share]) => {
    const words = inOdds ? odds(share) : `${share > 0 ? "+" : ""}${+share.toPrecision(2)}`;
    return bar(tag, name(tag), Math.abs(share) / most, words, share < 0 && "against");
  };
  const against = inOdds ? " against the average other scenario" : "";
  return h(
    ".panel.attribution",
    h("h3", `${output}: ${subject}`),
    h("small", `${figure(value)}${against}; ${figure(baseline)} with no readings`),
    ranked.slice(0, REASONS).map(one),
  );
}
