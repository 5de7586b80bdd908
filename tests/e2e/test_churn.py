"""Calls overlap, and are cancelled at any moment. Nothing crashes, hangs or leaks."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import sh
from harness.gateway import SCOPE, wait_until

NAMES = ["a", "b", "c"]
COMMANDS = [["true"], ["cat"], ["yes"], ["sleep", "300"], ["no-such-program"]]
EXPECTED = {
    StatusCode.OK,
    StatusCode.ABORTED,
    StatusCode.ALREADY_EXISTS,
    StatusCode.CANCELLED,
    StatusCode.FAILED_PRECONDITION,
    StatusCode.NOT_FOUND,
    StatusCode.UNAVAILABLE,
}


def start_any_call(stub, chance):
    name = chance.choice(NAMES)
    named = {"workspace_scope": SCOPE, "name": name}
    watch = pb.WatchSandboxRequest(workspace_scope=SCOPE, sandbox=name, follow_status=True)
    command = pb.ExecSandboxRequest(
        workspace_scope=SCOPE,
        sandbox=name,
        command=chance.choice(COMMANDS),
        stdin=bytes(chance.choice([0, 10, 300_000])),
        tty=chance.random() < 0.3,
    )
    inputs = [pb.ExecSandboxInput(start=command), pb.ExecSandboxInput(stdin=bytes(100_000))]

    calls = [
        (3, lambda: stub.CreateSandbox.future(pb.CreateSandboxRequest(**named, spec={}))),
        (1, lambda: stub.DeleteSandbox.future(pb.DeleteSandboxRequest(**named))),
        (1, lambda: stub.StopSandbox.future(pb.StopSandboxRequest(**named))),
        (3, lambda: stub.StartSandbox.future(pb.StartSandboxRequest(**named))),
        (2, lambda: stub.WatchSandbox(watch)),
        (6, lambda: stub.ExecSandbox(command)),
        (6, lambda: stub.ExecSandboxInteractive(iter(inputs))),
    ]
    [(_, start)] = chance.choices(calls, [weight for weight, _ in calls])
    return start()


def churn(stub, seed):
    chance = random.Random(seed)

    for _ in range(100):
        call = start_any_call(stub, chance)
        time.sleep(chance.choice([0, 0.001, 0.005, 0.03]))
        call.cancel()
        assert call.code() in EXPECTED, call.details()


def test_overlapping_and_cancelled_calls_leave_nothing_behind(gateway):
    def descriptors():
        return len(os.listdir(f"/proc/{gateway.process.pid}/fd"))

    gateway.create().delete()
    gateway.stub.Health(pb.HealthRequest())
    before = descriptors()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda seed: churn(gateway.stub, seed), range(8)))

    def is_clean():
        """A cancelled create may arrive after any other call, so each look deletes anew."""
        gateway.delete_sandboxes()
        folders = gateway.state.rglob("????????-????-????-????-????????????")
        return descriptors() <= before and not any(folders)

    wait_until(is_clean, "the descriptors are closed and the folders gone")
    assert sh(gateway.create(), "echo hi") == "hi\n"
