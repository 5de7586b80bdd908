"""What becomes of gateways on one database when one of them fails, or the database does."""

import contextlib
import os
import signal
import socket

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb

from harness.calls import Interactive, Output, exec_request, refused, sh
from harness.gateway import WORKSPACE, wait_until
from harness.monitoring import fetch
from harness.ports import free_ports
from harness.processes import sleepers, start_sleeper, unique_seconds
from harness.replicas import Replicas, through, until_available

pytestmark = pytest.mark.slow

UNAVAILABLE = grpc.StatusCode.UNAVAILABLE


@pytest.fixture
def replicas(postgres):
    with contextlib.closing(Replicas(postgres)) as replicas:
        yield replicas


def phase_of(gateway, sandbox):
    return through(gateway, sandbox).sandbox.phase


def test_a_local_sandbox_waits_for_its_own_gateway(replicas):
    home, away = replicas.add(), replicas.add()
    kept, doomed = (through(away, home.create()) for _ in range(2))
    (survivor, _), (victim, _) = start_sleeper(kept), start_sleeper(doomed)
    running = Output(away.stub.ExecSandbox(exec_request(kept, "sh", "-c", "echo up; sleep 300")))
    running.expect(b"up")

    home.kill()
    with refused(UNAVAILABLE, "lost the gateway"):
        running.finish()
    with refused(UNAVAILABLE, "is down"):
        kept.exec(["true"])
    assert phase_of(away, kept) == pb.SANDBOX_PHASE_UNKNOWN
    doomed.delete()
    assert sh(away.create(doomed.sandbox.name), "echo anew") == "anew\n"

    home.start()
    assert sh(kept, "echo back") == "back\n"
    wait_until(lambda: not sleepers(victim), "what was deleted meanwhile is removed")
    assert sleepers(survivor)


def test_while_the_database_is_down_commands_go_on_and_then_all_recovers(replicas, postgres):
    [port] = free_ports(1)
    home, away = replicas.add("--health-port", str(port), "--log-level", "debug"), replicas.add()
    sandbox = through(away, home.create())
    seconds = unique_seconds()
    ending = home.create(spec=pb.SandboxSpec(command=["sleep", seconds]))
    [main_process] = wait_until(lambda: sleepers(seconds), "the main process runs")
    leased = home.create()
    tenant, _ = start_sleeper(leased)

    with Interactive(away.stub, exec_request(sandbox, "cat")) as session:
        session.send(stdin=b"before")
        session.expect(b"before")

        away.cli("sandbox", "renew", leased.sandbox.name, "--lease", "4s")
        postgres.crash()
        try:
            is_in_time = "lease has run out" not in home.log
            for gateway in (home, away):
                with refused(UNAVAILABLE, "database"):
                    gateway.client.create(workspace=WORKSPACE, name="refused")
                with refused(UNAVAILABLE, "database"):
                    list(gateway.stub.ExecSandbox(exec_request(sandbox, "true")))
            assert (fetch(port, "/readyz")[0], fetch(port, "/healthz")[0]) == (503, 200)

            os.kill(main_process, signal.SIGKILL)
            session.send(stdin=b"during")
            session.expect(b"during").end_input()
            assert session.finish().exit_code == 0

            # For all that this gateway knows, another has taken the sandbox and renewed its lease.
            unavailable = f"sandbox {leased.sandbox.name}: the database is unavailable"
            wait_until(lambda: unavailable in home.log or not is_in_time, "the lease has run out")
            assert sleepers(tenant) or not is_in_time
        finally:
            postgres.start()

    assert until_available(lambda: sh(sandbox, "echo after"), "it is back") == "after\n"
    assert fetch(port, "/readyz")[0] == 200
    assert sh(through(home, away.create("refused")), "echo made") == "made\n"
    wait_until(lambda: phase_of(away, ending) == pb.SANDBOX_PHASE_ERROR, "its end is recorded")
    wait_until(lambda: not sleepers(tenant), "the lease takes effect")


def test_a_wrong_peer_host_is_named(replicas):
    home = replicas.add("--peer-host", "127.0.0.2")
    request = exec_request(home.create(), "true")

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", home.port))
        away = replicas.add()
        with refused(UNAVAILABLE, "127.0.0.2", "--peer-host"):
            list(away.stub.ExecSandbox(request))
        home.delete_sandboxes()
        replicas.gateways.pop().close()
