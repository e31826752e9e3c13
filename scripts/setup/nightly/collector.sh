# shellcheck shell=bash
# Builds a Collector from the exporter's manifest, with the official builder at
# the release that go.mod names.
collector_release=$(go list -m -f '{{.Version}}' go.opentelemetry.io/collector/exporter/exporterhelper)
collector_clone=$(go list -m -f '{{.Dir}}')
collector_dir=$CACHE/collector-$collector_release
[ -x "$collector_dir/builder" ] || GOBIN=$collector_dir go install "go.opentelemetry.io/collector/cmd/builder@$collector_release"

# Compiled here, with the flags of the tests, it shares their compiled packages.
(
  cd "$collector_clone" &&
    env "dist.output_path=$collector_dir/src" "$collector_dir/builder" --config integrations/dbomexporter/builder.yaml --skip-compilation &&
    go build -C "$collector_dir/src" -ldflags='-s -w' -o "$collector_dir/otelcol-dbom" .
) || return
export COUNTERFOIL_TEST_COLLECTOR=$collector_dir/otelcol-dbom
