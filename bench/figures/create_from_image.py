"""From no sandbox to the end of its first command, with a cached image, against bubblewrap."""

import os
import subprocess

from bench.figures.create import BWRAP, create_and_run
from bench.measuring import CLI, ROOT, Bench, Figure, timed

IMAGES = ROOT / "tests/rigs/images.py"


def measure(bench: Bench) -> list[Figure]:
    image = "debian" if os.geteuid() == 0 else "musl"  # Making Debian's takes root.
    archive = subprocess.check_output([IMAGES, "archive", image], text=True).strip()
    subprocess.run([CLI, "image", "load", archive], check=True, stdout=subprocess.DEVNULL)

    ours, peer = bench.medians(
        60,
        lambda: create_and_run(bench, f"localhost/{image}"),
        timed(lambda: subprocess.run([*BWRAP, "true"], check=True)),
    )
    name = f"Create from a cached image ({image}) to first command"
    return [Figure(name, "ms", ours * 1e3, "`bwrap --unshare-all`", peer * 1e3, 5)]
