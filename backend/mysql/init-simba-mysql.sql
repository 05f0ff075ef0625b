-- Simba's tables for MySQL and MariaDB. Times are UTC epoch milliseconds.

CREATE TABLE IF NOT EXISTS simba_session (
    session_id char(32) CHARACTER SET ascii COLLATE ascii_bin NOT NULL PRIMARY KEY,
    expires_at bigint        NOT NULL,
    metadata   varchar(1024) NOT NULL DEFAULT '',
    KEY idx_session_expires (expires_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- A row outlives its holders, so that the name's tokens keep rising.
CREATE TABLE IF NOT EXISTS simba_lease (
    name       varchar(128) CHARACTER SET ascii COLLATE ascii_bin NOT NULL PRIMARY KEY,
    session_id char(32) CHARACTER SET ascii COLLATE ascii_bin     NOT NULL DEFAULT '',
    token      bigint NOT NULL,
    KEY idx_lease_session (session_id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS simba_member (
    group_name varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
    session_id char(32) CHARACTER SET ascii COLLATE ascii_bin         NOT NULL,
    PRIMARY KEY (group_name, session_id),
    KEY idx_member_session (session_id)
) ENGINE = InnoDB;

-- Only checkpoints and calendar schedules need this table.
CREATE TABLE IF NOT EXISTS simba_state (
    name  varchar(128) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    slot  varchar(32) CHARACTER SET ascii COLLATE ascii_bin  NOT NULL,
    token bigint     NOT NULL,
    seq   bigint     NOT NULL,
    value mediumblob NOT NULL,
    PRIMARY KEY (name, slot)
) ENGINE = InnoDB;

-- Only queues for locks, shared locks and semaphores need this table.
CREATE TABLE IF NOT EXISTS simba_ticket (
    place       bigint NOT NULL AUTO_INCREMENT,
    name        varchar(128) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    session_id  char(32) CHARACTER SET ascii COLLATE ascii_bin     NOT NULL,
    id          bigint NOT NULL,
    share_limit bigint NOT NULL,
    token       bigint NOT NULL DEFAULT 0,
    holder      char(32) CHARACTER SET ascii COLLATE ascii_bin     NOT NULL DEFAULT '',
    revoked     bigint NOT NULL DEFAULT 0,
    added_at    bigint NOT NULL,
    PRIMARY KEY (session_id, id),
    KEY idx_ticket_place (place),
    KEY idx_ticket_queue (name, token, place)
) ENGINE = InnoDB;
