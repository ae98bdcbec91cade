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
      // A merge may have sent the user on already.
      if (error.status === 404 && location.hash.includes(person.id)) location.replace("#/people");
    }
  }, signal);
}
