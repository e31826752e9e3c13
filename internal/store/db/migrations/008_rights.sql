-- One row for each version of an event that was planned. round counts its undos.
CREATE TABLE rights_events (
  event_id TEXT NOT NULL,
  version  BIGINT NOT NULL,
  digest   TEXT NOT NULL,
  plan     TEXT NOT NULL,
  applied  BIGINT NOT NULL,
  round    BIGINT NOT NULL,
  PRIMARY KEY (event_id, version)
);

-- An event holds a target from before an action starts until it is undone.
CREATE TABLE rights_holds (
  asset  TEXT NOT NULL,
  target TEXT NOT NULL,
  event  TEXT NOT NULL,
  action TEXT NOT NULL,
  done   BIGINT NOT NULL,
  PRIMARY KEY (asset, target, event, action)
);

-- What a connector needs to restore a target once nothing holds it.
CREATE TABLE rights_saved (
  asset  TEXT NOT NULL,
  target TEXT NOT NULL,
  body   {BYTES} NOT NULL,
  PRIMARY KEY (asset, target)
);
