# shellcheck shell=bash
# The official MCP client for Python, and the validators of OpenAPI and Agent Skills.
venv forensics internal/engine/query/testdata/requirements.txt
export COUNTERFOIL_TEST_FORENSICS_BIN=$CACHE/forensics/bin
