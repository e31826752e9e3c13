-- The console's sessions. Only a hash of each one's secret is stored.
CREATE TABLE sign_ins (
  hash    {BYTES} PRIMARY KEY,
  name    TEXT NOT NULL,
  role    TEXT NOT NULL,
  expires BIGINT NOT NULL
);
