import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from scripted import Shopkeeper
from server import serve

ROOT = Path(__file__).parents[3]


@pytest.fixture
def model(monkeypatch):
    """A scripted model, at which the clients of this process point."""
    scripted = Shopkeeper()
    with serve(scripted.respond) as url:
        scripted.env = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "scripted",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GOOGLE_API_KEY": "scripted",
            "HTTP_PROXY": url,
            "HTTPS_PROXY": url,
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted
    assert not scripted.strays


@pytest.fixture
def agent_env(counterfoil_server, model, tmp_path):
    """The whole environment of an agent's process, with every framework's reports and update checks off."""
    return {
        **counterfoil_server.env,
        **model.env,
        "HOME": str(tmp_path),
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT / "integrations/python/src"),
        "DO_NOT_TRACK": "1",
        "LANGSMITH_TRACING": "false",
        "NO_GCE_CHECK": "true",
        "PYDANTIC_AI_NO_BANNER": "1",
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    }


@pytest.fixture
def python(agent_env, tmp_path):
    """Runs a program in a process of its own."""

    def run(source, *arguments, **env):
        (tmp_path / "program.py").write_text(source)
        command = [sys.executable, *(arguments or ["program.py"])]
        env = {name: value for name, value in (agent_env | env).items() if value is not None}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def manual():
    """Gives the blocks of one language in a page of the manual, by the heading above them."""

    def blocks(page, language="python"):
        found = {}
        for section in re.split(r"(?m)^#{2,} ", (ROOT / page).read_text()):
            code = re.findall(rf"(?ms)^```{language}\n(.*?)^```", section)
            if code:
                found[section.partition("\n")[0]] = "\n".join(code)
        return found

    return blocks
