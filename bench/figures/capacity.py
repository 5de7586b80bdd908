"""What one more sandbox costs, for docs/capacity.md.

Each cost is measured twice as sandboxes pile up. A ratio near 1 says that it may be multiplied.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import openshell

from bench.figures.reload import KNOCK
from bench.measuring import WORKSPACE, Bench, Figure, run
from bench.processes import KERNEL_MEMORY, children, kibibytes, memory, processor_seconds
from bench.throwaway import throwaway_gateway

HOST_MEMORY = "AnonPages", "Shmem", *KERNEL_MEMORY
BATCHES = 10
IDLE_SECONDS = 10


@dataclass(frozen=True)
class Gauge:
    name: str
    unit: str
    read: Callable[[], float]
    typical: Callable[[list[float]], float] = statistics.mean


class Fleet:
    """A new gateway, whose heap has no free room that would hide a cost, and its sandboxes."""

    def __init__(self, bench: Bench, script: int) -> None:
        self.client = bench.client
        [self.pid] = children(script, "openshell-gateway")
        self.sandboxes: list[openshell.SandboxSession] = []

    def memory(self) -> float:
        return memory(self.pid, "Anonymous")

    def descriptors(self) -> float:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def processor_ms(self) -> float:
        return processor_seconds(self.pid) * 1e3

    def proxies_memory(self) -> float:
        proxies = children(self.pid, "nacre-egress")
        return sum(memory(pid, "Anonymous") for pid in proxies)

    def add(self) -> openshell.SandboxSession:
        sandbox = self.client.create_session(workspace=WORKSPACE)
        self.client.wait_ready(sandbox.sandbox.name, workspace=WORKSPACE)
        run(sandbox, ["true"])
        self.sandboxes.append(sandbox)
        return sandbox

    def exec_in_all(self) -> float:
        """The gateway's processor time for one."""
        sandboxes = self.sandboxes * (1 + 500 // len(self.sandboxes))
        before = self.processor_ms()
        for sandbox in sandboxes:
            run(sandbox, ["true"])
        return (self.processor_ms() - before) / len(sandboxes)

    def idle(self) -> float:
        """The gateway's processor time in a second, all of it put down to the sandboxes."""
        before = self.processor_ms()
        time.sleep(IDLE_SECONDS)
        return (self.processor_ms() - before) / IDLE_SECONDS / len(self.sandboxes)


def costs(count: int, action: Callable[[], object], gauges: list[Gauge]) -> list[float]:
    """What each gauge gains with one action."""
    size = max(1, count // BATCHES)
    gains = []
    for _ in range(BATCHES):
        before = [gauge.read() for gauge in gauges]
        for _ in range(size):
            action()
        gains.append([(one.read() - was) / size for one, was in zip(gauges, before, strict=True)])
    return [gauge.typical([row[n] for row in gains]) for n, gauge in enumerate(gauges)]


def compared(driver: str, gauges: list[Gauge], *halves: list[float]) -> list[Figure]:
    return [
        Figure(f"{gauge.name}, on `{driver}`", gauge.unit, later, "with half as many", earlier)
        for gauge, earlier, later in zip(gauges, *halves, strict=True)
    ]


def running(fleet: Fleet, driver: str, count: int) -> list[Figure]:
    def host_memory() -> float:
        return kibibytes("/proc/meminfo", *HOST_MEMORY)

    growing = [
        Gauge("Host's memory for an idle sandbox", "KiB", host_memory, statistics.median),
        Gauge("Gateway's memory for an idle sandbox", "KiB", fleet.memory),
        Gauge("Gateway's descriptors for an idle sandbox", "", fleet.descriptors),
        Gauge("Gateway's CPU for a create and its first command", "ms", fleet.processor_ms),
    ]
    standing = [
        Gauge("Gateway's CPU for an exec", "ms", fleet.exec_in_all),
        Gauge("Gateway's CPU for an idle sandbox", "µs a second", lambda: fleet.idle() * 1e3),
    ]

    def half() -> list[float]:
        return [*costs(count // 2, fleet.add, growing), *(gauge.read() for gauge in standing)]

    for _ in range(3):
        fleet.add()
    return compared(driver, growing + standing, half(), half())


def with_proxies(fleet: Fleet, driver: str) -> list[Figure]:
    """Few enough that the first proxy has not ended for being idle before the last starts."""
    gauges = [Gauge("Memory of a sandbox's `nacre-egress`", "KiB", fleet.proxies_memory)]
    sandboxes = iter(fleet.sandboxes)

    def knock() -> None:
        if run(next(sandboxes), ["python3", "-c", KNOCK]) != "403\n":
            raise RuntimeError("nacre-egress did not answer")

    return compared(driver, gauges, costs(1, knock, gauges), costs(1, knock, gauges))


def stopped(fleet: Fleet, driver: str, count: int) -> list[Figure]:
    gauges = [Gauge("Gateway's memory for a stopped sandbox", "KiB", fleet.memory)]

    def add() -> None:
        fleet.add().stop()

    costs(count // 2, add, gauges)
    return compared(driver, gauges, costs(count // 2, add, gauges), costs(count // 2, add, gauges))


def measure(bench: Bench) -> list[Figure]:
    count = int(1000 * bench.scale)

    with throwaway_gateway("local", bench.scale) as rig:
        fleet = Fleet(*rig)
        figures = running(fleet, "local", count) + with_proxies(fleet, "local")
    with throwaway_gateway("local", bench.scale) as rig:
        figures += stopped(Fleet(*rig), "local", count)
    return figures
