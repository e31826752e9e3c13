"""Runs one folder's agent against the scripted model, and saves the traces that it exports."""

import argparse
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from capture import COMMON, check_private, environment
from model import Json, Model, Turn
from recorder import Recorder
from scenario import DATABASE, SHOP
from server import serve


class ShortTurn(Turn):
    """The scenario's token counts double with each call, which suits only a few calls."""

    input_tokens, cached_input_tokens, output_tokens = 400, 0, 20


class ScriptedModel(Model):
    """In each run it asks for that run's tools, one a reply, and then answers."""

    def __init__(self, runs: list[list[tuple[str, Json]]]) -> None:
        super().__init__()
        self.replies = [reply for calls in runs for reply in [*calls, (None, None)]]

    def next_turn(self, body: bytes) -> Turn:
        number = len(self.turns)
        self.turns.append(ShortTurn(number, *self.replies[number]))
        return self.turns[-1]


def record(source: Path, venv: Path, out: Path, work: Path) -> None:
    for file in [*COMMON.glob("*.py"), Path(__file__).with_name("turns.py"), source / "agent.py"]:
        shutil.copy(file, work)
    with closing(sqlite3.connect(work / DATABASE)) as shop:
        shop.executescript(SHOP)
    received = work / "received"
    received.mkdir()

    model = ScriptedModel(json.loads((source / "replies.json").read_text()))
    recorder = Recorder(received)
    with serve(model.respond) as model_url, serve(recorder.respond) as recorder_url:
        env = environment(source, venv, work, model_url, recorder_url)
        subprocess.run([venv / "bin/python", "agent.py"], cwd=work, env=env, timeout=600, check=True)
    if recorder.refused:
        sys.exit(f"{source.name} tried to reach {sorted(set(recorder.refused))}: add its switch to settings.env")
    if len(model.turns) != len(model.replies) or not recorder.counts["traces"]:
        sys.exit(f"{source.name} took {len(model.turns)} of {len(model.replies)} replies, and sent {recorder.counts}")
    check_private(received, venv)

    out.mkdir(parents=True, exist_ok=True)
    for stale in out.glob("traces-*"):
        stale.unlink()
    for file in received.glob("traces-*"):
        shutil.copy(file, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder with agent.py and replies.json")
    parser.add_argument("venv", type=Path, help="the Python environment to run it in")
    parser.add_argument("out", type=Path, help="the folder for the traces")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="shop-") as work:
        record(arguments.source, arguments.venv.resolve(), arguments.out, Path(work))


if __name__ == "__main__":
    main()
