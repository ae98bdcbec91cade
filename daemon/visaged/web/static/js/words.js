// Numbers, times and the daemon's terms, as people say them.

export const number = (value) => value.toLocaleString(undefined, { maximumFractionDigits: 1 });
export const percent = (share) => `${100 * share}%`;
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const sentence = (text) => (/^\w+:\/\//.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
/** Keeps a right-to-left name from reordering the words around it. */
export const isolated = (name) => `\u2068${name}\u2069`;

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export const clock = (seconds) => CLOCK.format(1000 * seconds);

/** By the calendar, whose days may have 23 or 25 hours. */
function daysAgo(seconds) {
  const midnight = (time) => new Date(time).setHours(0, 0, 0, 0);
  return Math.round((midnight(Date.now()) - midnight(1000 * seconds)) / 86400e3);
}

export const day = (seconds) => ["Today", "Yesterday"][daysAgo(seconds)] ?? DATE.format(1000 * seconds);

export const moment = (seconds) => (day(seconds) === "Today" ? "" : `${DATE.format(1000 * seconds)}, `) + clock(seconds);

export function ago(seconds) {
  const minutes = Math.floor((Date.now() / 1000 - seconds) / 60);
  if (minutes < 60) return minutes < 1 ? "just now" : RELATIVE.format(-minutes, "minute");
  const days = daysAgo(seconds);
  return days ? RELATIVE.format(-days, "day") : RELATIVE.format(-Math.floor(minutes / 60), "hour");
}

/** Of someone with no visit in the journal. If they were `added` long ago, their visits may have expired. */
export const notSeen = (added, keepDays) =>
  Date.now() / 1000 - added < 86400 * keepDays ? "Not seen yet" : `Not seen in ${counted(keepDays, "day")}`;

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${number(seconds / 3600)} h` : `${number(seconds / 86400)} days`;
}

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
