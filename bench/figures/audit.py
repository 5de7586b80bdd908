"""What the audit log costs exec: the same commands on a gateway with it and on one without."""

import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import openshell

from bench.figures.exec_rate import CALLERS, CALLS
from bench.measuring import Bench, Figure, run, timed
from bench.throwaway import throwaway_gateway

WITHOUT = "With no audit log"


def compare(bench: Bench, *sandboxes: openshell.SandboxSession) -> list[Figure]:
    def one(sandbox: openshell.SandboxSession) -> Callable[[], float]:
        return timed(lambda: run(sandbox, ["true"]))

    def burst(sandbox: openshell.SandboxSession) -> Callable[[], float]:
        return timed(lambda: list(callers.map(lambda _: run(sandbox, ["true"]), range(CALLS))))

    # A median would hide the few commands that meet a batch on its way to the database.
    logged, bare = map(statistics.mean, bench.samples(2000, *map(one, sandboxes)))
    with ThreadPoolExecutor(CALLERS) as callers:
        many_logged, many_bare = bench.medians(12, *map(burst, sandboxes))

    many = f"{CALLS} execs by {CALLERS} callers, with the audit log"
    return [
        Figure("Exec of `true`, with the audit log", "ms", logged * 1e3, WITHOUT, bare * 1e3, 1.1),
        Figure(many, "ms", many_logged * 1e3, WITHOUT, many_bare * 1e3, 1.1),
    ]


def measure(bench: Bench) -> list[Figure]:
    with (
        throwaway_gateway("local", bench.scale) as (logging, _),
        mock.patch.dict(os.environ, NACRE_GATEWAY_FLAGS="--audit-max-records=0"),
        throwaway_gateway("local", bench.scale) as (silent, _),
        logging.sandbox() as logged,
        silent.sandbox() as bare,
    ):
        return compare(bench, logged, bare)
