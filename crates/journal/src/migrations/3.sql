-- What names a session that has ended, and leads to its workspace, while its jobs are on record.
CREATE TABLE ended_sessions (
    id       TEXT PRIMARY KEY,
    ended_ms INTEGER NOT NULL,
    record   TEXT NOT NULL
) STRICT;

CREATE INDEX ended_sessions_by_time ON ended_sessions (ended_ms);
