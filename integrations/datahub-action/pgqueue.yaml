# datahub-actions actions -c pgqueue.yaml
name: counterfoil # Also the consumer group, so keep it.
source:
  type: pg_queue
  config:
    queue:
      host_port: ${PGQUEUE_HOST_PORT:-localhost:5432}
      database: ${PGQUEUE_DATABASE:-datahub}
      username: ${PGQUEUE_USERNAME:-datahub}
      password: ${PGQUEUE_PASSWORD}
    schema_registry_url: ${SCHEMA_REGISTRY_URL:-http://localhost:8080/schema-registry/api}
    # How long an event that was taken and not acknowledged waits for another try.
    visibility_timeout_seconds: ${PGQUEUE_VISIBILITY_TIMEOUT_SECONDS:-60}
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
