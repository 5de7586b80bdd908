"""The LangChain adapter's upload, against the same adapter running its commands on the host."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from typing import Any

import openshell
from langchain_nvidia_openshell import OpenShellSandbox

from bench.measuring import MIB, Bench, Figure, timed

SIZE = 8 * MIB


class Host:
    """Stands where the adapter expects a sandbox, with the Python that a local sandbox has."""

    id = "host"

    def exec(
        self, command: Sequence[str], *, stdin: bytes | None = None, **_: Any
    ) -> openshell.ExecResult:
        done = subprocess.run(command, input=stdin, capture_output=True, env={"PATH": "/usr/bin"})
        return openshell.ExecResult(done.returncode, done.stdout.decode(), done.stderr.decode())


def upload(backend: OpenShellSandbox, path: str, content: bytes) -> None:
    [response] = backend.upload_files([(path, content)])
    if response.error:
        raise RuntimeError(f"{path}: {response.error}")


def measure(bench: Bench) -> list[Figure]:
    content = os.urandom(SIZE)

    with bench.sandbox() as sandbox, tempfile.TemporaryDirectory() as folder:
        inside, outside = OpenShellSandbox(sandbox=sandbox), OpenShellSandbox(sandbox=Host())
        ours, host = bench.medians(
            6,
            timed(lambda: upload(inside, "/sandbox/upload", content)),
            timed(lambda: upload(outside, f"{folder}/upload", content)),
        )
    return [Figure("Adapter upload", "MiB/s", SIZE / MIB / ours, "no sandbox", SIZE / MIB / host)]
