-- journal holds the decisions and the run, and every change
-- to a plan or its steps raises revision.
CREATE TABLE plans (
  id       {BYTES} PRIMARY KEY,
  created  BIGINT NOT NULL,
  revision BIGINT NOT NULL,
  journal  {BYTES} NOT NULL
);
CREATE INDEX plans_created ON plans (created);

-- A body never changes, and SQLite would copy a large one with each step.
CREATE TABLE plan_bodies (
  id   {BYTES} PRIMARY KEY,
  body {BYTES} NOT NULL
);

CREATE TABLE plan_steps (
  plan    {BYTES} NOT NULL,
  step    BIGINT NOT NULL,
  status  TEXT NOT NULL,
  outcome TEXT NOT NULL,
  PRIMARY KEY (plan, step)
);
