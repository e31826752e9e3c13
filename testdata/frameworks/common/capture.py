"""Runs one framework's agent against the scripted model, and saves what it exports."""

import argparse
import gzip
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from string import Template
from subprocess import PIPE
from tempfile import TemporaryDirectory

from model import Model
from recorder import Recorder
from scenario import ANSWER, DATABASE, SHOP
from server import serve

COMMON = Path(__file__).resolve().parent


def environment(source: Path, venv: Path, work: Path, model: str, recorder: str) -> dict[str, str]:
    """Only PATH is inherited, so no key or exporter setting of the caller's reaches the agent."""
    env = {
        "PATH": os.pathsep.join([str(venv / "bin"), str(venv / "node_modules/.bin"), os.environ["PATH"]]),
        "HOME": str(work),
        "DO_NOT_TRACK": "1",
        "HTTP_PROXY": recorder,
        "HTTPS_PROXY": recorder,
        "NO_PROXY": "127.0.0.1",
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_EXPORTER_OTLP_ENDPOINT": recorder,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OPENAI_API_KEY": "scripted",
        "OPENAI_BASE_URL": f"{model}/v1",
    }
    settings = source / "settings.env"
    lines = settings.read_text().splitlines() if settings.exists() else []
    for line in lines:
        if line and not line.startswith("#"):
            name, _, value = line.partition("=")
            env[name] = Template(value).substitute(MODEL_URL=model, RECORDER_URL=recorder)
    return env


def check_private(out: Path, venv: Path) -> None:
    private = [f"{Path.home()}/", str(COMMON.parent), str(venv), socket.gethostname()]
    for file in out.iterdir():
        body = file.read_bytes()
        if file.suffix == ".gz":
            body = gzip.decompress(body)
        for text in private:
            # A shorter host name would turn up by chance.
            if len(text) > 5 and text.encode() in body:
                sys.exit(f"{file} holds {text}: turn off the setting that records it")


def capture(source: Path, venv: Path, out: Path, work: Path) -> None:
    for file in [*COMMON.glob("*.py"), *source.glob("*.py")]:
        shutil.copy(file, work)
    with closing(sqlite3.connect(work / DATABASE)) as shop:
        shop.executescript(SHOP)

    model = Model()
    recorder = Recorder(out)
    with serve(model.respond) as model_url, serve(recorder.respond) as recorder_url:
        env = environment(source, venv, work, model_url, recorder_url)
        command = [str(venv / "bin/python"), "agent.py"]
        agent = subprocess.run(command, cwd=work, env=env, input="", stdout=PIPE, text=True, timeout=600, check=False)

    if agent.returncode != 0 or ANSWER not in agent.stdout:
        sys.exit(f"{agent.stdout}\n{source.name} did not answer")
    if recorder.refused:
        sys.exit(f"{source.name} tried to reach {sorted(set(recorder.refused))}: add its switch to settings.env")
    if not recorder.counts["traces"]:
        sys.exit(f"{source.name} exported no span")
    with closing(sqlite3.connect(work / DATABASE)) as shop:
        if shop.execute("SELECT status FROM orders").fetchone() == ("paid",):
            sys.exit(f"{source.name} answered without running the refund")
    check_private(out, venv)
    print(f"{len(model.turns)} model calls, requests: {dict(recorder.counts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder with agent.py")
    parser.add_argument("venv", type=Path, help="the Python environment to run it in")
    parser.add_argument("out", type=Path, help="the folder for the capture")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    for signal in ("traces", "logs", "metrics"):
        for stale in arguments.out.glob(f"{signal}-[0-9][0-9][0-9].*"):
            stale.unlink()
    with TemporaryDirectory(prefix="shop-") as work:
        capture(arguments.source, arguments.venv.resolve(), arguments.out, Path(work))


if __name__ == "__main__":
    main()
