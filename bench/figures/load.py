"""As many commands as the gateway will take, from callers in C that are not the bottleneck."""

import os
import statistics
import subprocess
from collections.abc import Callable

from bench.measuring import BUILD, Bench, Figure

CALLERS = 32
CALLS = 3200


def rate(callers: int, *sandbox: str, shares: list[float] | None = None) -> Callable[[], float]:
    """Adds to `shares` the processors' time that the callers take themselves, for one call."""
    command = [str(BUILD / "bench/bench-load"), str(callers), str(CALLS // callers), *sandbox]

    def run() -> float:
        seconds, spent = map(float, subprocess.check_output(command).split())
        if shares is not None:
            shares.append(spent / CALLS)
        return CALLS // callers * callers / seconds

    return run


def measure(bench: Bench) -> list[Figure]:
    processors = len(os.sched_getaffinity(0))
    shares: list[float] = []

    with bench.sandbox() as sandbox:
        ours, *spawns = bench.medians(
            6, rate(CALLERS, sandbox.sandbox.name, shares=shares), rate(CALLERS), rate(processors)
        )

    own, whole = statistics.median(shares) * 1e3, processors / ours * 1e3
    return [
        Figure(
            f"Execs, {CALLERS} callers in C", "a second", ours, "spawns", max(spawns), None, 0.5
        ),
        Figure("Those callers' CPU for one", "ms", own, "the machine's", whole),
    ]
