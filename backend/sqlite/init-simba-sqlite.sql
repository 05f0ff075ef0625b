-- Simba's tables for SQLite. Times are UTC epoch milliseconds.

CREATE TABLE IF NOT EXISTS simba_session (
    session_id TEXT    NOT NULL PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    metadata   TEXT    NOT NULL DEFAULT ''
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idx_session_expires ON simba_session (expires_at);

-- A row outlives its holders, so that the name's tokens keep rising.
CREATE TABLE IF NOT EXISTS simba_lease (
    name       TEXT    NOT NULL PRIMARY KEY,
    session_id TEXT    NOT NULL DEFAULT '',
    token      INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idx_lease_session ON simba_lease (session_id);

CREATE TABLE IF NOT EXISTS simba_member (
    group_name TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (group_name, session_id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idx_member_session ON simba_member (session_id);

-- Only checkpoints and calendar schedules need this table.
CREATE TABLE IF NOT EXISTS simba_state (
    name  TEXT    NOT NULL,
    slot  TEXT    NOT NULL,
    token INTEGER NOT NULL,
    seq   INTEGER NOT NULL,
    value BLOB    NOT NULL,
    PRIMARY KEY (name, slot)
);

-- Only queues for locks, shared locks and semaphores need this table.
CREATE TABLE IF NOT EXISTS simba_ticket (
    place       INTEGER NOT NULL PRIMARY KEY,
    name        TEXT    NOT NULL,
    session_id  TEXT    NOT NULL,
    id          INTEGER NOT NULL,
    share_limit INTEGER NOT NULL,
    token       INTEGER NOT NULL DEFAULT 0,
    holder      TEXT    NOT NULL DEFAULT '',
    revoked     INTEGER NOT NULL DEFAULT 0,
    added_at    INTEGER NOT NULL,
    UNIQUE (session_id, id)
);
CREATE INDEX IF NOT EXISTS idx_ticket_queue ON simba_ticket (name, token, place);
