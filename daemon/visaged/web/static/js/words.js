// Numbers, times and the daemon's terms, as people say them.

export const number = (value) => value.toLocaleString(undefined, { maximumFractionDigits: 1 });
export const percent = (share) => `${100 * share}%`;
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** Keeps a right-to-left name from reordering the words around it. */
export const isolated = (name) => `\u2068${name}\u2069`;

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

export const clock = (seconds) => CLOCK.format(1000 * seconds);

export function day(seconds) {
  const midnight = (time) => new Date(time).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(Date.now()) - midnight(1000 * seconds)) / 86400e3);
  return ["Today", "Yesterday"][days] ?? DATE.format(1000 * seconds);
}

export const moment = (seconds) => (day(seconds) === "Today" ? "" : `${DATE.format(1000 * seconds)}, `) + clock(seconds);

export function ago(seconds) {
  const passed = Date.now() / 1000 - seconds;
  const [unit, length] = UNITS.find(([, each]) => passed >= each) ?? [];
  return unit ? RELATIVE.format(-Math.floor(passed / length), unit) : "just now";
}

export const duration = (seconds) =>
  seconds < 90 ? `${Math.max(1, Math.round(seconds))} s` : `${Math.round(seconds / 60)} min`;

/** Each flaw's name, and what to do about it. */
export const FLAWS = {
  small: ["Too small", "Move the camera closer, zoom in, or use its main stream."],
  cut_off: ["Cut off", "Aim so that heads are not at the picture's edge."],
  turned: ["Turned aside", "Mount the camera near eye level, facing people as they come."],
  blurred: ["Blurred", "Add light, shorten the shutter time, or refocus."],
  damaged: ["Damaged", "Packets are being lost: check the network, and use RTSP over TCP."],
  distorted: ["Squeezed or stretched", "Set the camera's aspect to the true proportions of its view."],
  doubtful: ["May not be a face", "If a poster or a pattern is to blame, mask it."],
};
