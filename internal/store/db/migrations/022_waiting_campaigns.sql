-- The terms of campaigns that could not be sealed, by which runs are judged until they are.
-- due is when a worker tries again, and cause the last error.
CREATE TABLE waiting_campaigns (
  id    TEXT PRIMARY KEY,
  due   BIGINT NOT NULL,
  cause TEXT NOT NULL,
  body  {BYTES} NOT NULL
);
