"""The SQL that answers each query from one index."""

import math
from typing import Any, NamedTuple

from visaged.events import PersonField, Query

Statement = tuple[str, list[Any]]
EVERYTHING = Query()


class DaySeen(NamedTuple):
    """One person's first and last sighting of one day."""

    day: str  # local, as 2025-03-01
    person: PersonField
    first: float  # Unix seconds
    first_camera: str
    last: float
    last_camera: str
    visits: int


def event_page(query: Query, limit: int, after: int | None = None) -> Statement:
    """Selects `time` and `seq`, newest first. A person's events include withdrawn names, and spoofs."""
    branches = [
        _selection("events", {role: query.person, "camera": query.camera, "type": query.types}, query, "time")
        for role in (["person"] if query.person is None else ["person", "previous"])
    ]
    resume = ""
    if after is not None:
        resume = f"AND (time, seq) < ((SELECT time FROM events WHERE seq = {after:d}), {after:d})"
    matches = " UNION ".join(f"SELECT time, seq FROM {sql} {resume}" for sql, _ in branches)
    parameters = [value for _, values in branches for value in values]
    return f"{matches} ORDER BY time DESC, seq DESC LIMIT {limit:d}", parameters


def visit_page(query: Query, limit: int, after: int | None) -> Statement:
    wanted = {"person": query.person, "camera": query.camera, "outcome": query.outcome}
    sql, values = _selection("visits", wanted, query, "seq")
    resume = "" if after is None else f"AND seq < {after:d}"
    return f"seq IN (SELECT seq FROM {sql} {resume} ORDER BY seq DESC LIMIT {limit:d})", values


def visits_by_start(query: Query, limit: int) -> Statement:
    """Selects `seq`, last begun first."""
    sql, values = _visits_by_start(query)
    return f"SELECT seq FROM {sql} ORDER BY started DESC, seq DESC LIMIT {limit:d}", values


def days_seen(query: Query, lasting_to: float) -> Statement:
    """Selects the named visits of each person and local day, by day: see `DaySeen`.

    A visit that passes midnight is cut there. With `min` or `max`, SQLite takes `camera` from the same row.
    Visits that were over before `lasting_to` are left out, so only the days after that one are whole.
    """
    sql, values = _visits_by_start(query)
    midnight = "CAST(strftime('%s', day, '+1 day', 'utc') AS REAL)"
    return (
        f"""WITH RECURSIVE stays (person, camera, day, began, ended) AS (
                SELECT person, camera, date(CAST(started AS INTEGER), 'unixepoch', 'localtime'), started, time
                FROM {sql} AND person IS NOT NULL AND max(started, time) >= ?
                UNION ALL
                SELECT person, camera, date(day, '+1 day'), {midnight}, ended FROM stays
                WHERE ended >= {midnight})
            SELECT day, person, first, first_camera, min(last, {midnight} - 0.001), last_camera, visits
            FROM (SELECT day, person, min(began) AS first, camera AS first_camera, count(*) AS visits
                  FROM stays GROUP BY day, person)
            JOIN (SELECT day, person, max(ended) AS last, camera AS last_camera
                  FROM stays GROUP BY day, person) USING (day, person)
            WHERE first < ? ORDER BY day, first, person""",
        [*values, lasting_to, math.inf if query.until is None else query.until],
    )


def _visits_by_start(query: Query) -> Statement:
    return _selection("visits", {"person": query.person, "camera": query.camera}, query, "started")


def _selection(table: str, wanted: dict[str, Any], query: Query, order: str) -> Statement:
    """Names its index, since SQLite cannot know that one camera or type may have nearly all the rows."""
    clock = "time" if table == "events" else "started"
    columns = {
        column: value if isinstance(value, tuple) else (value,)
        for column, value in wanted.items()
        if value not in (None, ())
    }
    conditions = [f"{column} IN ({', '.join('?' * len(values))})" for column, values in columns.items()]
    parameters = [value for values in columns.values() for value in values]
    for comparison, bound in ((">=", query.since), ("<", query.until)):
        if bound is not None:
            conditions.append(f"{clock} {comparison} ?")
            parameters.append(bound)
    # A person's index also holds the other columns, so no row that fails them is fetched.
    leading = [column for column in columns if column in ("person", "previous")] or list(columns) or [order]
    index = "_".join([table, "by", *leading])
    return f"{table} INDEXED BY {index} WHERE {' AND '.join(conditions) or 'true'}", parameters
