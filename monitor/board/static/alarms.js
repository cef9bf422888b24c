// Alarm lists, with consequences under their cause, and the operator's actions.

import { h } from "./dom.js";
import { moment, wallTime } from "./format.js";
import { act } from "./log.js";
import { glyph } from "./row.js";
import { link, state } from "./state.js";

const SETTLING_MS = 700; // after an answer the list moves, and another alarm comes under the pointer
let answeredAt = -Infinity;

const waiting = (alarm) => ["unacknowledged", "returned"].includes(alarm.state);

/** On the overview each group is brief, and says which unit it is on. */
export function alarmList(alarms, brief) {
  const byId = new Map(alarms.map((alarm) => [alarm.id, alarm]));
  const groups = Map.groupBy(alarms, (alarm) => root(alarm, byId));
  return h(
    "ul.alarms",
    { tabindex: -1 },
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
    { key: alarm.id, title: alarm.text },
    glyph(alarm.priority),
    h("span", alarm.text),
    h("time", moment(alarm)),
  );

function button(words, action, alarms, kind) {
  const summary = state.fleet.units.find((each) => each.unit === alarms[0].unit);
  const onclick = async (event) => {
    if (event.detail > 1 || performance.now() < answeredAt + SETTLING_MS)
      return event.target.closest("[tabindex]")?.focus();
    answeredAt = Infinity;
    await act(action, summary, { alarms: alarms.map((each) => each.id) }, alarms[0].title);
    answeredAt = performance.now();
  };
  return h("button", { key: action.slice(-6), class: kind, onclick }, words);
}

/** Only the alarms on show: one that comes during the click stays unacknowledged. */
function acknowledge(group) {
  const unseen = group.filter(waiting);
  const gone = unseen.filter((alarm) => alarm.state === "returned").length;
  const counts = [unseen.length - gone, gone && `${gone} cleared`].filter(Boolean).join(" and ");
  const words = unseen.length > 1 ? `Acknowledge ${counts}` : "Acknowledge";
  return unseen.length > 0 && button(words, "acknowledge", unseen);
}

function shelve(alarm) {
  const [words, action] = alarm.shelved ? ["Unshelve", "unshelve"] : ["Shelve", "shelve"];
  return button(words, action, [alarm], "plain");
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
      alarm.disputed && h("span.tag.doubt", "disputed"),
      h("time", `raised ${moment(alarm)}`),
    ),
    h("p", { title: `As raised: ${alarm.message}` }, alarm.text),
    !brief && h(".doings", h("small", story(alarm)), acknowledge(group), shelve(alarm)),
  );
}

function story({ state, shelved, acknowledged }) {
  if (shelved) return `Shelved by ${shelved.who} until ${wallTime(shelved.until)}`;
  if (acknowledged) return `Acknowledged by ${acknowledged.who} at ${wallTime(acknowledged.at)}`;
  return state === "returned" ? "Cleared unseen" : "Unacknowledged";
}
