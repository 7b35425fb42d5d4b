CREATE TABLE sessions (
    id     TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE shells (
    session_id TEXT NOT NULL,
    shell_id   TEXT NOT NULL,
    state      TEXT NOT NULL,
    PRIMARY KEY (session_id, shell_id)
) STRICT;

CREATE TABLE jobs (
    seq         INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    session_id  TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    action      TEXT NOT NULL,
    label       TEXT NOT NULL,
    created_ms  INTEGER NOT NULL,
    status      TEXT NOT NULL,
    -- The next four repeat parts of `status`, to be searched.
    state       TEXT NOT NULL,
    lingering   INTEGER NOT NULL DEFAULT 0,
    closed_ms   INTEGER,
    log_bytes   INTEGER NOT NULL DEFAULT 0,
    key         TEXT,
    fingerprint BLOB,
    -- Last, because it can be large and is seldom read.
    plan        TEXT NOT NULL
) STRICT;

CREATE UNIQUE INDEX jobs_by_key ON jobs (session_id, key) WHERE key IS NOT NULL;
CREATE INDEX jobs_by_session ON jobs (session_id);
CREATE INDEX jobs_by_tenant ON jobs (tenant);
-- Nearly every job ends up completed, so that state is found quickly without an index.
CREATE INDEX jobs_by_state ON jobs (state) WHERE state != 'completed';
CREATE INDEX jobs_lingering ON jobs (seq) WHERE lingering;
CREATE INDEX jobs_with_logs ON jobs (closed_ms, log_bytes) WHERE log_bytes > 0;
