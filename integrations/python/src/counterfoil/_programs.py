"""Finding and running the two programs."""

import importlib.metadata
import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from ._errors import InvalidRequest, Unavailable
from ._results import Check, Verification, parse

File = str | os.PathLike[str]


def find(program: str) -> str:
    """Return the program that came in the wheel, even if its environment is not active, or else the one on PATH."""
    try:
        installed = importlib.metadata.files("counterfoil") or []
    except importlib.metadata.PackageNotFoundError:
        installed = []
    for file in installed:
        path = Path(str(file.locate()))
        if path.name in (program, f"{program}.exe") and path.is_file():
            return os.path.normpath(path)
    found = shutil.which(program)
    if found is None:
        raise Unavailable(
            f"{program} is not on PATH; install a release's wheel, or run go install ./cmd/... in a clone"
        )
    return found


def verify(
    *inputs: File | bytes,
    trust: File | None = None,
    complete: bool = False,
    since: File | None = None,
    openings: Iterable[File] = (),
) -> Verification:
    """Verify receipts and bundles offline, from files, folders or bytes. The result is true if all are valid.

    `trust` is the trust policy's file, by default the home's. An input that cannot be read raises `InvalidRequest`.
    """
    given = [each for each in inputs if isinstance(each, bytes)]
    if not inputs or len(given) > 1:
        raise InvalidRequest("give at least one input, and no more than one as bytes")
    command = (
        [find("counterfoil"), "verify"] if trust is None else [find("counterfoil-verify"), f"--trust={_path(trust)}"]
    )
    command += ["--json", *(f"--opening={_path(opening)}" for opening in openings)]
    if complete:
        command.append("--complete")
    if since is not None:
        command.append(f"--since={_path(since)}")
    command += ["-" if isinstance(each, bytes) else _path(each) for each in inputs]
    done = subprocess.run(command, input=b"".join(given), capture_output=True, check=False)
    if done.returncode not in (0, 1):
        raise InvalidRequest(done.stderr.decode(errors="replace").strip() or f"{command[0]} ended with no result")
    return Verification(
        done.returncode == 0, tuple(parse(Check, json.loads(line)) for line in done.stdout.splitlines())
    )


def _path(file: File) -> str:
    """Return a path that cannot be taken for a flag."""
    return os.path.abspath(os.path.expanduser(file))
