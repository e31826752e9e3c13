-- The application's display text for a run, encrypted. It goes by the run and not by
-- the receipt, so that an amendment keeps it.
CREATE TABLE labels (
  trace_id {BYTES} NOT NULL,
  span_id  {BYTES} NOT NULL,
  sealed   {BYTES} NOT NULL,
  PRIMARY KEY (trace_id, span_id)
);
