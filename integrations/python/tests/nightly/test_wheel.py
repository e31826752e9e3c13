"""The wheel that the release tool builds, in a new environment outside the checkout and with no Go."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from counterfoil import _programs

PACKAGE = Path(__file__).parents[2]


def install(venv, *packages):
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *packages], check=True)


def test_the_wheel_runs_the_quickstart(tmp_path, manual, request):
    venv = tmp_path / "venv"
    pins = PACKAGE / "tests/requirements.txt"
    install(venv, os.environ["COUNTERFOIL_TEST_WHEEL"], "openai", "pytest", "--constraint", pins)
    blocks = manual("docs/guides/python.md")
    (tmp_path / "agent.py").write_text(blocks["Quickstart"])
    (tmp_path / "test_agent.py").write_text(
        blocks["Quickstart"].partition("\nprint(")[0] + blocks["Testing your agent"]
    )
    # The model becomes this process's proxy, so it starts only after pip has run.
    env = {**request.getfixturevalue("model").env, "HOME": str(tmp_path), "PATH": str(tmp_path / "nothing")}

    def run(*command, **more):
        done = subprocess.run(command, cwd=tmp_path, env=env | more, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "1 passed" in run(venv / "bin/pytest", "test_agent.py")
    quickstart = """
import os, subprocess, sys, counterfoil
from counterfoil.testing import Server

with Server(".") as server:
    subprocess.run([sys.executable, "agent.py"], env=os.environ | {"COUNTERFOIL_OTLP_ENDPOINT": server.endpoint}, check=True)
    (receipt,) = server.receipts()
    server.run("export", "--out", "bundle.jsonl")
assert counterfoil.verify("bundle.jsonl", trust="home/trust.json")
print(receipt.id)
"""
    receipt = run(venv / "bin/python", "-c", quickstart).split()[-1]
    shown = run("counterfoil", "--home", "home", "show", receipt, PATH=str(venv / "bin"))
    assert "gaps: none" in shown and "model gpt-4o" in shown and "shop.prices" in shown


def test_from_a_clone_the_programs_are_those_on_path(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "clone")  # Building writes into the folder.
    install(tmp_path / "venv", tmp_path / "clone", "--constraint", PACKAGE / "tests/requirements.txt")
    code = "import counterfoil._programs as p, pathlib; print(p.find('counterfoil'), pathlib.Path(p.__file__).with_name('py.typed').exists())"
    found = subprocess.check_output([tmp_path / "venv/bin/python", "-I", "-c", code], cwd=tmp_path, text=True)
    assert found.split() == [_programs.find("counterfoil"), "True"]
