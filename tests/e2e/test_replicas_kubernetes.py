"""Two gateways on a real PostgreSQL serve a real cluster, and its pods move between them."""

import contextlib
import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb

from harness import audit, snapshots
from harness.approvals import decide, guarded, later, request_of
from harness.calls import Interactive, exec_request, refused, sh
from harness.cluster import NODE
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.lifecycle import await_phase, await_ready, status_of
from harness.policies import rules, update
from harness.ports import free_ports
from harness.processes import is_stopped, sleepers, start_sleeper, start_sleeper_awake
from harness.replicas import Replicas, through, until_available

pytestmark = pytest.mark.slow

UNAVAILABLE = grpc.StatusCode.UNAVAILABLE


class Pair:
    """Two gateways, and two sandboxes with a process in the background of each."""

    def __init__(self, replicas, link_ports):
        self.gateways = [replicas.add("--link-port", str(port)) for port in link_ports]
        with ThreadPoolExecutor(2) as pool:
            self.sandboxes = list(pool.map(lambda gateway: gateway.create(), self.gateways))
        self.sleepers = [start_sleeper(sandbox) for sandbox in self.sandboxes]

    def holder_and_other(self):
        """Of the first sandbox, which began on the first gateway."""
        return self.gateways[:: -1 if self.takeovers() % 2 else 1]

    def takeovers(self):
        line = f"sandbox {self.sandboxes[0].sandbox.name}: taken over"
        return sum(gateway.log.count(line) for gateway in self.gateways)

    def answer_through(self, gateway):
        for sandbox, (seconds, pid) in zip(self.sandboxes, self.sleepers, strict=True):
            said = until_available(
                lambda s=sandbox: sh(through(gateway, s), "echo here"), "it answers"
            )
            assert (said, sleepers(seconds)) == ("here\n", [pid])


@pytest.fixture(scope="module")
def shared_pair(postgres, kubernetes_driver):
    ports = free_ports(2)
    flags = ("--link-address", ",".join(f"{NODE}:{port}" for port in ports))
    flags += (*kubernetes_driver.flags, "--pod-user-namespace", "never", "--log-level", "debug")
    with contextlib.closing(Replicas(postgres, *flags, env=kubernetes_driver.env)) as replicas:
        yield Pair(replicas, ports)


@pytest.fixture
def pair(shared_pair):
    yield shared_pair
    for gateway in shared_pair.gateways:
        if gateway.process.poll() is not None:
            gateway.start()


def test_a_snapshot_that_one_gateway_took_is_anothers_to_use(pair, kubernetes_driver):
    holder, other = pair.holder_and_other()
    source = through(holder, pair.sandboxes[0])
    sh(source, "echo kept >note")
    snapshots.take(other, source, "kept")

    copy = snapshots.restore(other, "kept")
    assert sh(copy, "cat note") == "kept\n"
    copy.delete()
    other.cli("snapshot", "delete", "kept")
    wait_until(lambda: not snapshots.kept(other, kubernetes_driver), "it is gone", timeout=60)


def keep_writing(gateway, sandbox, label, acknowledged, stop):
    """To the database and to a pod, for as long as the gateway lives."""
    name = sandbox.sandbox.name
    for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
        key = f"{label}-{number}"
        with contextlib.suppress(grpc.RpcError):
            gateway.stub.CreateWorkspace(pb.CreateWorkspaceRequest(name=key))
            acknowledged["workspaces"].append(key)
            policy = update(gateway.stub, name, policy=rules(f"{key}.example.com"))
            acknowledged[name] = max(acknowledged.get(name, 0), policy.version)
            gateway.client.exec(name, ["touch", key], workspace=WORKSPACE)
            acknowledged["files"].append((name, key))
        stop.wait(0.05)


def test_killing_one_gateway_loses_no_sandbox_and_no_acknowledged_write(pair):
    victim, survivor = pair.holder_and_other()
    acknowledged, stop = {"workspaces": [], "files": []}, threading.Event()
    routes = list(itertools.product(pair.gateways, pair.sandboxes))

    with ThreadPoolExecutor(len(routes)) as pool, contextlib.ExitStack() as steps:
        steps.callback(stop.set)
        for number, (gateway, sandbox) in enumerate(routes):
            pool.submit(keep_writing, gateway, sandbox, f"w{number}", acknowledged, stop)
        wait_until(lambda: len(acknowledged["files"]) > 20, "all are writing", timeout=60)
        victim.process.kill()
        pair.answer_through(survivor)
    victim.kill()

    request = pb.ListWorkspacesRequest(page_size=1000)
    stored = {each.metadata.name for each in survivor.stub.ListWorkspaces(request).workspaces}
    assert stored >= set(acknowledged["workspaces"])
    for sandbox in pair.sandboxes:
        name = sandbox.sandbox.name
        files = sh(through(survivor, sandbox), "ls").split()
        assert set(files) >= {key for owner, key in acknowledged["files"] if owner == name}

        request = pb.GetSandboxPolicyStatusRequest(workspace_scope=SCOPE, sandbox=name)
        assert survivor.stub.GetSandboxPolicyStatus(request).active_version >= acknowledged[name]

    pair.answer_through(victim.start())
    assert audit.verdict(survivor)["ok"]


