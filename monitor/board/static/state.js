// What the page knows, and how it talks to the server.

export const state = {
  plant: null,
  fleet: null,
  detail: null,
  exercise: null,
  heardAt: performance.now(),
  lost: false,
  locked: false, // the server wants a token
  notice: null,
  filter: "",
};

export const refresh = () => dispatchEvent(new Event("refresh"));
export const redraw = () => dispatchEvent(new Event("redraw"));
export const fragment = () => new URLSearchParams(location.hash.slice(1));
export const link = (unit) => `#${new URLSearchParams({ unit })}`;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The token goes in a header and never in a cookie, so no other site can borrow it. */
export async function api(path, body, timeout = 5000) {
  const headers = { "Content-Type": "application/json" };
  if (localStorage.token) headers.Authorization = `Bearer ${encodeURI(localStorage.token)}`;
  const response = await fetch(`api/v1/${path}`, {
    headers,
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(timeout),
  });
  const result = await response.json();
  if (!response.ok) throw new Refusal(response.status, result.error);
  return result;
}

export async function command(path, body) {
  try {
    await api(path, body, 20000);
    state.notice = null;
  } catch (error) {
    state.notice =
      error instanceof Refusal ? error.message : "No answer: that may not have been done.";
  }
  refresh();
}

/** The profile's words for a scenario. */
export function describe(label) {
  const known = state.plant.profile.scenarios?.find((each) => each.name === label);
  return known?.description || { normal: "Normal operation", unknown: "Unknown" }[label] || label;
}

export const instrument = (tag) => state.plant.profile.instruments.find((each) => each.tag === tag);
