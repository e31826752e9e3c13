# A Collector with the dbom exporter. From the root of the repository:
#   go run go.opentelemetry.io/collector/cmd/builder@v0.165.0 --config integrations/dbomexporter/builder.yaml
dist:
  name: otelcol-dbom
  description: An OpenTelemetry Collector that writes Counterfoil receipts
  output_path: ./dist

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

exporters:
  - gomod: github.com/counterfoil-dev/counterfoil v0.0.0
    import: github.com/counterfoil-dev/counterfoil/integrations/dbomexporter
    name: dbomexporter
    path: . # your clone, relative to where the builder runs

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