def test_frozen_sandboxes_stay_so_when_they_are_taken_over(pair):
    victim, survivor = pair.holder_and_other()
    victim.cli("sandbox", "create", "--name", "drowsy", "--idle-sleep", "200ms", "--detach")
    drowsy, suspended = await_ready(victim, "drowsy"), through(victim, pair.sandboxes[0])
    pids = [start_sleeper_awake(victim, drowsy)[1], pair.sleepers[0][1]]

    def is_asleep(gateway):
        return "Asleep" in [each.type for each in status_of(gateway, "drowsy").conditions]

    suspended.suspend()
    wait_until(lambda: is_asleep(victim), "it sleeps")
    before = pair.takeovers()
    victim.kill()

    wait_until(lambda: pair.takeovers() > before, "the other has taken over", timeout=60)
    wait_until(lambda: "sandbox drowsy: taken over" in survivor.log, "and the second")
    await_phase(survivor, suspended.sandbox.name, pb.SANDBOX_PHASE_SUSPENDED)
    wait_until(lambda: is_asleep(survivor), "it sleeps on", timeout=60)
    assert all(map(is_stopped, pids))

    assert through(survivor, suspended).resume().phase == pb.SANDBOX_PHASE_READY
    assert sh(through(survivor, drowsy), "echo awake") == "awake\n"
    pair.answer_through(survivor)
    assert not is_stopped(pids[1])
    through(survivor, drowsy).delete()


def test_a_draining_gateway_hands_over_what_is_idle_and_finishes_the_rest(pair):
    leaver, stayer = pair.holder_and_other()
    busy, idle = pair.sandboxes[0], leaver.create()

    with Interactive(stayer.stub, exec_request(busy, "cat")) as session:
        session.send(stdin=b"before")
        session.expect(b"before")
        leaver.process.terminate()
        wait_until(lambda: "draining" in leaver.log, "it drains")

        assert until_available(lambda: sh(through(stayer, idle), "echo moved"), "it has moved")
        assert leaver.process.poll() is None
        session.send(stdin=b"during")
        session.expect(b"during").end_input()
        assert session.finish().exit_code == 0

    assert leaver.process.wait(timeout=60) == 0
    pair.answer_through(stayer)


def test_a_gateway_that_was_frozen_gives_up_what_it_has_lost(pair):
    sleeper, other = pair.holder_and_other()
    watch = sleeper.stub.WatchSandbox(
        pb.WatchSandboxRequest(workspace_scope=SCOPE, sandbox=pair.sandboxes[0].sandbox.name)
    )
    next(watch)
    name = guarded(sleeper)
    held = later(
        sleeper.client.exec, name, ["echo", "ran"], workspace=WORKSPACE, timeout_seconds=300
    )
    request = request_of(sleeper, name)

    before = pair.takeovers()
    sleeper.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: pair.takeovers() > before, "the other has taken over", timeout=60)
        wait_until(lambda: f"sandbox {name}: taken over" in other.log, "it has both", timeout=60)
    finally:
        sleeper.process.send_signal(signal.SIGCONT)

    with refused(UNAVAILABLE):
        list(watch)
    for gateway in pair.gateways:
        pair.answer_through(gateway)
    assert pair.holder_and_other()[0] is other

    with refused(UNAVAILABLE, "moved", "it has not run"):
        held.result()
    assert decide(other, name, "approve") == request
    moved = other.client.get_session(name, workspace=WORKSPACE)
    assert until_available(lambda: moved.exec(["echo", "ran"]), "the retry runs").stdout == "ran\n"
    moved.delete()


def test_pods_stay_where_they_are_while_the_database_is_down(pair, postgres):
    holder, other = pair.holder_and_other()

    with Interactive(other.stub, exec_request(pair.sandboxes[0], "cat")) as session:
        session.send(stdin=b"before")
        session.expect(b"before")
        postgres.crash()
        try:
            for gateway in pair.gateways:
                with refused(UNAVAILABLE, "database"):
                    gateway.client.list_all_for_all_workspaces()
            session.send(stdin=b"during")
            session.expect(b"during")
        finally:
            postgres.start()

        for gateway in pair.gateways:
            pair.answer_through(gateway)
        session.end_input()
        assert session.finish().exit_code == 0
    assert pair.holder_and_other()[0] is holder
