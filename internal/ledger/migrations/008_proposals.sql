-- The plans that were made for a proposed schema change, each with the verdict
-- that first named it.
CREATE TABLE proposal_plans (
  proposal {BYTES} NOT NULL,
  plan     {BYTES} NOT NULL,
  verdict  TEXT NOT NULL,
  PRIMARY KEY (proposal, plan)
);
