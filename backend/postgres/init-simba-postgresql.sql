-- Simba's tables for PostgreSQL. Times are UTC epoch milliseconds.

CREATE TABLE IF NOT EXISTS simba_session (
    session_id char(32) COLLATE "C" NOT NULL PRIMARY KEY,
    expires_at bigint               NOT NULL,
    metadata   varchar(1024)        NOT NULL DEFAULT ''
);
CREATE INDEX IF NOT EXISTS idx_session_expires ON simba_session (expires_at);

-- A row outlives its holders, so that the name's tokens keep rising.
CREATE TABLE IF NOT EXISTS simba_lease (
    name       varchar(128) COLLATE "C" NOT NULL PRIMARY KEY,
    session_id char(32) COLLATE "C"     NOT NULL DEFAULT '',
    token      bigint                   NOT NULL
);
CREATE INDEX IF NOT EXISTS idx_lease_session ON simba_lease (session_id);

CREATE TABLE IF NOT EXISTS simba_member (
    group_name varchar(128) COLLATE "C" NOT NULL,
    session_id char(32) COLLATE "C"     NOT NULL,
    PRIMARY KEY (group_name, session_id)
);
CREATE INDEX IF NOT EXISTS idx_member_session ON simba_member (session_id);

-- Only checkpoints and calendar schedules need this table.
CREATE TABLE IF NOT EXISTS simba_state (
    name  varchar(128) COLLATE "C" NOT NULL,
    slot  varchar(32) COLLATE "C"  NOT NULL,
    token bigint                   NOT NULL,
    seq   bigint                   NOT NULL,
    value bytea                    NOT NULL,
    PRIMARY KEY (name, slot)
);
