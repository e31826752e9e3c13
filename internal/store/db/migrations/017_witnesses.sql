-- Set while the head is newer than its checkpoint, which a key service has yet to sign.
-- It authenticates the head until then.
ALTER TABLE log_head ADD COLUMN tag TEXT NOT NULL DEFAULT '';

-- What others have said of a checkpoint: its lines of cosignatures, and its RFC 3161
-- responses in base64, one a line.
CREATE TABLE evidence (
  size         BIGINT PRIMARY KEY,
  checkpoint   TEXT NOT NULL,
  cosignatures TEXT NOT NULL,
  timestamps   TEXT NOT NULL
);

-- How each witness and timestamp authority last answered. size is that of the last
-- checkpoint that it signed.
CREATE TABLE evidence_sources (
  url      TEXT PRIMARY KEY,
  size     BIGINT NOT NULL,
  failure  TEXT NOT NULL,
  conflict TEXT NOT NULL
);
