// What the page knows, and how it talks to the server.

export const state = {
  plant: null,
  fleet: null,
  detail: null,
  history: null,
  exercise: null,
  heardAt: performance.now(),
  lost: false,
  locked: false, // the server wants a token
  notice: null,
  filter: "",
  run: {}, // whatever belongs to the unit and run on show; see `follow`
};

export const refresh = () => dispatchEvent(new Event("refresh"));
export const redraw = () => dispatchEvent(new Event("redraw"));
export const fragment = () => new URLSearchParams(location.hash.slice(1));
export const link = (unit) => `#${new URLSearchParams({ unit })}`;
export const runKey = ({ unit, run, again_at }) => JSON.stringify([unit, run, again_at]);

/** An explanation or a dialog must not outlive its run, so all of it goes when that changes. */
export function follow(summary) {
  const key = summary ? runKey(summary) : null;
  if (state.run.key !== key) state.run = { key };
  const dialog = document.querySelector("dialog");
  if (dialog.open && dialog.about && !state.fleet.units.some((u) => runKey(u) === dialog.about)) {
    dialog.close();
    state.notice = { text: "That run is over, so nothing was logged." };
  }
}

/** What this browser keeps. A trainee's link has a token of its own. */
const prefix = location.pathname.endsWith("/trainee") ? "trainee " : "";
export const kept = {
  get: (name) => localStorage.getItem(prefix + name),
  set: (name, value) => localStorage.setItem(prefix + name, value),
};

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The token goes in a header and never in a cookie, so no other site can borrow it. */
export async function request(path, body, timeout = 5000) {
  const headers = { "Content-Type": "application/json" };
  if (kept.get("token")) headers.Authorization = `Bearer ${encodeURI(kept.get("token"))}`;
  const response = await fetch(`api/v1/${path}`, {
    headers,
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(timeout),
  });
  if (response.ok) return response;
  const { error = response.statusText } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, error);
}

export const api = async (...given) => (await request(...given)).json();

export async function command(path, body) {
  try {
    await api(path, body, 20000);
    state.notice = null;
  } catch (error) {
    const unsure = !(error instanceof Refusal) || error.status === 503;
    const text = unsure ? "No answer: that may not have been done." : error.message;
    state.notice = { text, awaits: unsure && body.id };
  }
  refresh();
}

/** An action that got no answer may still arrive. */
export async function checkNotice() {
  const id = state.notice?.awaits;
  if (id && (await api("actions?limit=200")).some((each) => each.id.startsWith(id)))
    state.notice = null;
}

/** The profile's words for a scenario. */
export function describe(label) {
  const known = state.plant.profile.scenarios?.find((each) => each.name === label);
  return known?.description || { normal: "Normal operation", unknown: "Unknown" }[label] || label;
}

export const instrument = (tag) => state.plant.profile.instruments.find((each) => each.tag === tag);
