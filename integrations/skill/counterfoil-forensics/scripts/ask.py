#!/usr/bin/env python3
"""Call one of Counterfoil's read-only MCP tools, and print each page as a line of JSON.

Exit status: 0 it answered, 2 it could not.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from typing import Any


class RefusedError(Exception):
    """The server gave no answer."""


def request(server: subprocess.Popen[bytes], method: str, params: dict[str, Any], number: int | None) -> Any:
    """Send a request and return its result. With no number it is a notification."""
    assert server.stdin and server.stdout
    message: dict[str, Any] = {"jsonrpc": "2.0", "method": method, "params": params}
    if number is not None:
        message["id"] = number
    server.stdin.write(json.dumps(message).encode() + b"\n")
    server.stdin.flush()
    if number is None:
        return None
    for line in server.stdout:
        reply = json.loads(line)
        if reply.get("id") == number:
            if "error" in reply:
                raise RefusedError(reply["error"]["message"])
            return reply["result"]
    raise RefusedError("counterfoil mcp ended without an answer")


def ask(server: subprocess.Popen[bytes], tool: str, arguments: dict[str, Any], pages: int) -> None:
    """Print up to so many pages of a tool's answer."""
    client = {"name": "counterfoil-forensics", "version": "1"}
    request(server, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}, 0)
    request(server, "notifications/initialized", {}, None)
    for page in range(1, pages + 1):
        result = request(server, "tools/call", {"name": tool, "arguments": arguments}, page)
        if result.get("isError"):
            raise RefusedError(result["content"][0]["text"])
        answer = result["structuredContent"]
        print(json.dumps(answer))
        if not answer.get("truncated"):
            return
        arguments["cursor"] = answer["next"]
    print(f"There may be more: add cursor={arguments['cursor']}", file=sys.stderr)


def argument(text: str) -> tuple[str, str | int]:
    """Read NAME=VALUE."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("give each argument as NAME=VALUE")
    return name, int(value) if name == "limit" else value


def main() -> int:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", help="such as search_decisions")
    parser.add_argument("arguments", nargs="*", type=argument, metavar="NAME=VALUE")
    parser.add_argument("--pages", type=int, default=5, help="the most pages to read (default 5)")
    options = parser.parse_args()
    try:
        with subprocess.Popen(["counterfoil", "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            ask(server, options.tool, dict(options.arguments), max(options.pages, 1))
    except FileNotFoundError:
        print("ask.py: there is no counterfoil command on the PATH", file=sys.stderr)
    except (RefusedError, OSError) as error:
        print(f"ask.py: {error}", file=sys.stderr)
    else:
        return 0
    return 2


if __name__ == "__main__":
    sys.exit(main())
