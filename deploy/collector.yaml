# A stock Collector in front of counterfoil serve. Put sampling and batching on a second pipeline.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: 0.0.0.0:4317}
      http: {endpoint: 0.0.0.0:4318}

exporters:
  otlp_http/counterfoil:
    endpoint: http://localhost:14318
    # With no queue, a sender is acknowledged only once its spans are durable.
    sending_queue: {enabled: false}
    retry_on_failure: {initial_interval: 1s, max_interval: 2s, max_elapsed_time: 5s}

service:
  pipelines:
    traces/receipts:
      receivers: [otlp]
      exporters: [otlp_http/counterfoil]
