-- The name of the token that posted a set of changes, if one did.
ALTER TABLE change_sets ADD COLUMN token TEXT NOT NULL DEFAULT '';

-- Receipts that claim to have started after they were recorded.
CREATE INDEX receipts_ahead ON receipts (started, recorded) WHERE started > recorded;

-- Receipts that claim to amend or supersede others, and have no right to.
CREATE TABLE void_links (
  seq {ROWID} PRIMARY KEY
);
