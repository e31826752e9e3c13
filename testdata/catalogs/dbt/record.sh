#!/usr/bin/env bash
# Records the artifacts in this folder with real dbt. Run it from the repository's root.
# It makes the database shop on the tests' PostgreSQL, and drops it afterwards.
set -euo pipefail
source scripts/lib.sh
source scripts/setup/postgres.sh
source scripts/setup/nightly/dbt.sh

out=$PWD/testdata/catalogs/dbt
server=$COUNTERFOIL_TEST_DATABASE_URL
port=${server##*:}
export PGHOST=127.0.0.1 PGPORT=${port%%/*} PGUSER=postgres PGDATABASE=shop PYTHONWARNINGS=ignore

# keep FROM TO copies an artifact without dbt's own macros and docs, which are most of a manifest.
keep() {
  jq -c 'if has("macros") then .macros = {} | .docs = {} else . end' "$1" | sed "s|$work|/project|g" >"$2"
}

record() {
  local version=$1
  PATH=$2:$PATH
  work=$(mktemp -d)
  cp -r "$out/project/." "$work"
  mkdir -p "$out/$version"
  cd "$work"
  psql -q "$server" -c 'CREATE DATABASE shop'
  psql -q -f raw.sql
  dbt -q build
  keep target/run_results.json "$out/$version/run_results.json"
  dbt -q docs generate
  keep target/manifest.json "$out/$version/manifest.json"
  keep target/catalog.json "$out/$version/catalog.json"
  if [[ -x $2/dbt-ol ]]; then
    export OPENLINEAGE_CONFIG=$work/openlineage.yml
    echo "transport: {type: file, log_file_path: $work/events.jsonl, append: true}" >"$OPENLINEAGE_CONFIG"
    dbt-ol build >/dev/null
  fi
  # The orders are three days old, and a price goes missing: both commands must fail.
  if dbt -q source freshness; then exit 1; fi
  keep target/sources.json "$out/$version/sources.json"
  psql -q -c "UPDATE raw.prices SET price = NULL WHERE sku = 'a'"
  dbt -q run
  if [[ -x $2/dbt-ol ]]; then
    if dbt-ol test >/dev/null; then exit 1; fi
    keep events.jsonl "$out/openlineage.jsonl"
  elif dbt -q test; then
    exit 1
  fi
  keep target/run_results.json "$out/$version/run_results-failed.json"
  psql -q "$server" -c 'DROP DATABASE shop'
  rm -rf "$work"
}

(record 1.12 "$COUNTERFOIL_TEST_DBT_BIN")
(record 1.11 "$COUNTERFOIL_TEST_PREVIOUS_DBT_BIN")
