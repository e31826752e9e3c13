# shellcheck shell=bash
# Installs DataHub's MCP server, which the proxy is tested in front of.
venv mcp-server-datahub internal/guard/proxy/testdata/requirements.txt
export COUNTERFOIL_TEST_MCP_SERVER=$CACHE/mcp-server-datahub/bin/mcp-server-datahub
