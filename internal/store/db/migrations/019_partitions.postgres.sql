-- Receipts and their index are partitioned by position. The tables that a ledger has
-- become its first partitions, and partition.go makes the later ones.
LOCK TABLE receipts, terms;

ALTER TABLE receipts RENAME TO receipts_first;
ALTER INDEX receipts_pkey RENAME TO receipts_first_pkey;
ALTER TABLE terms RENAME TO terms_first;
ALTER INDEX terms_pkey RENAME TO terms_first_pkey;

-- Comparing bytes is quicker than a locale's rules. An index that has rows would have to be rebuilt for it.
DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM terms_first) THEN
    ALTER TABLE terms_first ALTER COLUMN term TYPE TEXT COLLATE "C";
  END IF;
END $$;

CREATE TABLE receipts (LIKE receipts_first, PRIMARY KEY (seq)) PARTITION BY RANGE (seq);
CREATE TABLE terms (LIKE terms_first, PRIMARY KEY (kind, term, seq)) PARTITION BY RANGE (seq);

DO $$
DECLARE
  attach CONSTANT TEXT := 'ALTER TABLE %1$s ATTACH PARTITION %1$s_first FOR VALUES FROM (MINVALUE) TO (%2$s)';
  bound BIGINT := greatest(0, (SELECT max(size) FROM log_head), (SELECT max(seq) + 1 FROM receipts_first));
BEGIN
  BEGIN
    EXECUTE format(attach, 'terms', bound);
  EXCEPTION WHEN check_violation THEN
    -- A ledger with stray rows must still open, so that doctor can report them.
    bound := (SELECT max(seq) + 1 FROM terms_first);
    EXECUTE format(attach, 'terms', bound);
  END;
  EXECUTE format(attach, 'receipts', bound);
END $$;

-- An index covers only one partition. This table keeps ids unique across them all, and
-- finds a receipt's partition in one step. The first partition's own indexes serve for it.
CREATE TABLE later_receipt_keys (
  seq      BIGINT NOT NULL,
  id       BYTEA PRIMARY KEY,
  trace_id BYTEA
);
CREATE INDEX later_receipt_keys_trace ON later_receipt_keys (trace_id);

CREATE VIEW receipt_keys AS
  SELECT seq, id, trace_id FROM receipts_first UNION ALL SELECT seq, id, trace_id FROM later_receipt_keys;

CREATE FUNCTION add_receipt_keys() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM added a WHERE (SELECT f.seq FROM receipts_first f WHERE f.id = a.id) <> a.seq) THEN
    RAISE unique_violation USING MESSAGE = 'the ledger already has a receipt with this id';
  END IF;
  INSERT INTO later_receipt_keys (seq, id, trace_id) SELECT seq, id, trace_id FROM added;
  RETURN NULL;
END $$;
CREATE TRIGGER add_keys AFTER INSERT ON receipts REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION add_receipt_keys();

CREATE FUNCTION remove_receipt_keys() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM later_receipt_keys WHERE id IN (SELECT id FROM removed);
  RETURN NULL;
END $$;
CREATE TRIGGER remove_keys AFTER DELETE ON receipts REFERENCING OLD TABLE AS removed
  FOR EACH STATEMENT EXECUTE FUNCTION remove_receipt_keys();

-- Bodies and facts are compact already, so PostgreSQL need not try to compress them.
ALTER TABLE receipts_first SET (toast_tuple_target = 8160);
-- The rows of these two come and go, and would by default be left until a fifth of them were dead.
ALTER TABLE facts SET (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE queue SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Autovacuum gathers no statistics for a partitioned table. This reads a sample of a fixed size.
ANALYZE receipts (seq, id, trace_id), terms;
