-- The builds of tables that pipelines have reported. asset is a URN in lower case.
-- Here and in lineage_versions, seq grows in the order of commits.
CREATE TABLE rebuilds (
  asset   TEXT NOT NULL,
  at      BIGINT NOT NULL,
  started BIGINT NOT NULL,
  partial SMALLINT NOT NULL,
  seq     BIGINT NOT NULL,
  PRIMARY KEY (asset, at)
);
CREATE INDEX rebuilds_seq ON rebuilds (seq);

-- What each asset was seen to be built from, and when: names and digests, and no SQL.
CREATE TABLE lineage_versions (
  seq   BIGINT PRIMARY KEY,
  asset TEXT NOT NULL,
  body  {BYTES} NOT NULL
);
CREATE INDEX lineage_versions_asset ON lineage_versions (asset);

-- The edges of each version, to go downstream by.
CREATE TABLE lineage_edges (
  parent TEXT NOT NULL,
  seq    BIGINT NOT NULL,
  PRIMARY KEY (parent, seq)
);

-- What a source that is followed last said of each entity, for its next reading to be compared with.
CREATE TABLE catalog_entries (
  source TEXT NOT NULL,
  entity TEXT NOT NULL,
  at     BIGINT NOT NULL,
  body   {BYTES} NOT NULL,
  PRIMARY KEY (source, entity)
);

-- Recent OpenLineage events without their SQL and descriptions, since those of one run add up.
CREATE TABLE run_events (
  run      TEXT NOT NULL,
  digest   TEXT NOT NULL,
  recorded BIGINT NOT NULL,
  body     {BYTES} NOT NULL,
  PRIMARY KEY (run, digest)
);
CREATE INDEX run_events_recorded ON run_events (recorded);
