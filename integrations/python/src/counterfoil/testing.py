"""A private Counterfoil server for tests. With pytest, use the fixture `counterfoil_server`."""

import json
import os
import sqlite3
import subprocess
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from . import _state
from ._client import Client, _polls
from ._errors import InvalidRequest, Unavailable
from ._programs import File, find
from ._results import Receipt, Result

_TIMEOUT = 60


class Server:
    """Runs `counterfoil serve` on free ports of loopback, with its keys and ledger in `folder`.

    `settings` is what config.yaml would hold. The caller's own home and COUNTERFOIL_* variables have no effect.
    """

    def __init__(self, folder: File, settings: Mapping[str, Any] | None = None) -> None:
        self.home = Path(folder).absolute() / "home"
        self.log = self.home.with_name("serve.log")
        self._output = self.home.with_name("serve.out")
        self._approver_keys: dict[str, Path] = {}
        self._addresses = {"listen": "127.0.0.1:0", "otlp-http": "127.0.0.1:0"}
        self._process: subprocess.Popen[bytes] | None = None
        self._env = {
            name: value for name, value in os.environ.items() if not name.startswith(("COUNTERFOIL_", "DATAHUB_"))
        }
        self._env |= {"COUNTERFOIL_HOME": str(self.home), "COUNTERFOIL_DATAHUB": "none"}
        self._program = find("counterfoil")
        self.run("init")
        (self.home / "config.yaml").write_text(json.dumps(settings or {}, default=os.fspath), encoding="utf-8")
        scopes = [f"--scope={scope}" for scope in ("traces", "gate", "read", "changes")]
        self.token = self.run("token", "create", "test", *scopes).strip()
        self.start()
        self.client = Client(self.url, self.token)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        self.client.close()
        self.stop()

    @property
    def url(self) -> str:
        return f"http://{self._addresses['listen']}"

    @property
    def endpoint(self) -> str:
        """The address for OTLP over HTTP."""
        return f"http://{self._addresses['otlp-http']}"

    @property
    def console(self) -> str:
        """The link that signs in to the console."""
        return next(word for word in self._output.read_text(encoding="utf-8").split() if "/sign-in" in word)

    @property
    def env(self) -> dict[str, str]:
        """The variables that point an agent in another process at this server."""
        return {
            "COUNTERFOIL_URL": self.url,
            "COUNTERFOIL_OTLP_ENDPOINT": self.endpoint,
            "COUNTERFOIL_TOKEN": self.token,
        }

    def start(self) -> None:
        """Start the server. After `stop`, it has the same addresses and ledger as before."""
        command = [self._program, "serve", "--otlp-grpc=off", "--log-format=json", "--log-level=info"]
        command += ["--quiet-period=100ms", *(f"--{name}={address}" for name, address in self._addresses.items())]
        with self._output.open("wb") as output, self.log.open("wb") as log:
            self._process = subprocess.Popen(
                command, env=self._env, stdin=subprocess.DEVNULL, stdout=output, stderr=log
            )
        for _ in _polls(_TIMEOUT):
            lines = self.log.read_text(encoding="utf-8").splitlines()
            events = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]
            if any(event["msg"] == "ready" for event in events):
                self._addresses = {each["listener"]: each["address"] for each in events if each["msg"] == "listening"}
                return
            if self._process.poll() is not None:
                break
        self.stop()
        raise Unavailable(f"counterfoil serve did not start:\n{self.log.read_text(encoding='utf-8')}")

    def stop(self) -> None:
        """End the server at once, as a crash would. It has lost nothing that it acknowledged."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def run(self, *arguments: File) -> str:
        """Run a command of `counterfoil` in this server's home, and return its output. The status 1 is no error."""
        done = self._run(*arguments)
        if done.returncode not in (0, 1):
            raise InvalidRequest(done.stderr.strip())
        return done.stdout

    def _run(self, *arguments: File) -> "subprocess.CompletedProcess[str]":
        command = [self._program, *arguments]
        return subprocess.run(command, env=self._env, input="", capture_output=True, encoding="utf-8", check=False)

    def receipts(self, timeout: float = 30) -> list[Receipt]:
        """Wait until all that has been recorded is sealed, and return the receipt of each run, the oldest first."""
        if _state.exporter:
            _state.exporter.deliver(timeout)
        with closing(sqlite3.connect((self.home / "ledger.db").as_uri() + "?mode=ro", uri=True, timeout=timeout)) as db:
            if all(db.execute("SELECT 1 FROM queue LIMIT 1").fetchall() for _ in _polls(timeout)):
                raise Unavailable(
                    "some spans are still not sealed; has every decision, and every span above one, ended?"
                )
        runs = [each.raw for each in self.client._list(Result, "/v1/receipts", {"kind": "run"})]
        receipts = [self.client.receipt(run["id"]) for run in runs if not run.get("amended_by")]
        return sorted(receipts, key=lambda receipt: _sortable(receipt.raw["started"]))

    def approve(self, plan: str, by: str = "approver") -> None:
        """Approve a held call, as a person of that name."""
        self._decide("approve", plan, by, "--allow-effects")

    def reject(self, plan: str, by: str = "approver") -> None:
        """Reject a held call, as a person of that name."""
        self._decide("reject", plan, by)

    def _decide(self, decision: str, plan: str, by: str, *flags: str) -> None:
        if by not in self._approver_keys:
            self._approver_keys[by] = self.home.with_name(f"approver-{len(self._approver_keys)}.pem")
            self.run("key", "add", "--generate", self._approver_keys[by], f"--name={by}", "--role=approver")
            # A running server takes up to a second to see a new key.
            self.stop()
            self.start()
        opening = self.home.with_name(f"{decision}-{plan[-16:]}-{self._approver_keys[by].stem}.json")
        done = self._run(
            decision, plan, "--key", self._approver_keys[by], "--reason=A test", "--opening", opening, *flags
        )
        if done.returncode != 0:
            raise InvalidRequest(done.stderr.strip())


def _sortable(time: str) -> tuple[str, str]:
    seconds, _, fraction = time.removesuffix("Z").partition(".")
    return seconds, fraction
