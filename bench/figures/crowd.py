"""A thousand idle sandboxes: what they cost, and whether they slow anything down."""

import time

from openshell._proto.openshell_pb2 import SANDBOX_PHASE_READY

from bench.figures.exec_latency import floor
from bench.gateway import Gateway, own_gateway
from bench.measuring import WORKSPACE, Bench, Figure, run, timed
from bench.processes import KERNEL_MEMORY, kibibytes, memory, of_this_build, processor_seconds

MANY = 1000
FACTOR = 10
IDLE_SECONDS = 10
SETTLING_SECONDS = 2
PATIENCE_SECONDS = 60


class Crowd:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.names: list[str] = []

    def grow_to(self, count: int) -> None:
        while len(self.names) < count:
            sandbox = self.gateway.client.create_session(workspace=WORKSPACE)
            self.names.append(sandbox.sandbox.name)
            self.gateway.client.wait_ready(self.names[-1], workspace=WORKSPACE)
            run(sandbox, ["true"])

    def exec(self) -> None:
        if self.gateway.client.exec(self.names[-1], ["true"], workspace=WORKSPACE).exit_code != 0:
            raise RuntimeError("`true` has failed")

    def list_all(self) -> None:
        """Asks until all are ready."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            listed = self.gateway.client.list_all(workspace=WORKSPACE)
            if sum(each.phase == SANDBOX_PHASE_READY for each in listed) == len(self.names):
                return
        raise RuntimeError("some sandboxes are not ready")

    def restart(self) -> None:
        self.gateway.stop()
        self.gateway.start()
        self.list_all()
        self.exec()

    def delete(self, count: int) -> None:
        for _ in range(count):
            name = self.names.pop()
            self.gateway.client.delete(name, workspace=WORKSPACE)
            self.gateway.client.wait_deleted(name, workspace=WORKSPACE)


def at_rest(gateway: Gateway) -> Figure:
    time.sleep(SETTLING_SECONDS)
    resident = memory(gateway.process.pid, "Rss") / 1024
    return Figure("An idle gateway, resident", "MiB", resident, "the target", 20, 1)


def costs(crowd: Crowd, count: int) -> list[Figure]:
    before = kibibytes("/proc/meminfo", *KERNEL_MEMORY)
    others = of_this_build() - {crowd.gateway.process.pid}
    crowd.grow_to(count)
    time.sleep(SETTLING_SECONDS)

    kernel = (kibibytes("/proc/meminfo", *KERNEL_MEMORY) - before) / count
    pids = of_this_build() - others
    if len(pids) <= count:
        raise RuntimeError("the gateway's driver is not `local`")
    ours = sum(memory(pid, "Pss") for pid in pids) / count

    spent = -sum(map(processor_seconds, pids))
    time.sleep(IDLE_SECONDS)
    spent = (spent + sum(map(processor_seconds, pids))) / IDLE_SECONDS * 1e3

    idle = f"{count:,} idle sandboxes"
    return [
        Figure(f"PSS of {idle} and their gateway, each", "KiB", ours, "the target", 1024, 1),
        Figure(f"Kernel memory of {idle}, each", "KiB", kernel, "their PSS", ours),
        Figure(f"CPU of {idle} and their gateway", "ms a second", spent, "one core", 1e3, 1e-3),
    ]


def exec_beside(bench: Bench, large: Crowd, small: Crowd) -> list[Figure]:
    small.grow_to(1)
    beside = Bench(small.gateway.client, bench.scale)
    crowded, alone, least = bench.medians(
        1000, timed(large.exec), timed(small.exec), timed(lambda: floor(beside))
    )

    name = f"Exec of `true` among {len(large.names):,}"
    return [
        Figure(name, "ms", crowded * 1e3, "on a gateway with one", alone * 1e3, 1.1),
        Figure(name, "ms", crowded * 1e3, "Health and a spawn", least * 1e3, 1.5),
    ]


def growth(bench: Bench, large: Crowd, small: Crowd) -> list[Figure]:
    many, few = len(large.names), len(large.names) // FACTOR
    small.grow_to(few)

    lists = bench.medians(20, timed(large.list_all), timed(small.list_all))
    restarts = bench.medians(4, timed(large.restart), timed(small.restart))
    turns = [
        (timed(lambda: large.delete(FACTOR))(), timed(lambda: small.delete(1))())
        for _ in range(few)
    ]
    deletes = [sum(column) for column in zip(*turns, strict=True)]

    seconds = {"List": lists, "Restart with": restarts, "Delete": deletes}
    return [
        Figure(f"{verb} {many:,}", "ms", long * 1e3, f"{few:,}", short * 1e3, FACTOR)
        for verb, (long, short) in seconds.items()
    ]


def measure(bench: Bench) -> list[Figure]:
    count = FACTOR * max(1, int(MANY * bench.scale) // FACTOR)

    with own_gateway() as first:
        large = Crowd(first)
        figures = [at_rest(first), *costs(large, count)]

        with own_gateway() as second:
            small = Crowd(second)
            return figures + exec_beside(bench, large, small) + growth(bench, large, small)
