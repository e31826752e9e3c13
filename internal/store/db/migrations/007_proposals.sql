-- The plans that were made for a proposed schema change, each with the verdict
-- that first named it.
CREATE TABLE proposal_plans (
  proposal {BYTES} NOT NULL,
  plan     {BYTES} NOT NULL,
  verdict  TEXT NOT NULL,
  PRIMARY KEY (proposal, plan)
);

-- The tags that open reviews keep on assets. One comes off with its last review.
CREATE TABLE proposal_tags (
  asset    TEXT NOT NULL,
  tag      TEXT NOT NULL,
  proposal {BYTES} NOT NULL,
  PRIMARY KEY (asset, tag, proposal)
);
