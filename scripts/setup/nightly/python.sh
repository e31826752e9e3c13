# shellcheck shell=bash
# The four agent frameworks that integrations/python has adapters for.
venv agents integrations/python/tests/nightly/requirements.txt
export COUNTERFOIL_TEST_AGENTS_PYTHON=$CACHE/agents/bin/python
