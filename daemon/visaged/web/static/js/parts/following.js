// Keeping a person's page true to what is done elsewhere.

import { get, keepFresh } from "../api.js";

/** Calls `reload` if their record changes, and `onSeen` with the record otherwise. Leaves once they are gone. */
export function followPerson(person, { signal, reload, onSeen }) {
  const record = (each) => JSON.stringify({ ...each, last_seen: null });
  keepFresh(async () => {
    try {
      const now = await get(`people/${person.id}`, {}, signal);
      if (record(now) === record(person)) onSeen(now);
      else await reload();
    } catch (error) {
      if (error.status === 404 && !signal.aborted) location.replace("#/people");
    }
  }, signal);
}
