// Polls the server, and draws the frame around the fleet or one unit.

import { form, h, keepingFocus, patch } from "./dom.js";
import { fleetView } from "./fleet.js";
import { count, duration } from "./format.js";
import { historyView, loadHistory } from "./history.js";
import { instructorBar } from "./instructor.js";
import { glyph, statusWord } from "./row.js";
import { Refusal, api, checkNotice, follow, fragment, kept, refresh, state } from "./state.js";
import { unitQuery, unitView } from "./unit.js";

const POLL_MS = 1000;
const PATIENCE_S = 6; // a hidden tab polls seldom, so its silence means nothing
let polls = 0;
let timer;

async function load() {
  const unit = fragment().get("unit");
  const plant = state.lost || !state.plant ? await api("plant") : state.plant;
  const [fleet, exercise] = await Promise.all([api("fleet"), plant.exercise && api("exercise")]);
  const known = fleet.units.some((each) => each.unit === unit);
  const detail = known ? await api(unitQuery(unit, plant)) : null;
  const past = fragment().has("history") && !plant.trainee ? await loadHistory(fleet.now) : null;
  await checkNotice();
  const heard = { heardAt: performance.now(), lost: false, locked: false };
  return { plant, fleet, exercise, detail, history: past, ...heard };
}

async function poll() {
  clearTimeout(timer);
  const mine = ++polls;
  const news = await load().catch((error) => ({
    lost: true,
    locked: error instanceof Refusal && error.status === 401,
  }));
  if (mine !== polls) return;
  Object.assign(state, news);
  if (!state.lost) follow(state.detail?.summary);
  if (!state.locked) timer = setTimeout(poll, POLL_MS);
  draw();
}

function draw() {
  const { fleet, exercise } = state;
  const silence = (performance.now() - state.heardAt) / 1000;
  const silent = fleet && !document.hidden && silence > PATIENCE_S;
  const lost = !state.locked && (state.lost || silent);
  const unit = fragment().get("unit");
  const news = fleet?.unacknowledged ? `(${fleet.unacknowledged}) ` : "";
  document.title = `${lost ? "NO CONNECTION · " : news}Corewatch`;
  const view = () => (state.history ? historyView() : unit === null ? fleetView() : unitView(unit));
  const page = state.locked
    ? [h("header", brand()), unlock()]
    : [
        h("header", brand(), fleet && !lost && tally(fleet), connection(lost, silence)),
        banners(lost, silence),
        fleet && h("main", { key: "main", class: lost && "lost" }, view()),
        exercise && !state.history && instructorBar(unit),
      ];
  keepingFocus(() => patch(document.getElementById("app"), page));
}

const brand = () => [
  h("a.brand", { href: "#" }, "Corewatch"),
  h("span.plant", state.plant?.profile.name),
  h("span.advisory", "Advisory only"),
  state.plant &&
    (state.plant.trainee
      ? h("span.advisory", "Trainee")
      : h("a.past", { href: "#history=24" }, "History and log")),
];

function tally({ counts }) {
  const shown = Object.entries(counts).filter(([status, n]) => n || status === "normal");
  const chip = ([status, n]) =>
    h("span.tally", { class: status }, glyph(status), `${n} ${statusWord(status)}`);
  return h(".tallies", shown.map(chip));
}

function connection(lost, silence) {
  const words = lost ? `No connection for ${duration(silence)}` : "Connected";
  return h("span.connection", words, h("time", new Date().toLocaleTimeString("en-GB")));
}

function banners(lost, silence) {
  const { fleet, exercise, notice } = state;
  const banner = (key, ...text) => h(".banner", { key, class: key, role: "alert" }, ...text);
  if (lost)
    return banner(
      "disconnected",
      `CONNECTION LOST. Nothing here has been updated for ${duration(silence)}.`,
    );
  if (!fleet) return [];
  const silent = fleet.stale && !fleet.units.some((unit) => unit.feed === "live");
  const why = exercise?.paused
    ? "The instructor has paused the exercise."
    : "No unit is reporting.";
  const dismiss = () => ((state.notice = null), draw());
  return [
    fleet.trouble
      ? banner("disconnected", `NO FEED. ${fleet.trouble}`)
      : silent > 0 && banner("silent", `DATA IS STALE. ${why}`),
    fleet.turned_away > 0 &&
      banner(
        "note",
        `The board is full: ${count(fleet.turned_away, "record")} of further units not shown.`,
      ),
    fleet.unreadable > 0 &&
      banner("aside", `${count(fleet.unreadable, "result")} on the topics could not be read.`),
    notice && banner("notice", notice.text, h("button", { onclick: dismiss }, "Dismiss")),
  ].filter(Boolean);
}

function unlock() {
  const submit = ({ elements }) => (kept.set("token", elements.token.value.trim()), refresh());
  return h(
    ".panel.unlock",
    form(
      "token",
      submit,
      h("h2", kept.get("token") ? "That token was refused" : "This board needs its token"),
      h(
        "p",
        "It is the value of --token, or part of the address that the server printed when it started.",
      ),
      h("label", "Token", h("input", { name: "token", type: "password", required: true })),
      h("button.primary", "Open the board"),
    ),
  );
}

function navigate() {
  if (fragment().has("token")) {
    kept.set("token", fragment().get("token").replaceAll(" ", "+")); // a token has no spaces
    history.replaceState(null, "", location.pathname);
  }
  poll();
}

addEventListener("hashchange", navigate);
addEventListener("refresh", poll);
document.addEventListener("visibilitychange", poll);
addEventListener("redraw", draw);
setInterval(() => performance.now() - state.heardAt > 2 * POLL_MS && draw(), POLL_MS);
navigate();
