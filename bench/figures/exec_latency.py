"""One command from start to end, against the least that any gateway must do for it."""

import os

from bench.measuring import Bench, Figure, run, timed


def floor(bench: Bench) -> None:
    bench.client.health()
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)


def measure(bench: Bench) -> list[Figure]:
    with bench.sandbox() as sandbox:
        ours, least = bench.medians(
            500, timed(lambda: run(sandbox, ["true"])), timed(lambda: floor(bench))
        )
    return [Figure("Exec of `true`", "ms", ours * 1e3, "Health and a spawn", least * 1e3, 1.5)]
