"""What a bad neighbour adds to the time of a command in another sandbox."""

import os
import statistics
from unittest import mock

from bench.disturbances import FEW_PROCESSES, NAMES, disturbance
from bench.gateway import own_gateway
from bench.measuring import Bench, Figure, run, timed

ROUNDS = 300


def measure(bench: Bench) -> list[Figure]:
    figures = []
    with mock.patch.dict(os.environ, FEW_PROCESSES), own_gateway() as gateway, gateway.active():
        own = Bench(gateway.client, bench.scale)
        with own.sandbox() as sandbox:
            command = timed(lambda: run(sandbox, ["true"]))

            for name in NAMES:
                [before] = own.samples(ROUNDS // 2, command)
                with disturbance(name, os.environ):
                    [disturbed] = own.medians(ROUNDS, command)
                [after] = own.samples(ROUNDS // 2, command)

                calm = statistics.median(before + after)
                title = f"Exec of `true` beside {name}"
                figures.append(Figure(title, "ms", disturbed * 1e3, "undisturbed", calm * 1e3))
    return figures
