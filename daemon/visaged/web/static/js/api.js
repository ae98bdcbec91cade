// The HTTP API, and the one connection that brings its events.

export const pictureUrl = (id) => `/api/pictures/${id}`;

export function queryOf(values) {
  const given = Object.entries(values).filter(([, value]) => value !== "" && value != null);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** The response, if it is a success. Otherwise an Error, with the `status` and the whole `answer`, if one came. */
export async function request(method, path, { query = {}, json, body, signal } = {}) {
  const sent = json ? { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(`/api/${path}${queryOf(query)}`, { method, signal, ...sent }).catch((error) => {
    throw signal?.aborted ? error : new Error("The daemon cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    live.dispatchEvent(new Event("signedout"));
    location.reload();
  }
  // A proxy's own error page is not JSON.
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(answer.error), { answer, status: response.status });
}

export async function api(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query, signal) => api("GET", path, { query, signal });

/**
 * Dispatches `event` for each of the daemon's events, `changed` when the gallery has, `connected` and `lost` as the
 * daemon comes and goes, and `signedout`.
 */
export const live = Object.assign(new EventTarget(), { isLost: false });

const POLL_INTERVAL = 2000;
const POLL_PATIENCE = 8000;
let source;
let isPolling = false;

function setLost(isLost) {
  live.isLost = isLost;
  live.dispatchEvent(new Event(isLost ? "lost" : "connected"));
}

/** A rename or an enrolment is no event, and a cut cable ends no stream, so those are found by asking. */
async function poll() {
  isPolling = true;
  let versions = [];
  for (;;) {
    if (!document.hidden) {
      try {
        const { gallery_version } = await get("status", {}, AbortSignal.timeout(POLL_PATIENCE));
        // A change is announced twice, since the journal takes a new name a moment after the gallery.
        if (versions[0] !== gallery_version) live.dispatchEvent(new Event("changed"));
        versions = [versions.at(-1) ?? gallery_version, gallery_version];
        if (live.isLost && source.readyState === EventSource.OPEN) setLost(false);
      } catch (error) {
        if (error.status !== 429 && !live.isLost) setLost(true);
      }
    }
    await pause(POLL_INTERVAL);
  }
}

/** A hidden tab hangs up, since a browser has only six connections for all its tabs. */
export function followEvents() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource("/api/events/live");
  if (!isPolling) poll();
  source.onopen = () => setLost(false);
  source.onmessage = ({ data }) => live.dispatchEvent(new CustomEvent("event", { detail: JSON.parse(data) }));
  source.onerror = () => {
    setLost(true);
    // The browser retries by itself unless it was refused. A request reveals whether the session has expired.
    if (source.readyState === EventSource.CLOSED) {
      setTimeout(() => get("status").then(followEvents, followEvents), 1000);
    }
  };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs `refresh` after events and changes, and `every` so many milliseconds: one at a time, while the tab is visible. */
export function keepFresh(refresh, signal, every = 60_000) {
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
  for (const type of ["event", "changed", "connected"]) live.addEventListener(type, run, { signal });
  const timer = setInterval(() => (signal.aborted ? clearInterval(timer) : run()), every);
}
