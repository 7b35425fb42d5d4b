-- Every BLOB but a path, a digest and a file's bytes is MessagePack.

-- The index.
CREATE TABLE nodes (
    path BLOB PRIMARY KEY,
    node BLOB NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE contents (
    digest   BLOB NOT NULL UNIQUE,
    -- Secrets have been cut out of the bytes.
    redacted INTEGER NOT NULL,
    bytes    BLOB NOT NULL
) STRICT;

CREATE TABLE steps (
    seq      INTEGER PRIMARY KEY,
    found_ms INTEGER NOT NULL,
    step     BLOB NOT NULL
) STRICT;

-- Repeats part of each step, to be searched.
CREATE TABLE authors (
    action     TEXT NOT NULL,
    step       INTEGER NOT NULL,
    session    TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    PRIMARY KEY (action, step)
) STRICT, WITHOUT ROWID;

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;
