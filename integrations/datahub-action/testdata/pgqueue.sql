-- The columns and keys that DataHub's pgQueue client uses. A real server makes its own tables.
CREATE SCHEMA IF NOT EXISTS queue;
SET search_path = queue;
CREATE TABLE IF NOT EXISTS metadata_queue_content_type (id serial, mime text UNIQUE);
CREATE TABLE IF NOT EXISTS metadata_queue_topic (
  id serial, topic_name text UNIQUE, partition_count int, default_content_type_id int,
  retention_max_age_seconds int, max_rows_per_topic int, max_total_payload_bytes int, aggressive_retention bool
);
CREATE TABLE IF NOT EXISTS metadata_queue_message (
  id serial, topic_id int, partition_id int, enqueue_seq int, enqueued_at timestamptz DEFAULT now(),
  routing_key text, priority int, headers jsonb, content_type_id int, payload bytea, payload_compression int
);
CREATE TABLE IF NOT EXISTS metadata_queue_message_group_lease (
  id serial, message_id int, message_enqueued_at timestamptz, consumer_group text, lock_owner text, locked_until timestamptz,
  UNIQUE (message_id, message_enqueued_at, consumer_group)
);
CREATE TABLE IF NOT EXISTS metadata_queue_consumer_offset (
  consumer_group text, topic_id int, partition_id int, offset_value int DEFAULT 0, epoch int DEFAULT 0,
  UNIQUE (consumer_group, topic_id, partition_id)
);
CREATE TABLE IF NOT EXISTS metadata_queue_consumer_registration (
  consumer_group text, topic_id int, last_heartbeat_at timestamptz DEFAULT now(),
  UNIQUE (consumer_group, topic_id)
);
