"""A well-behaved sandbox answers whatever goes on beside it. How soon is for the benchmarks."""

import contextlib
import os

import pytest
from openshell._proto import openshell_pb2_grpc

from bench.disturbances import FEW_PROCESSES, NAMES, SANDBOX, disturbance
from harness.calls import Output, exec_request, sh
from harness.gateway import WORKSPACE, Gateway, wait_until
from harness.processes import descriptors_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="a bomb runs only in cgroups"),
]


@pytest.fixture(scope="module")
def gateway():
    with contextlib.closing(Gateway(env=FEW_PROCESSES)) as gateway:
        yield gateway.start()


@pytest.mark.parametrize("name", NAMES)
def test_commands_run_and_newcomers_are_served_beside(gateway, shared, name):
    latecomer = openshell_pb2_grpc.OpenShellStub(gateway.channel())
    before = descriptors_of(gateway)

    with disturbance(name, gateway.env):
        for number in range(20):
            assert sh(shared, f"echo {number} | cat") == f"{number}\n"
        assert Output(latecomer.ExecSandbox(exec_request(shared, "true"))).finish().exit_code == 0

        newcomer = gateway.create()
        assert sh(newcomer, "echo new") == "new\n"
        newcomer.delete()

    assert SANDBOX not in [each.name for each in gateway.client.list_all(workspace=WORKSPACE)]

    # The latecomer's connection is still open.
    wait_until(lambda: descriptors_of(gateway) <= before + 1, "its descriptors are closed")
