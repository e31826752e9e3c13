"""Gemini CLI with its own telemetry, and the tools from an MCP server."""

import json
import subprocess
from pathlib import Path

from scenario import QUESTION, SYSTEM_PROMPT

SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "context": {"includeDirectoryTree": False},
    "tools": {"useRipgrep": False, "core": ["mcp_shop_*"]},
    "mcpServers": {"shop": {"command": "python", "args": ["tools.py"], "trust": True}},
}

folder = Path(".gemini")  # the working folder is also HOME
folder.mkdir()
(folder / "settings.json").write_text(json.dumps(SETTINGS))
(folder / "system.md").write_text(SYSTEM_PROMPT)
subprocess.run(["gemini", "--model", "gemini-2.5-flash", "--prompt", QUESTION], check=True)
