-- Written by scripts/make-upgrade-fixture.
PRAGMA page_size = 2048;
PRAGMA journal_mode = wal;
PRAGMA user_version = 1;
BEGIN;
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
CREATE INDEX jobs_by_state ON jobs (state) WHERE state != 'completed';
CREATE INDEX jobs_lingering ON jobs (seq) WHERE lingering;
CREATE INDEX jobs_with_logs ON jobs (closed_ms, log_bytes) WHERE log_bytes > 0;
CREATE INDEX jobs_with_kernels ON jobs (session_id, label) WHERE action = 'ipython_kernel';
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
INSERT INTO sessions VALUES ('default', '{"id":"default","tenant":"default","name":null,"attached":null,"remote":null,"native":true,"idle_secs":null,"ends_with_client":false,"path":null,"env":{},"attachment":null,"allowed_hosts":[],"published":[],"ssh_agent":null,"created_ms":1798735939624,"idle_since_ms":null}');
INSERT INTO sessions VALUES ('ses_fd9paq51jbrw', '{"id":"ses_fd9paq51jbrw","tenant":"default","name":null,"attached":null,"remote":null,"native":true,"idle_secs":4294967295,"ends_with_client":false,"path":null,"env":{"GREETING":"hello"},"attachment":null,"allowed_hosts":[],"published":[],"ssh_agent":null,"created_ms":1798735940344,"idle_since_ms":null}');
INSERT INTO shells VALUES ('ses_fd9paq51jbrw', 'main', '{"cwd":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace/sub","env":{},"definitions":[["OPTERR","declare -- OPTERR=\"1\"\n"],["PS4","declare -- PS4=\"+ \"\n"],["SHELL","declare -- SHELL=\"/bin/bash\"\n"],["V","declare -- V=\"kept\"\n"],["greet()","greet () \n{ \n    echo function\n}\n"],["the rest","alias hail=''echo alias''\numask 0022\ndeclare -x OLDPWD=\"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace\"\nshopt -u dotglob\nshopt -u extglob\nshopt -u globstar\nshopt -u nocaseglob\nshopt -u nullglob\n"]]}');
INSERT INTO jobs VALUES (1, 'job_re9pty7qvcnv', 'ses_fd9paq51jbrw', 'default', 'run_shell', 'echo out; echo err >&2; exit 3', 1798735940395, '{"phase":{"Over":{"outcome":{"Exited":{"code":3}},"duration_ms":11}},"progress":{"totals":[4,4],"stored_bytes":0,"text":["out\n","err\n"]},"sandbox":"full","started_ms":1798735940395,"closed":true}', 'completed', 0, 1798735940414, 0, 'f3ad4a3ec6ad7dbe35dfa24ffb63ecf7', X'F2B423651D13DAA4D065E81940C87C3E89AFD8A57C56DC3305D51F0EF8DFD0DA', '{"work":{"action":"run_shell","command":"echo out; echo err >&2; exit 3"},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":600.0,"stdin":"Null","env_names":[],"has_stdin_text":false,"digest":"c544e2aa840e7bf48322d2a4c3ed816e11cb069f56b4fd44a794ac8e1cca5986","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO jobs VALUES (2, 'job_ffpb3dpnr3zh', 'ses_fd9paq51jbrw', 'default', 'run_shell', 'seq 200', 1798735940424, '{"phase":{"Over":{"outcome":{"Exited":{"code":0}},"duration_ms":13}},"progress":{"totals":[692,0],"stored_bytes":692},"sandbox":"full","started_ms":1798735940424,"closed":true}', 'completed', 0, 1798735940443, 692, '902953b1ff1245dadef5c6889fc42e1e', X'05FF36238EDE7336A4761942A7904084B5926CF9B3F355B3E6DDF9A6AB322477', '{"work":{"action":"run_shell","command":"seq 200"},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":600.0,"stdin":"Null","env_names":[],"has_stdin_text":false,"digest":"d731b149bdabaa58d7e3cec567038bb3d8c2215220c05a494b5bc1b2529270e1","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO jobs VALUES (3, 'job_e1a38yssxv89', 'ses_fd9paq51jbrw', 'default', 'run_shell', 'sleep 300', 1798735940459, '{"phase":{"Over":{"outcome":{"TimedOut":{"signal":15}},"duration_ms":59}},"progress":{"totals":[0,0],"stored_bytes":0},"sandbox":"full","started_ms":1798735940459,"closed":true}', 'timed_out', 0, 1798735940523, 0, 'edbfae135ccfff4e6f4a2c76392a22a1', X'3B78CFFEB13B1193AB40969D6144EA738A7EF47C6D1C7A2FAA050414BA9F676D', '{"work":{"action":"run_shell","command":"sleep 300"},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":0.05,"stdin":"Null","env_names":[],"has_stdin_text":false,"digest":"f312fb8b5bb2bb0c5bf1e34c4eb550fe6ebe903bbec4e3fcbcbfda8f338b7a1f","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO jobs VALUES (4, 'job_egjrvk96g39y', 'ses_fd9paq51jbrw', 'default', 'run_process', 'no-such-program', 1798735940537, '{"phase":{"Over":{"outcome":{"NotStarted":{"kind":"spawn_failed","message":"`no-such-program` was not found on PATH"}},"duration_ms":0}},"progress":{"totals":[0,0],"stored_bytes":0},"sandbox":"full","started_ms":1798735940537,"closed":true}', 'not_started', 0, 1798735940541, 0, NULL, NULL, '{"work":{"action":"run_process","executable":"no-such-program","args":[]},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":600.0,"stdin":"Null","env_names":[],"has_stdin_text":false,"digest":"0240340fcf517ca232b04eeec0bd52d0356b2355d958543bf8bb99848c3eea2f","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO jobs VALUES (5, 'job_5b632tchp9kq', 'ses_fd9paq51jbrw', 'default', 'exec', '/main.js', 1798735940553, '{"phase":{"Over":{"outcome":{"Exited":{"code":0}},"duration_ms":11}},"progress":{"totals":[3,0],"stored_bytes":0,"text":["42\n",""]},"sandbox":"full","started_ms":1798735940553,"closed":true}', 'completed', 0, 1798735940573, 0, 'a7603cd7417fa5ce1c3b4d8dfd17f07b', X'12083E4A80AC37AE9D324BAD1DD046398DE6FC6DBBF244BD5052574A8FC748CB', '{"work":{"action":"exec","files":{"main.js":"console.log(6 * 7)"},"entry":"main.js"},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":600.0,"stdin":"Null","env_names":[],"has_stdin_text":false,"digest":"8c4694e772f0f83fdfea4af8b589fa98018b8ed7ea31b6fda8ecf96df834ed9f","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO jobs VALUES (6, 'job_mv3b26n9z59p', 'ses_fd9paq51jbrw', 'default', 'run_shell', 'export GREETING=hello', 1798735940583, '{"phase":{"Over":{"outcome":{"Exited":{"code":0}},"duration_ms":6}},"progress":{"totals":[0,0],"stored_bytes":0},"sandbox":"full","started_ms":1798735940583,"closed":true}', 'completed', 0, 1798735940601, 0, 'cbb030305ddf0caa39a43194e14cbe73', X'0C99C4F81EB9ED4B24AC968E4F1E400F9CE8C2FB396BB6FC6219D80A6E8A016F', '{"work":{"action":"run_shell","command":"export GREETING=hello"},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":600.0,"stdin":"Null","env_names":[],"has_stdin_text":false,"digest":"45a29566c5b05248cfce0c0dbcd8ae97bb373b9b478a86f3d7adc4013c154443","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO jobs VALUES (7, 'job_3hd1e4r7pyed', 'ses_fd9paq51jbrw', 'default', 'run_shell', 'mkdir sub; cd sub; touch f; V=kept; greet() { echo function; }; alias hail=''echo alias''', 1798735940625, '{"phase":{"Over":{"outcome":{"Exited":{"code":0}},"duration_ms":26}},"progress":{"totals":[0,0],"stored_bytes":0},"sandbox":"full","started_ms":1798735940625,"closed":true}', 'completed', 0, 1798735940661, 0, 'a2d9e231fd6ce85deaa04b84a579aba5', X'C3718DF285DE529C9446D8ACDD019CF8C262CEC85C0DDA7E6CC570028EF3DD50', '{"work":{"action":"run_shell","command":"mkdir sub; cd sub; touch f; V=kept; greet() { echo function; }; alias hail=''echo alias''","shell_id":"main"},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":600.0,"stdin":"Null","env_names":[],"has_stdin_text":false,"digest":"1602afcbc55b8725edabe8b1372a79d21a04fda419608c779e863ad258aed412","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO jobs VALUES (8, 'job_jy0s91eqs3hd', 'ses_fd9paq51jbrw', 'default', 'run_shell', 'echo $A >>runs', 1798735940692, '{"phase":{"Over":{"outcome":{"Exited":{"code":0}},"duration_ms":5}},"progress":{"totals":[0,0],"stored_bytes":0},"sandbox":"full","started_ms":1798735940692,"closed":true}', 'completed', 0, 1798735940704, 0, '56af0897f25827e0212346f07af1b19f', X'757FBD929CAF5E195ABB358CC3CC884F7DC39D8151A490D686C244AFBDF7D3FD', '{"work":{"action":"run_shell","command":"echo $A >>runs"},"cwd":null,"workspace":"/RUNNER-ROOT/state/sessions/ses_fd9paq51jbrw/workspace","path":null,"timeout_secs":600.0,"stdin":"Null","env_names":["A"],"has_stdin_text":false,"digest":"481793a496daa6b519bdf1e4a919935b5c5377ba8b6df65c98d04d3822b78959","ruling":{"decision":"allow"},"openings":{"hosts":[],"git_config":false}}', NULL);
INSERT INTO actions VALUES (1, 'act_4zfhyp9j5776', 'ses_fd9paq51jbrw', 1798735940713, '10fd874b68dad080ed706762c8e163da', X'91537A23A88E1E14FAECECA6B9F95AB271456075AA7FE686E2DDCBCE6C0992E1', NULL, '{"id":"act_4zfhyp9j5776","session_id":"ses_fd9paq51jbrw","tenant":"default","action":"write_file","request":{"path":"note","content":"one\n"},"erased":[],"policy":null,"sandbox":null,"created_at_ms":1798735940713,"queued_ms":null,"duration_ms":23,"result":{"type":"file_written","action_id":"act_4zfhyp9j5776","path":"note","size":4,"created":true},"changes":[{"path":"note","change":"created","diff":"--- /dev/null\n+++ b/note\n@@ -0,0 +1,1 @@\n+one\n"}]}');
INSERT INTO actions VALUES (2, 'act_tcs8y5q5hn98', 'ses_fd9paq51jbrw', 1798735940744, '262121c5372be8af3ae6ff0d3d138d9e', X'619D03F6094CBC4304FC4E050E0959779E15BAC5596A6BBA5248357C5AC2A547', NULL, '{"id":"act_tcs8y5q5hn98","session_id":"ses_fd9paq51jbrw","tenant":"default","action":"edit_file","request":{"path":"note","old_text":"one","new_text":"one two"},"erased":[],"policy":null,"sandbox":null,"created_at_ms":1798735940744,"queued_ms":null,"duration_ms":15,"result":{"type":"edit_applied","action_id":"act_tcs8y5q5hn98","files":[{"path":"note","change":"modified","diff":"--- a/note\n+++ b/note\n@@ -1,1 +1,1 @@\n-one\n+one two\n"}]}}');
INSERT INTO identity VALUES ('34EBCAFC877490835C4EB1CAD00E40EE');
COMMIT;
