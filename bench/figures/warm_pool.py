"""From a template with a warm pool to the end of the first command, against bubblewrap."""

import os
import subprocess
import sys
import time

from openshell._proto.openshell_pb2 import SandboxWorkloadTemplate

from bench.figures.create import BWRAP
from bench.measuring import WORKSPACE, Bench, Figure, run, timed
from bench.throwaway import throwaway_gateway

NAME = "warm"
DRIVERS = {"docker": "Docker", "kubernetes": "Kubernetes"}

# An engine is still busy with a container for a while after that has got ready.
SETTLING_SECONDS = 0.5


def await_full_pool(bench: Bench) -> None:
    while True:
        notes = bench.client.sandbox_templates().get(NAME, workspace=WORKSPACE).metadata.annotations
        if "nacre/pool-trouble" in notes:
            raise RuntimeError(notes["nacre/pool-trouble"])
        if notes["nacre/pool-ready"] == "1":
            time.sleep(SETTLING_SECONDS)
            return
        time.sleep(0.05)


def bubblewrap(bench: Bench) -> float:
    """A pool that is being refilled would slow it."""
    await_full_pool(bench)
    return timed(lambda: subprocess.run([*BWRAP, "true"], check=True))()


def claim_and_run(bench: Bench) -> float:
    client = bench.client
    client.delete(NAME, workspace=WORKSPACE, allow_missing=True)
    client.wait_deleted(NAME, workspace=WORKSPACE)
    await_full_pool(bench)

    started = time.perf_counter()
    sandbox = client.create_session_from_template(
        workspace=WORKSPACE, workload_template=NAME, name=NAME
    )
    client.wait_ready(NAME, workspace=WORKSPACE)
    run(sandbox, ["true"])
    return time.perf_counter() - started


def measure_on(bench: Bench, title: str) -> Figure:
    templates = bench.client.sandbox_templates()
    template = SandboxWorkloadTemplate()
    template.metadata.name = NAME
    template.spec.workload.SetInParent()
    template.spec.desired_service_level.startup.max_burst = 1

    templates.create(workspace=WORKSPACE, template=template)
    try:
        ours, peer = bench.medians(20, lambda: claim_and_run(bench), lambda: bubblewrap(bench))
    finally:
        templates.delete(NAME, workspace=WORKSPACE)

    name = f"Create from a warm pool to first command on {title}"
    return Figure(name, "ms", ours * 1e3, "`bwrap --unshare-all`", peer * 1e3, 3)


def measure(bench: Bench) -> list[Figure]:
    if os.geteuid() != 0:
        print("Leaving warm pools out: run as root", file=sys.stderr)
        return []

    figures = []
    for driver, title in DRIVERS.items():
        with throwaway_gateway(driver, bench.scale) as (on_driver, _):
            figures.append(measure_on(on_driver, title))
    return figures
