"""What it adds to a command to find its sandbox asleep, against the time of a command."""

import time

from openshell import SandboxSession
from openshell._proto import datamodel_pb2, openshell_pb2

from bench.measuring import WORKSPACE, Bench, Figure, run, timed

IDLE_MS = 20
BACKGROUND = ["sh", "-c", "for _ in 1 2 3 4 5; do sleep 3600 & done"]


def create_sleepy(bench: Bench) -> SandboxSession:
    """The SDK's own create takes no annotations."""
    request = openshell_pb2.CreateSandboxRequest(
        workspace_scope=datamodel_pb2.WorkspaceSelector(workspace=WORKSPACE),
        spec=openshell_pb2.SandboxSpec(),
        annotations={"nacre/idle-sleep": f"{IDLE_MS}ms"},
    )
    name = bench.client._stub.CreateSandbox(request).sandbox.metadata.name
    bench.client.wait_ready(name, workspace=WORKSPACE)
    return bench.client.get_session(name, workspace=WORKSPACE)


def is_asleep(bench: Bench, sandbox: SandboxSession) -> bool:
    status = bench.client.get(sandbox.sandbox.name, workspace=WORKSPACE).status
    return any(condition.type == "Asleep" for condition in status.conditions)


def exec_after_pause(bench: Bench, sandbox: SandboxSession, *, asleep: bool) -> float:
    """Both kinds pause, since any process that has been idle is slower to answer."""
    for _ in range(100):
        time.sleep(2 * IDLE_MS / 1000)
        if is_asleep(bench, sandbox) == asleep:
            return timed(lambda: run(sandbox, ["true"]))()
    raise RuntimeError("the sandbox is not as the figure needs it: " + ("awake", "asleep")[asleep])


def measure(bench: Bench) -> list[Figure]:
    sleepy = create_sleepy(bench)
    try:
        with bench.sandbox() as wakeful:
            run(sleepy, BACKGROUND)
            run(wakeful, BACKGROUND)
            woken, plain = bench.medians(
                100,
                lambda: exec_after_pause(bench, sleepy, asleep=True),
                lambda: exec_after_pause(bench, wakeful, asleep=False),
            )
    finally:
        sleepy.delete()
    return [Figure("Exec that wakes a sandbox", "ms", woken * 1e3, "Exec, awake", plain * 1e3, 2)]
