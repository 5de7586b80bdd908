"""Many callers at once in one sandbox."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench.figures.exec_latency import floor
from bench.measuring import Bench, Figure, run, timed

CALLERS = 16
CALLS = 320


def measure(bench: Bench) -> list[Figure]:
    with bench.sandbox() as sandbox, ThreadPoolExecutor(CALLERS) as callers:

        def burst(call: Callable[[], object]) -> Callable[[], float]:
            return timed(lambda: list(callers.map(lambda _: call(), range(CALLS))))

        ours, least = bench.medians(
            6, burst(lambda: run(sandbox, ["true"])), burst(lambda: floor(bench))
        )
    name = f"Execs, {CALLERS} callers"
    return [Figure(name, "a second", CALLS / ours, "Health and a spawn", CALLS / least)]
