-- What a DataHub has been told of each receipt, for the summaries that it holds: an asset's
-- rolling Document, or the incident of an agent or a model. kind is that of the job which writes
-- the summary. detail is the columns that were used, or for an incident the campaign.
CREATE TABLE published_uses (
  server      TEXT NOT NULL,
  kind        TEXT NOT NULL,
  entity      TEXT NOT NULL,
  seq         BIGINT NOT NULL,
  agent       TEXT NOT NULL,
  detail      TEXT NOT NULL,
  decision    SMALLINT NOT NULL,
  quarantined SMALLINT NOT NULL,
  PRIMARY KEY (server, kind, entity, seq)
);
CREATE INDEX published_uses_seq ON published_uses (seq);
