"""The scenario's tools as an MCP server."""

from mcp.server.mcpserver import MCPServer

import tracing
from scenario import TOOLS

tracing.start()

server = MCPServer("shop")
for tool in TOOLS:
    server.add_tool(tool)
server.run()
