-- Whoever holds the lock on this one row numbers the sets, so that they commit
-- in order and a reader's cursor never passes a hole.
CREATE TABLE change_head (
  id   SMALLINT PRIMARY KEY,
  size BIGINT NOT NULL
);
INSERT INTO change_head (id, size) VALUES (1, 0);

CREATE TABLE change_sets (
  seq      {ROWID} PRIMARY KEY,
  id       TEXT NOT NULL UNIQUE,
  asset    TEXT NOT NULL,
  feed     TEXT NOT NULL,
  recorded BIGINT NOT NULL,
  body     {BYTES} NOT NULL
);
CREATE INDEX change_sets_asset ON change_sets (asset, seq);

-- What was last seen of each aspect, by which feeds know each other's changes.
CREATE TABLE change_tracks (
  entity TEXT NOT NULL,
  aspect TEXT NOT NULL,
  body   {BYTES} NOT NULL,
  PRIMARY KEY (entity, aspect)
);

CREATE TABLE feeds (
  name       TEXT PRIMARY KEY,
  continuous SMALLINT NOT NULL,
  place      TEXT NOT NULL,
  seen_until BIGINT NOT NULL,
  failure    TEXT NOT NULL
);

CREATE TABLE unreadable_events (
  digest   TEXT PRIMARY KEY,
  feed     TEXT NOT NULL,
  recorded BIGINT NOT NULL,
  reason   TEXT NOT NULL,
  body     {BYTES} NOT NULL
);
