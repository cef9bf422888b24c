// The log: what people did, their notes and diagnoses, and the dialog that asks who they are.

import { form, h, options, panel, patch } from "./dom.js";
import { duration, wallTime } from "./format.js";
import { command, describe, kept, redraw, runKey, state } from "./state.js";

const SHELVES = { "15 minutes": 900, "1 hour": 3600, "4 hours": 14400, "12 hours": 43200 };
const DEEDS = {
  acknowledge: "acknowledged",
  shelve: "shelved",
  unshelve: "unshelved",
  note: "noted",
  diagnose: "diagnosed",
};

/** `summary` is the unit as it was seen, so the server refuses the action if its run has changed. */
export async function act(action, summary, fields, about) {
  const shelving = action === "shelve";
  const answers = shelving || !kept.get("who") ? await ask(action, summary, about) : {};
  if (!answers) return false;
  await command("actions", {
    id: crypto.getRandomValues(new BigUint64Array(1))[0].toString(36).padStart(8, "0"),
    action,
    who: kept.get("who"),
    ...(summary && { unit: summary.unit, run: summary.run ?? null }),
    ...fields,
    ...(shelving && { seconds: +answers.seconds, reason: answers.reason }),
  });
  return !state.notice;
}

/** Who is acting and, for a shelving, for how long and why. Null if cancelled. */
function ask(action, summary, about) {
  const dialog = document.querySelector("dialog");
  const title = action[0].toUpperCase() + action.slice(1);
  const who = { name: "who", required: true, pattern: ".*\\S.*", maxlength: 80 };
  const spans = options(Object.entries(SHELVES).map(([words, seconds]) => [seconds, words]));
  dialog.replaceChildren();
  dialog.about = summary && runKey(summary);
  return new Promise((resolve) => {
    const submit = (filled) => {
      const answers = Object.fromEntries(new FormData(filled));
      kept.set("who", answers.who.trim());
      resolve(answers);
      dialog.close();
    };
    patch(dialog, [
      form(
        "ask",
        submit,
        h("h2", title),
        about && h("p", `${summary.unit}: ${about}`),
        h("label", "Your name, for the log", h("input", { ...who, value: kept.get("who") })),
        action === "shelve" && [
          h("label", "For", h("select", { name: "seconds" }, spans)),
          h("label", "Reason", h("input", { name: "reason", maxlength: 200 })),
        ],
        h(
          ".doings",
          h("button.plain", { type: "button", onclick: () => dialog.close() }, "Cancel"),
          h("button.primary", title),
        ),
      ),
    ]);
    dialog.onclose = () => resolve(null);
    dialog.showModal();
  });
}

export function deeds(actions, withUnit) {
  const line = ({ id, at, who, action, unit, title, subject, priority, until, reason }) =>
    h(
      "li",
      { key: id },
      h("time", wallTime(at)),
      withUnit && unit && ` ${unit}:`,
      [` ${who}`, DEEDS[action], title || subject, priority && `(${priority})`]
        .concat(until && `for ${duration(until - at)}`)
        .filter(Boolean)
        .join(" "),
      reason && `: ${reason}`,
    );
  return h("ul.log", actions.map(line));
}

/** Of one unit's run, or with no summary of the whole shift. */
export function log(title, actions, summary) {
  const note = async (filled) =>
    (await act("note", summary, { reason: filled.elements.note.value })) && filled.reset();
  const text = { name: "note", required: true, maxlength: 2000, "aria-label": "Note" };
  const rename = () => ask("sign as").then(redraw);
  return panel(
    title,
    form("note", note, h("input", { ...text, placeholder: "Write a note" }), h("button", "Log")),
    actions.length ? deeds(actions, !summary) : h("p.quiet", "Nothing yet."),
    kept.get("who") &&
      h("button.plain", { onclick: rename }, `Signing as ${kept.get("who")}. Change`),
  );
}

export function diagnosisForm(summary) {
  const labels = ["unknown", ...(state.plant.profile.scenarios ?? []).map((s) => s.name), "normal"];
  const choices = options(labels.map((label) => [label, describe(label)]));
  return panel(
    "Your diagnosis",
    form(
      "diagnosis",
      ({ elements }) => act("diagnose", summary, { scenario: elements.scenario.value }),
      h("select", { name: "scenario", "aria-label": "Diagnosis" }, choices),
      h("button.primary", "Log diagnosis"),
    ),
  );
}
