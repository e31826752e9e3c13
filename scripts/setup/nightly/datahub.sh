# shellcheck shell=bash
# Installs DataHub's own Python package, which judges what we write and the stand-in.
export DATAHUB_TELEMETRY_ENABLED=false
venv datahub internal/testkit/datahubtest/testdata/requirements.txt
export COUNTERFOIL_TEST_DATAHUB_PYTHON=$CACHE/datahub/bin/python
