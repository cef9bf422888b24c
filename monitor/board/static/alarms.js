// Alarm lists, with consequences under their cause, and the operator's actions.

import { h, patch } from "./dom.js";
import { plantTime, wallTime } from "./format.js";
import { glyph } from "./row.js";
import { command, link } from "./state.js";

const SHELVES = { "15 minutes": 900, "1 hour": 3600, "4 hours": 14400, "12 hours": 43200 };
const waiting = (alarm) => ["unacknowledged", "returned"].includes(alarm.state);

/** On the overview each group is brief, and says which unit it is on. */
export function alarmList(alarms, brief) {
  const byId = new Map(alarms.map((alarm) => [alarm.id, alarm]));
  const groups = Map.groupBy(alarms, (alarm) => root(alarm, byId));
  return h(
    "ul.alarms",
    [...groups].map(([cause, members]) => {
      const consequences = members.filter((alarm) => alarm !== cause);
      return h(
        "li.group",
        { key: cause.id },
        entry(cause, members, brief),
        consequences.map((alarm) =>
          brief ? mention(alarm) : entry(alarm, [alarm], false, "consequence"),
        ),
        brief && h(".doings", acknowledge(members)),
      );
    }),
  );
}

function root(alarm, byId) {
  const seen = new Set();
  while (byId.has(alarm.cause) && !seen.has(alarm)) {
    seen.add(alarm);
    alarm = byId.get(alarm.cause);
  }
  return alarm;
}

const mention = (alarm) =>
  h(
    ".mention",
    { key: alarm.id, title: alarm.message },
    glyph(alarm.priority),
    h("span", alarm.message),
    h("time", plantTime(alarm.time)),
  );

const button = (words, onclick, kind) => h("button", { key: words, class: kind, onclick }, words);

/** Only the alarms on show: one that comes during the click stays unacknowledged. */
function acknowledge(group) {
  const unseen = group.filter(waiting);
  const words = unseen.length > 1 ? `Acknowledge ${unseen.length}` : "Acknowledge";
  return unseen.length > 0 && button(words, () => act("acknowledge", unseen));
}

function shelve(alarm) {
  const [words, action] = alarm.shelved ? ["Unshelve", "unshelve"] : ["Shelve", "shelve"];
  return button(words, () => act(action, [alarm]), "plain");
}

function entry(alarm, group, brief, role = "") {
  return h(
    ".alarm",
    { key: alarm.id, class: `${alarm.state} ${role}` },
    h(
      ".meta",
      h("span.priority", { class: alarm.priority }, glyph(alarm.priority), alarm.priority),
      brief && h("a.name", { href: link(alarm.unit) }, alarm.unit),
      alarm.first_out && h("span.tag.strong", "first out"),
      h("time", `raised ${plantTime(alarm.time)}`),
    ),
    h("p", { title: alarm.message }, alarm.message),
    !brief && h(".doings", h("small", story(alarm)), acknowledge(group), shelve(alarm)),
  );
}

function story({ state, shelved, acknowledged }) {
  if (shelved) return `Shelved by ${shelved.who} until ${wallTime(shelved.until)}`;
  if (acknowledged) return `Acknowledged by ${acknowledged.who} at ${wallTime(acknowledged.at)}`;
  return state === "returned" ? "Cleared unseen" : "Unacknowledged";
}

async function act(action, alarms) {
  const answers = action === "shelve" || !localStorage.who ? await ask(action, alarms[0]) : {};
  if (!answers) return;
  const shelf = action === "shelve" && { seconds: +answers.seconds, reason: answers.reason };
  const ids = alarms.map((alarm) => alarm.id);
  await command("actions", {
    action,
    unit: alarms[0].unit,
    alarms: ids,
    who: localStorage.who,
    ...shelf,
  });
}

/** Who is acting and, for a shelving, for how long and why. Null if cancelled. */
export function ask(action, alarm) {
  const dialog = document.querySelector("dialog");
  const title = action[0].toUpperCase() + action.slice(1);
  const who = {
    name: "who",
    required: true,
    pattern: ".*\\S.*",
    maxlength: 80,
    value: localStorage.who,
  };
  const spans = Object.entries(SHELVES).map(([words, value]) => h("option", { value }, words));
  dialog.replaceChildren();
  return new Promise((resolve) => {
    const submit = (event) => {
      event.preventDefault();
      const answers = Object.fromEntries(new FormData(event.target));
      localStorage.who = answers.who.trim();
      resolve(answers);
      dialog.close();
    };
    patch(dialog, [
      h(
        "form",
        { onsubmit: submit },
        h("h2", title),
        alarm && h("p", `${alarm.unit}: ${alarm.message}`),
        h("label", "Your name, for the log", h("input", who)),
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
