"""A file up and down again, through langchain-nacre and through NVIDIA's adapter."""

import os

from deepagents.backends.protocol import BackendProtocol
from langchain_nvidia_openshell import OpenShellSandbox

from bench.measuring import MIB, Bench, Figure, timed
from langchain_nacre import NacreSandbox

SIZE = 10 * MIB


def round_trip(backend: BackendProtocol, path: str, content: bytes) -> None:
    [upload] = backend.upload_files([(path, content)])
    [download] = backend.download_files([path])
    if upload.error or download.content != content:
        raise RuntimeError(f"{path}: {upload.error or download.error or 'it came back changed'}")


def measure(bench: Bench) -> list[Figure]:
    content = os.urandom(SIZE)

    with bench.sandbox() as sandbox, NacreSandbox(sandbox_id=sandbox.id) as backend:
        adapter = OpenShellSandbox(sandbox=sandbox)
        seconds = bench.medians(
            10,
            timed(lambda: round_trip(backend, "/sandbox/ours", content)),
            timed(lambda: round_trip(adapter, "/sandbox/theirs", content)),
        )

    ours, theirs = (2 * SIZE / MIB / each for each in seconds)
    name = "10 MiB up and down through `NacreSandbox`"
    return [Figure(name, "MiB/s", ours, "NVIDIA's adapter", theirs, at_least=10)]
