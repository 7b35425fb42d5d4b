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
    -- Last, because these can be large and are seldom read.
    plan        TEXT NOT NULL,
    -- A notebook cell's values and plots.
    results     TEXT
) STRICT;

CREATE UNIQUE INDEX jobs_by_key ON jobs (session_id, key) WHERE key IS NOT NULL;
CREATE INDEX jobs_by_session ON jobs (session_id);
CREATE INDEX jobs_by_tenant ON jobs (tenant);
-- Nearly every job ends up completed, so that state is found quickly without an index.
CREATE INDEX jobs_by_state ON jobs (state) WHERE state != 'completed';
CREATE INDEX jobs_lingering ON jobs (seq) WHERE lingering;
CREATE INDEX jobs_with_logs ON jobs (closed_ms, log_bytes) WHERE log_bytes > 0;
CREATE INDEX jobs_with_kernels ON jobs (session_id, label) WHERE action = 'ipython_kernel';

-- Actions that are not jobs, and jobs that were refused.
CREATE TABLE actions (
    seq         INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    session_id  TEXT NOT NULL,
    created_ms  INTEGER NOT NULL,
    key         TEXT,
    fingerprint BLOB,
    -- The files of a change, for as long as it is under way.
    manifest    TEXT,
    record      TEXT NOT NULL
) STRICT;

CREATE UNIQUE INDEX actions_by_key ON actions (session_id, key) WHERE key IS NOT NULL;
CREATE INDEX actions_under_way ON actions (seq) WHERE manifest IS NOT NULL;

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    expires_ms INTEGER NOT NULL,
    record     TEXT NOT NULL
) STRICT;

CREATE INDEX approvals_by_session ON approvals (session_id, expires_ms);

-- What `exec` last wrote to each file of an attached workspace.
CREATE TABLE exec_files (
    workspace TEXT NOT NULL,
    path      TEXT NOT NULL,
    digest    BLOB NOT NULL,
    PRIMARY KEY (workspace, path)
) STRICT;

CREATE TABLE runners (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE identity (id TEXT NOT NULL) STRICT;
INSERT INTO identity VALUES (hex(randomblob(16)));
