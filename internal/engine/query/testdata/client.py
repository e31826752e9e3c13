"""Make the calls on standard input with the official MCP client, and print the results.

Usage: client.py MODE URL TOKEN, or client.py MODE COMMAND ARG...
The client checks each result against its tool's output schema.
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def call_all(client: Client) -> None:
    """Print the tools, and then a line for each call."""
    async with client:
        print((await client.list_tools()).model_dump_json(by_alias=True))
        for call in json.load(sys.stdin):
            print((await client.call_tool(call["name"], call["arguments"])).model_dump_json(by_alias=True))


async def main(mode: str, server: str, *rest: str) -> None:
    """Connect by the transport that the arguments name."""
    if not server.startswith("http://"):
        await call_all(Client(StdioServerParameters(command=server, args=list(rest)), mode=mode))
        return
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, timeout=120, trust_env=False) as http:
        await call_all(Client(streamable_http_client(server, http_client=http), mode=mode))


asyncio.run(main(*sys.argv[1:]))
