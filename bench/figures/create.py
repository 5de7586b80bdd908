"""From no sandbox to the end of its first command, against bubblewrap."""

import subprocess
import time

from bench.measuring import Bench, Figure, run, timed

BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]


def create_and_run(bench: Bench, image: str = "") -> float:
    started = time.perf_counter()
    with bench.sandbox(image) as sandbox:
        run(sandbox, ["true"])
        return time.perf_counter() - started


def measure(bench: Bench) -> list[Figure]:
    ours, peer = bench.medians(
        60,
        lambda: create_and_run(bench),
        timed(lambda: subprocess.run([*BWRAP, "true"], check=True)),
    )
    name = "Create to first command"
    return [Figure(name, "ms", ours * 1e3, "`bwrap --unshare-all`", peer * 1e3, 2.5)]
