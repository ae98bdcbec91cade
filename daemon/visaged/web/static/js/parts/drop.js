// Taking files: chosen, dropped anywhere on the page, or pasted.

import { h, icon } from "../dom.js";

const PHOTOS = "image/*,.heic,.heif,.pgm,.ppm";
const CLIPS = "video/*,.mkv,.ts,.dav";

export function dropZone({ title, hint, many = true, admin = true, signal, take }) {
  const deliver = (files) => files.length && take([...files]);
  const input = h("input.unseen", {
    type: "file",
    multiple: many,
    accept: many ? `${PHOTOS},${CLIPS}` : PHOTOS,
    onchange() {
      deliver(input.files);
      input.value = "";
    },
  });
  const highlight = (dragging) => document.body.classList.toggle("dragging", dragging);
  const isFree = () => input.checkVisibility() && !document.querySelector("dialog[open]");
  const handlers = {
    dragover(event) {
      event.preventDefault();
      highlight(event.dataTransfer.types.includes("Files"));
    },
    dragleave: () => highlight(false),
    async drop(event) {
      event.preventDefault();
      highlight(false);
      if (isFree()) deliver((await Promise.all([...event.dataTransfer.items].map(filesOf))).flat(Infinity));
    },
    paste: (event) => isFree() && deliver(event.clipboardData.files),
  };
  for (const [type, handler] of Object.entries(handlers)) document.addEventListener(type, handler, { signal });
  return h(admin ? "label.drop.admin" : "label.drop", input, icon("upload"), h("strong", title), h("span.muted", hint));
}

function filesOf(item) {
  const entry = item.webkitGetAsEntry();
  return entry?.isDirectory ? filesUnder(entry) : (item.getAsFile() ?? []);
}

async function filesUnder(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return new Promise((resolve) => entry.file(resolve, () => resolve([])));
  const reader = entry.createReader();
  const entries = [];
  let batch;
  do {
    batch = await new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
    entries.push(...batch);
  } while (batch.length);
  return Promise.all(entries.map(filesUnder));
}
