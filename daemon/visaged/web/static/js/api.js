// The HTTP API, and the one connection that brings its events.

export const pictureUrl = (id) => `/api/pictures/${id}`;

export function queryOf(values) {
  const given = Object.entries(values).filter(([, value]) => value !== "" && value != null);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** The response, if it is a success. Otherwise an Error, with the daemon's whole answer as `answer`. */
export async function request(method, path, { query = {}, json, body, signal } = {}) {
  const sent = json ? { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(`/api/${path}${queryOf(query)}`, { method, signal, ...sent }).catch((error) => {
    throw signal?.aborted ? error : new Error("The daemon cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) location.reload();
  // A proxy's own error page is not JSON.
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(answer.error), { answer });
}

export async function api(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query, signal) => api("GET", path, { query, signal });

/** Dispatches `event` for each of the daemon's events, and `connected` and `lost` for the stream. */
export const live = new EventTarget();

let source;

/** A hidden tab hangs up, since a browser has only six connections for all its tabs. */
export function followEvents() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource("/api/events/live");
  source.onopen = () => live.dispatchEvent(new Event("connected"));
  source.onmessage = ({ data }) => live.dispatchEvent(new CustomEvent("event", { detail: JSON.parse(data) }));
  source.onerror = () => {
    live.dispatchEvent(new Event("lost"));
    // The browser retries by itself unless it was refused. A request reveals whether the session has expired.
    if (source.readyState === EventSource.CLOSED) {
      setTimeout(() => get("status").then(followEvents, followEvents), 1000);
    }
  };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs `refresh` after events, and `every` so many milliseconds if given: one at a time, while the tab is visible. */
export function keepFresh(refresh, signal, every) {
  let stale = false;
  let running = false;
  async function run() {
    stale = true;
    if (running) return;
    running = true;
    while (stale && !signal.aborted && !document.hidden) {
      stale = false;
      await refresh().catch(() => {}); // main.js shows the outage, and `connected` runs this again
      await pause(300);
    }
    running = false;
  }
  for (const type of ["event", "connected"]) live.addEventListener(type, run, { signal });
  if (every) {
    const timer = setInterval(run, every);
    signal.addEventListener("abort", () => clearInterval(timer));
  }
}
