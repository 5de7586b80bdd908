"""From no sandbox to the end of its first command, with a cached image, against bubblewrap."""

import os
import subprocess
import time
from pathlib import Path

from bench.figures.create import BWRAP
from bench.measuring import BUILD, Bench, Figure, run, timed

IMAGES = Path(__file__).parents[2] / "tests/rigs/images.py"


def create_and_run(bench: Bench, image: str) -> float:
    started = time.perf_counter()
    with bench.sandbox(image) as sandbox:
        run(sandbox, ["true"])
        return time.perf_counter() - started


def measure(bench: Bench) -> list[Figure]:
    image = "debian" if os.geteuid() == 0 else "musl"  # Making Debian's takes root.
    archive = subprocess.check_output([IMAGES, "archive", image], text=True).strip()
    load = [str(BUILD / "bin/openshell"), "image", "load", archive]
    subprocess.run(load, check=True, stdout=subprocess.DEVNULL)

    ours, peer = bench.medians(
        60,
        lambda: create_and_run(bench, f"localhost/{image}"),
        timed(lambda: subprocess.run([*BWRAP, "true"], check=True)),
    )
    name = f"Create from a cached image ({image}) to first command"
    return [Figure(name, "ms", ours * 1e3, "`bwrap --unshare-all`", peer * 1e3, 5)]
