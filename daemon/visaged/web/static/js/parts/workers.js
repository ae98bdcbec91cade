// The machines of a cluster, each with its load and its cameras.

import { h } from "../dom.js";
import { counted } from "../words.js";

function state({ up, load, gallery_current }) {
  if (!up) return h("span.state.bad", "Out of reach");
  if (!gallery_current) return h("span.state.notice", "Taking the gallery");
  return load > 0.9 ? h("span.state.notice", "Overloaded") : h("span.state.good", "Joined");
}

function card(worker) {
  const links = worker.cameras.map((id) => h("a", { href: `#/cameras/${id}` }, id));
  return h("div.card.padded.stack.tight", { "data-worker": worker.name },
    h("div.row.spread", h("h3", worker.name), state(worker)),
    worker.up && h("p.muted", `${Math.round(100 * worker.load)}% of ${counted(worker.cores, "core")}`),
    worker.dropped > 0 && h("p.note.notice", `It had no room for ${counted(worker.dropped, "event")}.`),
    h("div.row", links.length ? links : h("span.muted", "No camera")));
}

/** Nothing on one machine. */
export const workerCards = (cluster) => cluster && [
  h("h2", "Workers"),
  !cluster.connected && h("p.note.notice", "The daemon cannot reach NATS, so no worker can reach it."),
  !cluster.workers.length && h("p.muted", "None has joined yet."),
  h("div.wall", cluster.workers.map(card)),
];
