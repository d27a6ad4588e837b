-- SQL that SQLite and PostgreSQL both accept. Times are microseconds since 1970, and flags are 0 or 1.

-- The journal.
CREATE TABLE events (
    run_id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);

-- An index of the journal, written in the same transaction. Ids sort by time.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    caller TEXT NOT NULL,
    skill TEXT,
    version TEXT,
    status TEXT NOT NULL,
    error_code TEXT,
    wrote BIGINT NOT NULL,
    ended BIGINT NOT NULL,
    -- Set by another process, for the one that drives the run to find.
    cancelled_by TEXT
);

-- Runs whose erased values the database's own log may still hold.
CREATE TABLE unswept (
    run_id TEXT PRIMARY KEY
);

-- Every grant ever made. A skill's current one is its last, unless that was revoked.
CREATE TABLE grants (
    skill_id TEXT NOT NULL,
    at BIGINT NOT NULL,
    body TEXT NOT NULL,
    revoked_by TEXT,
    revoked_at BIGINT,
    PRIMARY KEY (skill_id, at)
);

CREATE TABLE breakers (
    skill TEXT PRIMARY KEY,
    faults BIGINT NOT NULL,
    since BIGINT NOT NULL
);

-- What the loop guard counts.
CREATE TABLE task_calls (
    caller TEXT NOT NULL,
    task TEXT NOT NULL,
    skill_id TEXT NOT NULL,
    signature TEXT NOT NULL,
    failed BIGINT NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX task_calls_by_task ON task_calls (caller, task, skill_id, at);

CREATE TABLE cached_results (
    key TEXT PRIMARY KEY,
    caller TEXT NOT NULL,
    data TEXT NOT NULL,
    stored_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX cached_results_by_expiry ON cached_results (expires_at);

-- What people have taught the router. With no skill, none should take the request.
CREATE TABLE feedback (
    id BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    caller TEXT NOT NULL,
    request TEXT NOT NULL,
    skill TEXT,
    skill_id TEXT
);

-- Runs that are under way or wait for a person: few, however long the journal is.
CREATE INDEX open_runs ON runs (status, id) WHERE ended = 0;

-- Keys to the HTTP server. A revoked one stays, so that its id is never given out again.
CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    terms TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_by TEXT,
    revoked_at BIGINT,
    -- When its requests so far will have been paid for at its rate.
    rate_clear_at BIGINT NOT NULL DEFAULT 0,
    -- Millionths of `cost` used in the period that began at `quota_since`.
    quota_used BIGINT NOT NULL DEFAULT 0,
    quota_since BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX api_keys_in_use ON api_keys (name) WHERE revoked_at IS NULL;

-- The run that answers each Idempotency-Key. `token` and `request` are hashes.
CREATE TABLE idempotency (
    caller TEXT NOT NULL,
    token TEXT NOT NULL,
    request TEXT NOT NULL,
    run_id TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (caller, token)
);
CREATE INDEX idempotency_by_age ON idempotency (at);

-- An index of the journal for reports, written whenever a run ends or waits. It holds no request, parameter or result.
CREATE TABLE calls (
    run_id TEXT NOT NULL,
    place BIGINT NOT NULL,
    -- When the run began.
    at BIGINT NOT NULL,
    -- A hash of the caller and its task.
    session TEXT NOT NULL,
    skill TEXT NOT NULL,
    version TEXT,
    direct BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    -- Set when it failed.
    error_code TEXT,
    bad_input BIGINT NOT NULL,
    troubled BIGINT NOT NULL,
    -- Microseconds, and their place on a logarithmic scale.
    duration BIGINT,
    duration_band BIGINT,
    expected_duration BIGINT,
    cost DOUBLE PRECISION NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (run_id, place)
);

-- The same for `routed` events.
CREATE TABLE routings (
    run_id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    service TEXT NOT NULL,
    skill TEXT,
    tie_first TEXT,
    tie_second TEXT,
    PRIMARY KEY (run_id, seq)
);

-- Runs whose result a person had to put right.
CREATE TABLE corrections (
    run_id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    caller TEXT NOT NULL
);

-- Published skills' files, as archives that never change.
CREATE TABLE packages (
    digest TEXT PRIMARY KEY,
    archive_digest TEXT NOT NULL,
    archive BYTEA NOT NULL
);

-- In a cluster, the files of the skills that runs have pinned. A name is a hash of the files' digest.
CREATE TABLE snapshots (
    name TEXT PRIMARY KEY,
    used_at BIGINT NOT NULL,
    archive BYTEA NOT NULL
);

CREATE TABLE releases (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    revision BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (name, version, revision)
);

-- Who did what to a release.
CREATE TABLE release_log (
    name TEXT NOT NULL,
    at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX release_log_by_name ON release_log (name, at);

CREATE TABLE release_pins (
    name TEXT NOT NULL,
    caller TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (name, caller)
);

CREATE TABLE canary_tallies (
    canary TEXT NOT NULL,
    is_canary BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    PRIMARY KEY (canary, is_canary)
);

-- What `runs` filters by. A run enters these when it stops, so the commits before that do not touch them.
CREATE INDEX runs_by_status ON runs (status, wrote, id) WHERE status <> 'running';
CREATE INDEX runs_by_skill ON runs (skill, status, wrote, id) WHERE status <> 'running';
CREATE INDEX runs_by_caller ON runs (caller, status, wrote, id) WHERE status <> 'running';
CREATE INDEX runs_by_skill_and_caller ON runs (skill, caller, status, wrote, id) WHERE status <> 'running';

-- Sums over every event ever journalled, for `/metrics`.
CREATE TABLE totals (
    subject TEXT NOT NULL,
    measure TEXT NOT NULL,
    label TEXT NOT NULL,
    number BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    -- A total is the sum of its shards, so that commits seldom wait for one another.
    shard BIGINT NOT NULL,
    PRIMARY KEY (subject, measure, label, shard)
);

-- Each moves whenever its subject changes, so that one small query tells a node whether its copies are current.
CREATE TABLE marks (
    subject TEXT PRIMARY KEY,
    mark BIGINT NOT NULL
);

-- What a server remembers of its clients for a while, such as sessions. An `id` that is a secret is stored as a hash.
CREATE TABLE tickets (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    owner TEXT NOT NULL,
    body TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (kind, id)
);
CREATE INDEX tickets_by_owner ON tickets (kind, owner, expires_at);
CREATE INDEX tickets_by_expiry ON tickets (expires_at);

-- When an agent last loaded each skill's instructions, which leaves no run.
CREATE TABLE skill_loads (
    skill TEXT PRIMARY KEY,
    at BIGINT NOT NULL
);

-- Agents' searches that led to no skill.
CREATE TABLE missed_searches (
    at BIGINT NOT NULL,
    caller TEXT NOT NULL,
    request TEXT NOT NULL
);
CREATE INDEX missed_searches_by_time ON missed_searches (at);
