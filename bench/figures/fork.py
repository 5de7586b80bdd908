"""Forking a running sandbox with 100 MiB of files, against `cp -a` of the same on the host."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import grpc

from bench.figures.files import connect_to_gateway
from bench.files_api import messages
from bench.measuring import CLI, MIB, WORKSPACE, Bench, Figure, run, timed

SIZE = 100 * MIB
FILES_IN_A_FOLDER = 100


def fork_sandbox(channel: grpc.Channel, name: str) -> str:
    types = messages("nacre/snapshots.proto")
    request, reply = types["nacre.v1.ForkSandboxRequest"], types["openshell.v1.SandboxResponse"]
    call = channel.unary_unary(
        "/nacre.v1.Snapshots/ForkSandbox", request.SerializeToString, reply.FromString
    )
    return str(call(request(sandbox=name)).sandbox.metadata.name)


def compare(bench: Bench, channel: grpc.Channel, count: int) -> Figure:
    with bench.sandbox() as source, tempfile.TemporaryDirectory() as folder:
        name, tree, copy = source.sandbox.name, Path(folder, "tree"), Path(folder, "copy")
        for number in range(count):
            parent = tree / str(number // FILES_IN_A_FOLDER)
            parent.mkdir(parents=True, exist_ok=True)
            (parent / str(number)).write_bytes(os.urandom(SIZE // count))
        subprocess.run([CLI, "sandbox", "upload", name, tree], check=True, capture_output=True)
        os.sync()

        def fork() -> float:
            started = time.perf_counter()
            new = fork_sandbox(channel, name)
            bench.client.wait_ready(new, workspace=WORKSPACE)
            seconds = time.perf_counter() - started

            session = bench.client.get_session(new, workspace=WORKSPACE)
            assert len(run(session, ["find", "tree", "-type", "f"]).split()) == count
            session.delete()
            return seconds

        def cp() -> float:
            seconds = timed(lambda: subprocess.run(["cp", "-a", tree, copy], check=True))()
            shutil.rmtree(copy)
            return seconds

        ours, floor = bench.medians(15, fork, cp)

    shape = "one file" if count == 1 else f"{count:,} files"
    return Figure(f"Fork of 100 MiB in {shape}", "ms", ours * 1e3, "`cp -a`", floor * 1e3, 1.5)


def measure(bench: Bench) -> list[Figure]:
    with connect_to_gateway() as channel:
        return [compare(bench, channel, count) for count in (1, 2000)]
