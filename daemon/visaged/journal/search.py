"""The SQL that answers each query from one index."""

from typing import Any

from visaged.events import Query

Statement = tuple[str, list[Any]]
EVERYTHING = Query()


def event_page(query: Query, limit: int, after: int | None = None) -> Statement:
    """Selects `time` and `seq`, newest first. A person's events include withdrawn names, and spoofs."""
    branches = [
        _selection("events", {role: query.person, "camera": query.camera, "type": query.types}, query)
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
    sql, values = _selection("visits", wanted, query)
    resume = "" if after is None else f"AND seq < {after:d}"
    return f"seq IN (SELECT seq FROM {sql} {resume} ORDER BY seq DESC LIMIT {limit:d})", values


def _selection(table: str, wanted: dict[str, Any], query: Query) -> Statement:
    """Names its index, since SQLite cannot know that one camera or type may have nearly all the rows."""
    clock, order = ("time", "time") if table == "events" else ("started", "seq")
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
