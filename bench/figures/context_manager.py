"""The SDK sleeps for a second whenever it finds a create or a delete unfinished."""

import openshell

from bench.measuring import IN_WORKSPACE, Bench, Figure, timed


def enter_and_leave() -> None:
    with openshell.Sandbox(**IN_WORKSPACE):
        pass


def measure(bench: Bench) -> list[Figure]:
    [seconds] = bench.samples(60, timed(enter_and_leave))
    name = f"`with Sandbox()`, slowest of {len(seconds)}"
    return [Figure(name, "ms", max(seconds) * 1e3, "the SDK's sleep", 1000, 1)]
