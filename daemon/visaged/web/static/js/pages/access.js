// Who may use the daemon, and what they did.

import { heading } from "../dom.js";
import { auditLog } from "../parts/audit.js";
import { tokenList } from "../parts/tokens.js";

export async function accessPage({ query, signal, reload }) {
  const sections = await Promise.all([tokenList(signal, reload), auditLog(query, signal)]);
  return [heading("Access", "Who may use this daemon, and what they did."), sections];
}
