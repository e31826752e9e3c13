-- Every step updates its plan's row, and SQLite would copy a large body each time.
CREATE TABLE plan_bodies (
  id   {BYTES} PRIMARY KEY,
  body {BYTES} NOT NULL
);
INSERT INTO plan_bodies (id, body) SELECT id, body FROM plans;
ALTER TABLE plans DROP COLUMN body;
