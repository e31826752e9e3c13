-- spans and ai let a trace be measured, and passed over, without being decoded.
-- kept is 0 within the amendment window. After it, a trace that still lacks a parent
-- span is kept with 1 if it has no AI span, and with 2 if it has.
ALTER TABLE facts ADD COLUMN spans BIGINT NOT NULL DEFAULT 0;
ALTER TABLE facts ADD COLUMN ai SMALLINT NOT NULL DEFAULT 1;
ALTER TABLE facts ADD COLUMN kept SMALLINT NOT NULL DEFAULT 0;
UPDATE facts SET spans = 1 + length(data) / 128;
DROP INDEX facts_received;
CREATE INDEX facts_kept ON facts (kept, received, spans);

-- What sealers remember of a trace between looks. Most traces never have a row.
CREATE TABLE trace_states (
  trace_id   {BYTES} PRIMARY KEY,
  status     TEXT NOT NULL,
  reason     TEXT NOT NULL,
  at         BIGINT NOT NULL,
  not_before BIGINT NOT NULL,
  failures   BIGINT NOT NULL,
  crashes    BIGINT NOT NULL,
  amendments BIGINT NOT NULL,
  forgotten  SMALLINT NOT NULL
);
CREATE INDEX trace_states_status ON trace_states (status, at);
CREATE INDEX trace_states_expiry ON trace_states (forgotten, at);

-- When the spans came that were forgotten while their trace was unfinished and had
-- no AI span. There are too many such traces to remember each.
CREATE TABLE forgotten_period (
  id       SMALLINT PRIMARY KEY,
  earliest BIGINT NOT NULL,
  latest   BIGINT NOT NULL
);
