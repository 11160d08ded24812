-- The first format, for PostgreSQL. It has the same tables, columns and indexes as ../0001.sql, which is for SQLite.
-- No column holds NULL. Times are microseconds since 1970. A new table is also listed in src/transfer.rs.

CREATE TABLE sqlgate_store (
    format   BIGINT NOT NULL,
    identity TEXT   NOT NULL,
    revision BIGINT NOT NULL,  -- counts changes to watched records
    moved    BIGINT NOT NULL,  -- 1 once the store has been moved elsewhere
    keyring  BYTEA  NOT NULL   -- the store's own key, sealed under the master key
);

CREATE TABLE records (
    kind TEXT NOT NULL,
    id   TEXT NOT NULL,
    name TEXT NOT NULL,
    body BYTEA NOT NULL,        -- JSON, sealed for some kinds
    PRIMARY KEY (kind, id)
);
CREATE UNIQUE INDEX records_by_name ON records (kind, name);

CREATE TABLE approvals (
    id            TEXT   NOT NULL PRIMARY KEY,
    key_id        TEXT   NOT NULL,
    database_name TEXT   NOT NULL,
    digest        TEXT   NOT NULL,
    status        TEXT   NOT NULL,
    version       BIGINT NOT NULL,
    created_at    BIGINT NOT NULL,
    deadline      BIGINT NOT NULL,
    state         BYTEA  NOT NULL   -- sealed JSON
);
CREATE INDEX approvals_by_age ON approvals (created_at, id);
CREATE INDEX approvals_by_status ON approvals (status, created_at, id);
CREATE INDEX approvals_by_key ON approvals (key_id, status, digest);
CREATE INDEX approvals_by_deadline ON approvals (deadline);

-- Apart from the request, since SQLite writes all of a row again when any of it changes.
CREATE TABLE intents (
    id     TEXT NOT NULL PRIMARY KEY,  -- of the request
    intent BYTEA NOT NULL               -- sealed JSON
);

CREATE TABLE outbox (
    id         TEXT   NOT NULL PRIMARY KEY,
    endpoint   TEXT   NOT NULL,
    attempts   BIGINT NOT NULL,
    due_at     BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    last_error TEXT   NOT NULL,
    body       BYTEA  NOT NULL  -- sealed
);
CREATE INDEX outbox_by_due ON outbox (endpoint, due_at);

CREATE TABLE audit_head (
    first_id  BIGINT NOT NULL,
    next_id   BIGINT NOT NULL,
    broken_at BIGINT NOT NULL,
    mac       BYTEA  NOT NULL
);

CREATE TABLE audit_blocks (
    id          BIGINT NOT NULL PRIMARY KEY,  -- of its first event
    events      BIGINT NOT NULL,
    earliest    BIGINT NOT NULL,
    latest      BIGINT NOT NULL,
    chain       BIGINT NOT NULL,              -- one for each writing process
    previous_id BIGINT NOT NULL,
    previous    BYTEA  NOT NULL,
    mac         BYTEA  NOT NULL,
    terms       BYTEA  NOT NULL,
    body        BYTEA  NOT NULL               -- JSON Lines
);
CREATE INDEX audit_blocks_by_chain ON audit_blocks (chain, id);

CREATE TABLE audit_segments (
    segment  BIGINT NOT NULL PRIMARY KEY,
    earliest BIGINT NOT NULL,
    latest   BIGINT NOT NULL
);

CREATE TABLE audit_postings (
    segment  BIGINT NOT NULL,
    term     BIGINT NOT NULL,
    postings BYTEA  NOT NULL,
    PRIMARY KEY (segment, term)
);
