# shellcheck shell=bash
# pytest and the model clients, for the tests of integrations/python.
venv python integrations/python/tests/requirements.txt
export COUNTERFOIL_TEST_PYTHON=$CACHE/python/bin/python
