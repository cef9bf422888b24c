// The past: episodes by unit and time, each with its debrief and its recording, and the shift's log.

import { form, h, options } from "./dom.js";
import { count, duration, rough, wallTime } from "./format.js";
import { deeds, log } from "./log.js";
import { glyph } from "./row.js";
import { api, fragment, redraw, request, state } from "./state.js";

const SPANS = [
  ["12", "Last 12 hours"],
  ["24", "Last day"],
  ["168", "Last week"],
  ["", "All that is kept"],
];
const STATES = { open: "not cleared", cleared: "cleared", ended: "until its run ended" };
const LISTED = 200;
const hours = () => fragment().get("history");

export async function loadHistory(now) {
  const query = new URLSearchParams({ limit: LISTED });
  if (+hours()) query.set("since", now - 3600 * hours());
  if (fragment().get("of")) query.set("unit", fragment().get("of"));
  const [listing, actions] = await Promise.all([api(`history?${query}`), api(`actions?${query}`)]);
  return { ...listing, actions };
}

export function historyView() {
  const { total, reading, episodes, actions } = state.history;
  const choose = ({ elements: { span, of } }) =>
    (location.hash = new URLSearchParams({ history: span.value, of: of.value }));
  const unit = { name: "of", type: "search", placeholder: "Unit", "aria-label": "Unit" };
  return h(
    ".overview",
    h(
      "section.episodes",
      h(
        ".rest",
        h("h2", `History: ${count(total, "episode")}`),
        reading && h("small", "Still reading: sizes and durations may grow."),
        form(
          "period",
          choose,
          h("input", { ...unit, value: fragment().get("of") }),
          h("select", { name: "span", "aria-label": "Period" }, options(SPANS, hours())),
          h("button", "Show"),
        ),
      ),
      episodes.length ? episodes.map(episode) : h("p.empty", "No alarm was raised there and then."),
      total > episodes.length && h("p.quiet", `The latest ${episodes.length} are shown.`),
    ),
    h("aside", log("Shift log", actions)),
  );
}

function episode(each) {
  const after = (time) => `+${duration(time - each.time)}`;
  const peaks = Object.entries(each.peaks).map(
    ([name, size]) => `${name} peaked at ${rough(size.mean)} ${size.unit}`,
  );
  const alarm = ({ id, priority, title, time, cleared }) =>
    h(
      "li",
      { key: id },
      h("time", after(time)),
      ` ${title} (${priority})`,
      cleared !== null && `, cleared ${after(cleared)}`,
    );
  return h(
    "article.panel.episode",
    { key: each.id },
    h(
      ".meta",
      h("span.priority", { class: each.priority }, glyph(each.priority), each.priority),
      h("b.name", each.unit),
      each.run && h("small", `run ${each.run}`),
      each.synthetic && h("span.tag", "synthetic drill"),
      h("time", wallTime(each.began_at)),
    ),
    h("h3", each.diagnosis),
    h("p", [...peaks, `${duration(each.duration_s)}, ${STATES[each.state]}`].join(" · ")),
    h(
      "details",
      h(
        "summary",
        `${count(each.alarms.length + each.more_alarms, "alarm")}, ${count(each.actions.length, "action")}`,
      ),
      h("ul.log", each.alarms.map(alarm)),
      deeds(each.actions),
    ),
    h(
      ".doings",
      h("button", { onclick: () => save(each, "debrief", "html") }, "Debrief"),
      h("button", { onclick: () => save(each, "recording", "csv") }, "Save recording"),
    ),
  );
}

/** A link could not carry the token. A debrief opens in a tab, and a recording is saved. */
async function save({ id, unit, synthetic }, what, suffix) {
  const tab = what === "debrief" && open();
  try {
    const response = await request(`${what}?episode=${id}`, null, 120000);
    const href = URL.createObjectURL(await response.blob());
    const download = `${synthetic ? "synthetic-" : ""}${unit}-${id}.${suffix}`;
    if (tab) tab.location = href;
    else Object.assign(document.createElement("a"), { href, download }).click();
  } catch (error) {
    if (tab) tab.close();
    state.notice = { text: `No ${what}: ${error.message}` };
    redraw();
  }
}
