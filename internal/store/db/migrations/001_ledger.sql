-- Written for SQLite; dialect.go translates the types in braces.
-- Times are microseconds since 1970.

CREATE TABLE settings (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
);

-- seq is the position in the log. body is the record; every other column can be
-- derived from it, apart from how and when it arrived.
CREATE TABLE receipts (
  seq         {ROWID} PRIMARY KEY,
  id          {BYTES} NOT NULL,
  trace_id    {BYTES},
  span_id     {BYTES},
  kind        TEXT NOT NULL,
  started     BIGINT NOT NULL,
  recorded    BIGINT NOT NULL,
  token       TEXT NOT NULL,
  fingerprint {BYTES},
  body        {BYTES} NOT NULL
);
CREATE UNIQUE INDEX receipts_id ON receipts (id);
CREATE INDEX receipts_trace ON receipts (trace_id);
CREATE INDEX receipts_started ON receipts (started, seq);

CREATE TABLE terms (
  kind SMALLINT NOT NULL,
  term TEXT NOT NULL,
  seq  BIGINT NOT NULL,
  PRIMARY KEY (kind, term, seq)
) {CLUSTERED};

-- Whoever holds the lock on this one row is the log's sequencer.
CREATE TABLE log_head (
  id         SMALLINT PRIMARY KEY,
  size       BIGINT NOT NULL,
  frontier   {BYTES},
  checkpoint TEXT NOT NULL
);
INSERT INTO log_head (id, size, checkpoint) VALUES (1, 0, '');

CREATE TABLE log_nodes (
  level SMALLINT NOT NULL,
  idx   BIGINT NOT NULL,
  hash  {BYTES} NOT NULL,
  PRIMARY KEY (level, idx)
) {CLUSTERED};

-- One row for each trace in each request, kept until the amendment window ends.
CREATE TABLE facts (
  id       {SERIAL} PRIMARY KEY,
  trace_id {BYTES} NOT NULL,
  received BIGINT NOT NULL,
  token    TEXT NOT NULL,
  data     {BYTES} NOT NULL
);
CREATE INDEX facts_trace ON facts (trace_id, received);
CREATE INDEX facts_received ON facts (received);

CREATE TABLE fact_refs (
  trace_id {BYTES} NOT NULL,
  ref      TEXT NOT NULL,
  PRIMARY KEY (trace_id, ref)
) {CLUSTERED};
CREATE INDEX fact_refs_ref ON fact_refs (ref);

-- A reminder that a trace has facts which no receipt accounts for yet. Arrivals
-- only ever add rows, so they never wait for a sealer or get lost to one.
CREATE TABLE queue (
  id       {SERIAL} PRIMARY KEY,
  trace_id {BYTES} NOT NULL,
  since    BIGINT NOT NULL,
  latest   BIGINT NOT NULL,
  due      BIGINT NOT NULL
);
CREATE INDEX queue_trace ON queue (trace_id);
CREATE INDEX queue_due ON queue (due);

CREATE TABLE refusals (
  trace_id {BYTES} NOT NULL,
  span_id  {BYTES} NOT NULL,
  reason   TEXT NOT NULL,
  at       BIGINT NOT NULL,
  PRIMARY KEY (trace_id, span_id)
);
CREATE INDEX refusals_at ON refusals (at);

CREATE TABLE tokens (
  hash      {BYTES} PRIMARY KEY,
  name      TEXT NOT NULL UNIQUE,
  read_only SMALLINT NOT NULL,
  created   BIGINT NOT NULL,
  revoked   BIGINT NOT NULL
);

CREATE TABLE cursors (
  name TEXT PRIMARY KEY,
  seq  BIGINT NOT NULL
);

CREATE TABLE jobs (
  kind     TEXT NOT NULL,
  name     TEXT NOT NULL,
  due      BIGINT NOT NULL,
  attempts BIGINT NOT NULL,
  failed   SMALLINT NOT NULL,
  cause    TEXT NOT NULL,
  PRIMARY KEY (kind, name)
);
CREATE INDEX jobs_due ON jobs (kind, failed, due);
