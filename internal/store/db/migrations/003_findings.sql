-- What the campaigns' receipts say, in the form that is looked up. seq is that
-- of the set of changes, and horizon the latest start of a run that it can affect.
CREATE TABLE campaigns (
  seq         {ROWID} PRIMARY KEY,
  id          {BYTES} NOT NULL UNIQUE,
  asset       TEXT NOT NULL,
  horizon     BIGINT NOT NULL,
  quarantined BIGINT NOT NULL,
  revision    BIGINT NOT NULL,
  body        {BYTES} NOT NULL
);
CREATE INDEX campaigns_asset ON campaigns (asset, seq);
CREATE INDEX campaigns_horizon ON campaigns (horizon);
CREATE INDEX campaigns_open ON campaigns (seq, quarantined) WHERE quarantined > 0;

-- A campaign's latest finding about the receipt at position run.
CREATE TABLE findings (
  campaign BIGINT NOT NULL,
  run      BIGINT NOT NULL,
  part     BIGINT NOT NULL,
  state    TEXT NOT NULL,
  body     {BYTES} NOT NULL,
  PRIMARY KEY (campaign, run)
);
CREATE INDEX findings_run ON findings (run);
CREATE INDEX findings_part ON findings (campaign, part, run);
CREATE INDEX findings_worst ON findings (campaign, state, run);
CREATE INDEX findings_state ON findings (state, run);

-- Kept apart from campaigns, because an end can arrive before its start.
CREATE TABLE cause_ends (
  cause {BYTES} NOT NULL,
  at    BIGINT NOT NULL,
  PRIMARY KEY (cause, at)
) {CLUSTERED};
