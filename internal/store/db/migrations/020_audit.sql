-- How far the routine audit has come. tag is a code over body under the commitment key,
-- and sums, which belong to that body, are encrypted.
CREATE TABLE audit_progress (
  id   SMALLINT PRIMARY KEY,
  tag  TEXT NOT NULL,
  body TEXT NOT NULL,
  sums {BYTES}
);
DELETE FROM jobs WHERE kind = 'audit' AND name = 'last';

-- The record of pruning at position record names receipts in a block of positions.
CREATE TABLE audit_prunings (
  block  BIGINT NOT NULL,
  record BIGINT NOT NULL,
  PRIMARY KEY (block, record)
) {CLUSTERED};
