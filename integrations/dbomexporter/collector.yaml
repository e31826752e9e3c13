# Run with: otelcol-dbom --config collector.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:4317
      http:
        endpoint: localhost:4318

exporters:
  dbom:
    # All settings are optional; docs/guides/collector.md lists them.
    home: ${env:COUNTERFOIL_HOME:-}
    # database: ${env:COUNTERFOIL_DATABASE}

service:
  pipelines:
    # Keep this pipeline free of processors. Sampling loses receipts, and the
    # batch processor acknowledges spans before they are durable. Give your
    # tracing backend a second pipeline on the same receiver.
    traces/receipts:
      receivers: [otlp]
      exporters: [dbom]
    # Some instrumentations send a model's messages as log events.
    logs/receipts:
      receivers: [otlp]
      exporters: [dbom]
