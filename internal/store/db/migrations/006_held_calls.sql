-- A tool call that waits for approval. id is a keyed digest of the call. sealed is
-- encrypted: the arguments until the call has ended, and then its reply too.
CREATE TABLE held_calls (
  id      {BYTES} PRIMARY KEY,
  plan    {BYTES} NOT NULL,
  server  {BYTES} NOT NULL,
  state   TEXT NOT NULL,
  expires BIGINT NOT NULL,
  sealed  {BYTES} NOT NULL
);
CREATE INDEX held_calls_plan ON held_calls (plan);
