# shellcheck shell=bash
# Installs the two latest minor versions of dbt, the newer with openlineage-dbt.
venv dbt-1.11 testdata/catalogs/dbt/requirements-1.11.txt
UV_OVERRIDE=testdata/catalogs/dbt/overrides.txt venv dbt-1.12 testdata/catalogs/dbt/requirements-1.12.txt
export COUNTERFOIL_TEST_DBT_BIN=$CACHE/dbt-1.12/bin COUNTERFOIL_TEST_PREVIOUS_DBT_BIN=$CACHE/dbt-1.11/bin
export DO_NOT_TRACK=1 DBT_SEND_ANONYMOUS_USAGE_STATS=false DBT_VERSION_CHECK=false
