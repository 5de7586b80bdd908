"""Two gateways on PostgreSQL: what relaying costs, what a sandbox costs, and a takeover."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import openshell

from bench.figures.docker import in_a_row
from bench.measuring import ROOT, WORKSPACE, Bench, Figure, run, timed
from bench.throwaway import throwaway_gateway

NODE = "10.97.0.1"
STATE = "state/openshell/nacre"
KEYS = ("provider.key", "tls/ca.pem", "tls/link-ca.pem")


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 10


def link_port(folder: Path) -> str:
    return next((folder / STATE).glob("*/kubernetes/link-port")).read_text().strip()


class Second:
    """Another gateway, with the flags and the keys of the one that the script has started."""

    def __init__(self, script: int) -> None:
        children = Path(f"/proc/{script}/task/{script}/children").read_text().split()
        commands = {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in children}
        self.first = next(pid for pid, line in commands.items() if "openshell-gateway\0" in line)
        self.command = commands[self.first].split("\0")[:-1]

        self.work = Path(os.environ["XDG_CONFIG_HOME"]).parent
        self.folder = self.work / "second"
        (self.folder / STATE / "tls").mkdir(parents=True)
        for name in (name for name in KEYS if (self.work / STATE / name).exists()):
            shutil.copy(self.work / STATE / name, self.folder / STATE / name)

    @contextlib.contextmanager
    def running(self, scale: float) -> Iterator[Bench]:
        folders = {
            f"XDG_{name.upper()}_HOME": f"{self.folder}/{name}" for name in ("config", "state")
        }
        log = self.folder / "log"
        with log.open("w") as file:
            self.process = subprocess.Popen(self.command, env=os.environ | folders, stderr=file)
        try:
            while "listening on" not in log.read_text():
                if self.process.poll() is not None:
                    sys.exit(f"The second gateway did not start:\n{log.read_text()}")
                time.sleep(0.02)
            with mock.patch.dict(os.environ, folders):
                client = openshell.SandboxClient.from_active_cluster()
            with client:
                yield Bench(client, scale)
        finally:
            self.process.terminate()
            self.process.wait()


@contextlib.contextmanager
def on_postgres(driver: str, scale: float) -> Iterator[tuple[Bench, Second]]:
    rig, folder = ROOT / "tests/rigs/postgres", tempfile.mkdtemp(prefix="nacre-postgres-")
    try:
        url = subprocess.check_output([rig, "up", folder], text=True).strip()
        with (
            mock.patch.dict(os.environ, NACRE_GATEWAY_FLAGS=f"--db-url {url}"),
            throwaway_gateway(driver, scale) as (first, script),
        ):
            yield first, Second(script)
    finally:
        subprocess.run([rig, "down", folder], check=True)


def through(bench: Bench, sandbox: openshell.SandboxSession) -> openshell.SandboxSession:
    return bench.client.get_session(sandbox.sandbox.name, workspace=WORKSPACE)


def create(bench: Bench) -> openshell.SandboxSession:
    sandbox = bench.client.create_session(workspace=WORKSPACE)
    bench.client.wait_ready(sandbox.sandbox.name, workspace=WORKSPACE)
    return sandbox


def growth(bench: Bench, count: int, *pids: int) -> list[float]:
    """In KiB for each sandbox. The first few pay for what is set up once."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, [bench] * 8))
        before = list(map(resident_kib, pids))
        list(pool.map(create, [bench] * count))
    return [(resident_kib(pid) - was) / count for pid, was in zip(pids, before, strict=True)]


def exec_seconds(sandbox: openshell.SandboxSession) -> Callable[[], float]:
    return in_a_row(timed(lambda: run(sandbox, ["true"])))


def life_seconds(bench: Bench) -> Callable[[], float]:
    return timed(lambda: create(bench).delete())


def measure_relay(bench: Bench) -> list[Figure]:
    with (
        bench.sandbox() as alone,
        on_postgres("local", bench.scale) as (first, second),
        second.running(bench.scale) as other,
        first.sandbox() as held,
    ):
        execs = map(exec_seconds, (through(other, held), held, alone))
        life, sqlite_life = bench.medians(40, life_seconds(first), life_seconds(bench))
        relayed, direct, sqlite = (1e3 * each for each in bench.medians(40, *execs))
        mirror, holder = growth(
            first, max(int(400 * bench.scale), 50), second.process.pid, second.first
        )

    return [
        Figure("Exec of `true` on PostgreSQL", "ms", direct, "on SQLite", sqlite),
        Figure("Create and delete on PostgreSQL", "ms", life * 1e3, "on SQLite", sqlite_life * 1e3),
        Figure("Exec of `true`, relayed", "ms", relayed, "at its holder", direct),
        Figure(
            "A gateway's memory for another's sandbox",
            "KiB",
            mirror,
            "the holder's, on `local`",
            holder,
        ),
    ]


def measure_takeover(bench: Bench) -> list[Figure]:
    with on_postgres("kubernetes", bench.scale) as (survivor, second):
        count = max(int(40 * bench.scale), 8)
        second.command += ["--link-address", f"{NODE}:{link_port(second.work)}"]
        cluster = os.environ.get("NACRE_CLUSTER", f"{second.work}/cluster")

        with second.running(bench.scale) as victim, ThreadPoolExecutor(16) as pool:
            door = [f"{ROOT}/tests/rigs/cluster", "door", cluster, "out", link_port(second.folder)]
            with subprocess.Popen(
                door, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
            ) as opened:
                try:
                    holder, mirror = growth(victim, count, second.process.pid, second.first)
                    listed = survivor.client.list_all(workspace=WORKSPACE)
                    pods = [
                        survivor.client.get_session(s.name, workspace=WORKSPACE) for s in listed
                    ]

                    second.process.kill()
                    second.process.wait()
                    seconds = timed(lambda: list(pool.map(lambda pod: run(pod, ["true"]), pods)))()
                finally:
                    opened.terminate()

    return [
        Figure(
            f"From `kill -9` until {len(pods)} pods have answered",
            "s",
            seconds,
            "the target",
            10,
            1,
        ),
        Figure(
            "A gateway's memory for a pod that it holds", "KiB", holder, "for another's", mirror
        ),
    ]


def measure(bench: Bench) -> list[Figure]:
    figures = measure_relay(bench)
    if os.geteuid() != 0:
        print("Leaving the takeover out: run as root", file=sys.stderr)
        return figures
    return figures + measure_takeover(bench)
