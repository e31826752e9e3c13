-- What it takes to tell that a campaign has no bearing on a run, without reading the campaign.
-- A scope counts only under the numbering that campaign_index has.
CREATE TABLE campaign_scopes (
  seq       {ROWID} PRIMARY KEY,
  numbering TEXT NOT NULL,
  body      {BYTES} NOT NULL
);

-- Its one row has a stamp that changes with any scope, and the tables that scopes refer to by number.
CREATE TABLE campaign_index (
  id        SMALLINT PRIMARY KEY,
  stamp     TEXT NOT NULL,
  numbering TEXT NOT NULL,
  tables    {BYTES} NOT NULL
);
