# datahub-actions actions -c kafka.yaml
name: counterfoil # Also the consumer group, so keep it.
source:
  type: kafka
  config:
    connection:
      bootstrap: ${KAFKA_BOOTSTRAP_SERVER:-localhost:9092}
      schema_registry_url: ${SCHEMA_REGISTRY_URL:-http://localhost:8080/schema-registry/api}
      consumer_config:
        # With the default, a partition that has no offset yet skips whatever
        # came while the Action was down or waiting.
        auto.offset.reset: earliest
        # The Action waits for Counterfoil, and the default leaves the group after 10 s.
        max.poll.interval.ms: "3600000"
    topic_routes:
      mcl: ${METADATA_CHANGE_LOG_VERSIONED_TOPIC_NAME:-MetadataChangeLog_Versioned_v1}
      mcl_timeseries: ${METADATA_CHANGE_LOG_TIMESERIES_TOPIC_NAME:-MetadataChangeLog_Timeseries_v1}
action:
  type: counterfoil
  config:
    url: ${COUNTERFOIL_URL:-http://localhost:8470}
    token: ${COUNTERFOIL_TOKEN:-}
options:
  # The default acknowledges an event that failed.
  failure_mode: THROW
