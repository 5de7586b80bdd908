"""On Docker, the seven figures that were once taken of NVIDIA's gateway 0.0.111 on such a machine.

Those are targets, and no part of this run. To measure it beside ours, use --gateway.
"""

import dataclasses
import itertools
import subprocess
import tempfile
from pathlib import Path

from bench.figures import create, exec_latency, exec_rate, output, upload
from bench.figures.docker import docker, on_docker
from bench.measuring import CLI, Bench, Figure, timed
from bench.processes import family, memory, with_argument

THEIRS = "NVIDIA's, as recorded"
POLICY = """
version: 1
network_policies:
  rule:
    endpoints: [{host: vVERSION.invalid, port: 443}]
    binaries: [path: /usr/bin/python3]
"""


def set_policy(bench: Bench) -> float:
    versions = itertools.count()

    with bench.sandbox() as sandbox, tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        command = [str(CLI), "policy", "set", sandbox.sandbox.name, "--wait", "--policy", file.name]

        def change() -> float:
            Path(file.name).write_text(POLICY.replace("VERSION", str(next(versions))))
            return timed(lambda: subprocess.run(command, capture_output=True, check=True))()

        return bench.medians(20, change)[0]


def idle_memory(bench: Bench) -> float:
    """What is resident of the container's shim and all below it."""
    with bench.sandbox() as sandbox:
        [shim] = with_argument(docker("inspect", "--format={{.Id}}", f"nacre-{sandbox.id}"))
        return sum(memory(pid, "Rss") for pid in family(shim)) / 1024


def against(figures: list[Figure], theirs: float) -> Figure:
    [ours] = figures
    at_most, at_least = (1, None) if ours.unit == "ms" else (None, 1)
    return dataclasses.replace(
        ours, reference_name=THEIRS, reference=theirs, at_most=at_most, at_least=at_least
    )


def compare(bench: Bench) -> list[Figure]:
    """Where they had a range, this takes its better end."""
    return [
        against(exec_latency.measure(bench), 18),
        against(create.measure(dataclasses.replace(bench, scale=bench.scale / 3)), 660),
        against(exec_rate.measure(bench), 86),
        against(output.measure(bench), 27),
        against(upload.measure(bench), 5.5),
        Figure("`policy set --wait`", "ms", set_policy(bench) * 1e3, THEIRS, 10_000, 1),
        Figure("An idle sandbox with Docker's shim", "MiB", idle_memory(bench), THEIRS, 19, 1),
    ]


def measure(bench: Bench) -> list[Figure]:
    return on_docker(bench, compare)
