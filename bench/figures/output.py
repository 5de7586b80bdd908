"""A command's output, against the same command on a local pipe."""

import subprocess

from bench.measuring import MIB, Bench, Figure, run, timed

SIZE = 64 * MIB
COMMAND = ["head", "-c", str(SIZE), "/dev/zero"]


def check(output: str) -> None:
    if len(output) != SIZE:
        raise RuntimeError(f"{len(output)} of {SIZE} bytes came")


def measure(bench: Bench) -> list[Figure]:
    with bench.sandbox() as sandbox:
        ours, pipe = bench.medians(
            6,
            timed(lambda: check(run(sandbox, COMMAND))),
            timed(lambda: check(subprocess.check_output(COMMAND).decode())),
        )
    return [Figure("Command output", "MiB/s", SIZE / MIB / ours, "a local pipe", SIZE / MIB / pipe)]
