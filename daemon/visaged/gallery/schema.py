"""The gallery's tables, and how rows are erased without a trace."""

import hashlib
import sqlite3
from collections.abc import Sequence

# Marks the pictures that were kept from sure visits. `camera` is empty for a recording of no known camera.
_LEARNED_TABLE = "learned (picture INTEGER PRIMARY KEY, visit TEXT NOT NULL, camera TEXT NOT NULL)"
NOT_LEARNED = "pictures.id NOT IN (SELECT picture FROM learned)"

MIGRATIONS = (
    """
    CREATE TABLE people (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, key TEXT NOT NULL UNIQUE, added REAL NOT NULL
    );
    CREATE TABLE pictures (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person TEXT NOT NULL,
        source TEXT NOT NULL,
        added REAL NOT NULL,
        impostor INTEGER NOT NULL,
        detector TEXT NOT NULL,
        source_digest TEXT NOT NULL,
        digest TEXT NOT NULL,
        UNIQUE (person, impostor, digest)
    );
    CREATE TABLE portraits (picture INTEGER PRIMARY KEY, padding BLOB NOT NULL, png BLOB NOT NULL);
    CREATE TABLE features (
        picture INTEGER NOT NULL, space TEXT NOT NULL, vector BLOB NOT NULL, PRIMARY KEY (picture, space)
    );
    CREATE TABLE forgotten (person TEXT PRIMARY KEY);
    CREATE TABLE state (version INTEGER NOT NULL);
    INSERT INTO state VALUES (0)
    """,
    f"""
    ALTER TABLE people RENAME TO people_1;
    CREATE TABLE people (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        key TEXT NOT NULL,
        external_id TEXT COLLATE NOCASE UNIQUE,
        groups TEXT NOT NULL,  -- a JSON array
        end_date TEXT,  -- ISO 8601
        added REAL NOT NULL
    );
    INSERT INTO people SELECT id, name, key, NULL, '[]', NULL, added FROM people_1 ORDER BY rowid;
    DROP TABLE people_1;
    CREATE INDEX people_by_name ON people (key, external_id);
    CREATE INDEX people_by_end_date ON people (end_date) WHERE end_date IS NOT NULL;
    CREATE TABLE merged (person TEXT PRIMARY KEY, survivor TEXT NOT NULL);
    -- So that `forget` finds them in the names of other people's files. It erases these rows too.
    CREATE TABLE former_names (person TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (person, name));
    CREATE TABLE former_ids (
        person TEXT NOT NULL, external_id TEXT NOT NULL, PRIMARY KEY (person, external_id)
    );
    -- The files of erased portraits, so that loading a sheet again does not bring them back.
    CREATE TABLE erased_files (fingerprint TEXT PRIMARY KEY);
    -- Whose portraits were erased, so that `import` knows a person in an older export.
    CREATE TABLE erased (fingerprint TEXT NOT NULL, person TEXT NOT NULL, PRIMARY KEY (fingerprint, person));
    CREATE TABLE {_LEARNED_TABLE};
    -- The gallery's last version before a person was corrected. Nothing that it judged may be learned.
    CREATE TABLE corrections (person TEXT PRIMARY KEY, version INTEGER NOT NULL)
    """,
)

# What reading needs of format 2, for a gallery that cannot be upgraded. A temporary table hides a stored one.
FORMAT_1_STAND_INS = f"""
    CREATE TEMP TABLE people AS
        SELECT *, NULL AS external_id, '[]' AS groups, NULL AS end_date FROM main.people ORDER BY rowid;
    CREATE TEMP TABLE {_LEARNED_TABLE};
    CREATE TEMP TABLE merged (person, survivor);
    CREATE TEMP TABLE former_names (person, name);
    CREATE TEMP TABLE former_ids (person, external_id)
"""

# `secure_delete` zeroes a row where it lies, but not the copies left behind when SQLite moved it between
# pages. VACUUM would, at the price of rewriting every portrait. So a page of padding pushes each portrait
# into overflow pages, which never move, and the small tables are written afresh.
INSERT_PORTRAIT = "INSERT INTO portraits VALUES (?, zeroblob((SELECT * FROM pragma_page_size)), ?)"
_SMALL_TABLES = ("people", "pictures", "features", "former_names", "former_ids", "learned", "corrections")


def fingerprint(digest: str) -> str:
    """What is kept of an erased portrait. It means nothing to anyone who lacks that very file."""
    return hashlib.sha256(f"erased:{digest}".encode()).hexdigest()[:32]


def delete_pictures(connection: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Takes no longer in a large gallery, but may leave traces until the next `erase_pictures`."""
    for table in ("features", "portraits", "learned"):
        connection.executemany(f"DELETE FROM {table} WHERE picture = ?", zip(ids))
    connection.executemany("DELETE FROM pictures WHERE id = ?", zip(ids))


def erase_pictures(connection: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Erases those pictures, and all traces of rows deleted before."""
    delete_pictures(connection, ids)
    for table in _SMALL_TABLES:
        connection.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
        connection.execute(f"DELETE FROM {table}")
        connection.execute(f"INSERT INTO {table} SELECT * FROM kept")
        connection.execute("DROP TABLE kept")
