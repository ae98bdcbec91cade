"""The journal's tables. To change them, add a script; never edit one that has been released."""

MIGRATIONS = [
    """
    -- The only place that holds names, so that erasing one touches a small table however long the journal is.
    CREATE TABLE people (
        id TEXT PRIMARY KEY,
        name TEXT,
        forgotten INTEGER NOT NULL DEFAULT false
    ) WITHOUT ROWID;

    -- Those whose `forgotten` event has been written. It outlives that event.
    CREATE TABLE announced (person TEXT PRIMARY KEY) WITHOUT ROWID;

    CREATE TABLE events (
        seq INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        type TEXT NOT NULL,
        camera TEXT,
        person TEXT,
        previous TEXT,
        body BLOB NOT NULL  -- the event in msgpack, less its names
    );
    CREATE INDEX events_by_time ON events (time);
    CREATE INDEX events_by_type ON events (type, time);
    CREATE INDEX events_by_camera ON events (camera, time);
    CREATE INDEX events_by_camera_type ON events (camera, type, time);
    CREATE INDEX events_by_person ON events (person, time, seq, camera, type) WHERE person IS NOT NULL;
    CREATE INDEX events_by_previous ON events (previous, time, seq, camera, type) WHERE previous IS NOT NULL;

    CREATE TABLE visits (
        seq INTEGER PRIMARY KEY,  -- of its first event
        id TEXT NOT NULL UNIQUE,
        camera TEXT NOT NULL,
        started REAL NOT NULL,
        latest INTEGER NOT NULL,  -- the seq of its latest event
        time REAL NOT NULL,
        open INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        person TEXT
    );
    CREATE INDEX visits_by_started ON visits (started);
    CREATE INDEX visits_by_outcome ON visits (outcome, started);
    CREATE INDEX visits_by_camera ON visits (camera, started);
    CREATE INDEX visits_by_camera_outcome ON visits (camera, outcome, started);
    CREATE INDEX visits_by_person ON visits (person, started, seq, camera, outcome, time)
        WHERE person IS NOT NULL;
    CREATE INDEX visits_open ON visits (seq) WHERE open;

    -- Sequence numbers that only rise: 'written', 'expired', and 'sink:NAME' for each sink.
    CREATE TABLE marks (name TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
    """,
    """
    ALTER TABLE people ADD COLUMN details TEXT;  -- their external id and groups, as a JSON object
    ALTER TABLE people ADD COLUMN survivor TEXT;  -- the id that they were merged into

    -- Visits are in order of `seq`, since the clock may step back.
    DROP INDEX visits_by_outcome;
    DROP INDEX visits_by_camera;
    DROP INDEX visits_by_camera_outcome;
    DROP INDEX visits_by_person;
    CREATE INDEX visits_by_seq ON visits (seq, started);
    CREATE INDEX visits_by_outcome ON visits (outcome, seq, started);
    CREATE INDEX visits_by_camera ON visits (camera, seq, started);
    CREATE INDEX visits_by_camera_outcome ON visits (camera, outcome, seq, started);
    CREATE INDEX visits_by_person ON visits (person, seq, started, camera, outcome, time)
        WHERE person IS NOT NULL;
    """,
]
