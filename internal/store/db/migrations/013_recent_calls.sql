-- The calls that count towards an actor's rate limit at the proxy.
CREATE TABLE recent_calls (
  actor TEXT NOT NULL,
  at    BIGINT NOT NULL
);
CREATE INDEX recent_calls_actor ON recent_calls (actor, at);
