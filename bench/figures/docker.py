"""Exec and create on Docker, against the floor and against Docker's own CLI."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable

from bench.figures.create import create_and_run
from bench.figures.exec_latency import floor
from bench.measuring import Bench, Figure, run, timed
from bench.throwaway import throwaway_gateway


def docker(*arguments: str) -> str:
    return subprocess.check_output(["docker", *arguments], text=True).strip()


def runs_on_docker(bench: Bench) -> bool:
    with bench.sandbox() as sandbox:
        return sandbox.exec(["test", "-e", "/.dockerenv"]).exit_code == 0


def in_a_row(action: Callable[[], float]) -> Callable[[], float]:
    """The median of a run of them. The engine is still tidying up when `docker exec` returns."""
    return lambda: statistics.median(action() for _ in range(9))


def measure_on_docker(bench: Bench) -> list[Figure]:
    with bench.sandbox() as sandbox:
        container = f"nacre-{sandbox.id}"
        image = docker("inspect", "--format={{.Image}}", container)
        exec_true = timed(lambda: run(sandbox, ["true"]))

        ours, least = bench.medians(500, exec_true, timed(lambda: floor(bench)))
        docker_exec = timed(lambda: docker("exec", container, "true"))
        beside, theirs = bench.medians(10, in_a_row(exec_true), in_a_row(docker_exec))

    create, bare = bench.medians(
        20, lambda: create_and_run(bench), timed(lambda: docker("run", "--rm", image, "true"))
    )

    exec_name, create_name = "Exec of `true` on Docker", "Create to first command on Docker"
    return [
        Figure(exec_name, "ms", ours * 1e3, "Health and a spawn", least * 1e3, 2),
        Figure(
            f"{exec_name}, nine in a row", "ms", beside * 1e3, "`docker exec`", theirs * 1e3, 1 / 25
        ),
        Figure(create_name, "ms", create * 1e3, "`docker run --rm`", bare * 1e3, 1.2),
    ]


def on_docker(bench: Bench, measure: Callable[[Bench], list[Figure]]) -> list[Figure]:
    if runs_on_docker(bench):
        return measure(bench)

    if os.geteuid() != 0:
        print("Leaving Docker out: run as root, or set OPENSHELL_DRIVERS=docker", file=sys.stderr)
        return []
    with throwaway_gateway("docker", bench.scale, "DOCKER_HOST") as (own, _):
        return measure(own)


def measure(bench: Bench) -> list[Figure]:
    return on_docker(bench, measure_on_docker)
