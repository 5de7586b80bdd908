"""Gateways on one database serve as one. A sandbox is made on `home` and used through `away`."""

import contextlib
import hashlib
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness import audit
from harness.approvals import Agent, decide, guarded
from harness.calls import Interactive, Output, exec_request, refused, sh
from harness.certificates import Identity
from harness.clients import Client, channel_as
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.network import allowing, status_of
from harness.policies import rules, saved
from harness.processes import resident_bytes, sleepers, unique_seconds
from harness.providers import create_provider, new_secret, rotate
from harness.replicas import Replicas, through
from harness.tunnels import OpenSsh, Tunnel, start_echo

Code = grpc.StatusCode
MIB = 1 << 20


@pytest.fixture(scope="module")
def replicas(postgres):
    with contextlib.closing(Replicas(postgres)) as replicas:
        yield replicas


@pytest.fixture(scope="module")
def home(replicas):
    return replicas.add()


@pytest.fixture(scope="module")
def away(replicas, home):
    return replicas.add()


@pytest.fixture(scope="module")
def far(home, away):
    return through(away, home.create())


def stub_of(client, gateway):
    """For a client that may have joined through another gateway."""
    keys = ((client.keys / name).read_bytes() for name in ("tls.key", "tls.crt"))
    return openshell_pb2_grpc.OpenShellStub(channel_as(gateway, *keys))


def phases(gateway):
    return {each.name: each.phase for each in gateway.client.list_all_for_all_workspaces()}


def names(gateway):
    return list(phases(gateway))


def test_a_sandbox_lives_its_whole_life_through_the_other_gateway(home, away):
    name = home.create().sandbox.name
    away.cli("sandbox", "exec", "-n", name, "--", "sh", "-c", "echo kept > file")

    away.cli("sandbox", "stop", name)
    wait_until(lambda: phases(away)[name] == pb.SANDBOX_PHASE_STOPPED, "the list shows it stopped")
    away.cli("sandbox", "update", name, "--label=updated=yes", "--env=FILE=file")
    wait_until(
        lambda: name in away.cli("sandbox", "list", "--selector=updated=yes").stdout,
        "the list shows its label",
    )
    away.cli("sandbox", "start", name)
    assert away.cli("sandbox", "exec", "-n", name, "--", "sh", "-c", "cat $FILE").stdout == "kept\n"
    assert "Stopped" in away.cli("logs", name).stdout

    away.cli("sandbox", "delete", name)
    assert name not in names(home) + names(away)


def test_streams_arrive_whole_both_ways(away, far, tmp_path):
    data = os.urandom(8 * MIB)
    output = Output(away.stub.ExecSandbox(exec_request(far, "cat", stdin=data))).finish()
    assert (output.exit_code, output.stdout == data) == (0, True)

    (tmp_path / "data").write_bytes(data)
    away.cli("sandbox", "upload", far.sandbox.name, tmp_path / "data", "/sandbox/data")
    assert sh(far, "sha256sum < data").split()[0] == hashlib.sha256(data).hexdigest()

    with Interactive(away.stub, exec_request(far, "sh", "-c", "cat; exit 7")) as session:
        session.send(stdin=b"live")
        session.expect(b"live").end_input()
        assert session.finish().exit_code == 7


def test_a_refusal_is_the_holders_own(home, away, far):
    def refusal(gateway):
        with refused(Code.INVALID_ARGUMENT) as caught:
            list(gateway.stub.ExecSandbox(exec_request(far)))
        return caught.value.details(), caught.value.trailing_metadata()

    assert refusal(away) == refusal(home)


def test_a_cancellation_or_a_deadline_ends_the_command(away, far):
    seconds = unique_seconds()
    call = away.stub.ExecSandbox(exec_request(far, "sleep", seconds))
    wait_until(lambda: sleepers(seconds), "it runs")
    call.cancel()
    wait_until(lambda: not sleepers(seconds), "it has ended")

    with refused(Code.DEADLINE_EXCEEDED):
        list(away.stub.ExecSandbox(exec_request(far, "sleep", seconds), timeout=1))
    wait_until(lambda: not sleepers(seconds), "it has ended")


def test_a_stalled_client_holds_up_its_own_command_only(home, away, far):
    def memory():
        return resident_bytes(home.process.pid) + resident_bytes(away.process.pid)

    before = memory()
    stub = openshell_pb2_grpc.OpenShellStub(away.channel())
    call = stub.ExecSandbox(exec_request(far, "sh", "-c", "echo $$; exec cat /dev/zero"))
    pid = int(Output(call).expect(b"\n").stdout.partition(b"\n")[0])

    stalled = f'a=$(cat /proc/{pid}/stat); sleep 0.3; [ "$a" = "$(cat /proc/{pid}/stat)" ]'
    wait_until(lambda: far.exec(["sh", "-c", stalled]).exit_code == 0, "the command stalls")
    assert memory() - before < 128 * MIB
    call.cancel()
    wait_until(lambda: far.exec(["test", "-e", f"/proc/{pid}"]).exit_code, "it has ended")


def test_more_calls_are_relayed_than_one_connection_carries(away, far):
    request = pb.WatchSandboxRequest(workspace_scope=SCOPE, sandbox=far.sandbox.name)
    options = [("SingleThreadedUnaryStream", 1)]
    stubs = [openshell_pb2_grpc.OpenShellStub(away.channel(options)) for _ in range(2)]
    watches = [stub.WatchSandbox(request, timeout=100) for stub in stubs * 520]

    assert all(next(watch).HasField("sandbox") for watch in watches)
    assert sh(far, "echo served") == "served\n"
    for watch in watches:
        watch.cancel()


def test_a_tunnel_is_relayed_and_revoked_from_anywhere(away, far):
    assert OpenSsh(away, far).run("echo over ssh").stdout == "over ssh\n"

    with Tunnel(away.stub, far, start_echo(far)) as tunnel:
        tunnel.send(b"ping")
        assert tunnel.receive() == b"ping"
        away.stub.RevokeSshSession(pb.RevokeSshSessionRequest(token=tunnel.token))
        with refused(Code.UNAUTHENTICATED, "revoked"):
            tunnel.receive()


def test_an_older_client_is_answered_in_its_own_dialect(home, away, far):
    release = "0.0.111"
    command = ("policy", "get", far.sandbox.name, "--full")
    assert away.cli(*command, release=release).stdout == home.cli(*command, release=release).stdout

    command = ("sandbox", "exec", "-n", far.sandbox.name, "--", "echo", "old")
    assert away.cli(*command, release=release, input="").stdout == "old\n"


def test_a_relayed_caller_keeps_its_name_and_role(home, away, far):
    user = Client(away).join()
    user.cli("policy", "set", far.sandbox.name, "--policy", saved(away, rules("a.example.com")))
    assert f"{user.name} set policy" in home.cli("logs", far.sandbox.name).stdout

    home.cli("workspace", "create", "--name", "elsewhere")
    stranger = Client(away, "--workspace", "elsewhere").join()
    with refused(Code.NOT_FOUND):
        list(stub_of(stranger, away).ExecSandbox(exec_request(far, "true")))


def test_a_client_cannot_pass_for_another_by_a_relays_headers(home, away):
    user = Client(home).join()
    headers = [("nacre-caller-bin", (home.keys / "tls.crt").read_bytes()), ("nacre-dialect", "2")]
    answer = stub_of(user, away).GetCurrentUser(pb.GetCurrentUserRequest(), metadata=headers)
    assert (answer.subject, answer.roles) == (user.name, ["user"])


@pytest.mark.parametrize("removal", ["client", "member"])
def test_a_revocation_cuts_the_calls_that_are_open_on_another_gateway(home, away, far, removal):
    user = Client(home).join()
    stub = stub_of(user, home)
    output = Output(stub.ExecSandbox(exec_request(far, "sh", "-c", "echo up; sleep 300")))
    output.expect(b"up")

    if removal == "client":
        away.cli("client", "revoke", user.name)
    else:
        request = {"workspace_scope": SCOPE, "principal_subject": user.name}
        away.stub.RemoveWorkspaceMember(pb.RemoveWorkspaceMemberRequest(**request))

    for call in (output.finish, lambda: list(stub.ExecSandbox(exec_request(far, "true")))):
        with pytest.raises(grpc.RpcError) as caught:
            call()
        assert caught.value.code() in (Code.UNAUTHENTICATED, Code.PERMISSION_DENIED, Code.NOT_FOUND)


def test_of_two_creates_with_one_name_one_wins(home, away):
    def create(gateway, name):
        try:
            return gateway.client.create(workspace=WORKSPACE, name=name).id
        except grpc.RpcError as error:
            return error.code()

    with ThreadPoolExecutor(2) as pool:
        for name in (f"contested-{number}" for number in range(10)):
            outcomes = list(pool.map(create, (home, away), (name, name)))
            assert Code.ALREADY_EXISTS in outcomes
            for gateway in (home, away):
                session = gateway.client.get_session(name, workspace=WORKSPACE)
                assert session.id in outcomes
                assert sh(session, "echo won") == "won\n"
    assert names(home) == names(away)


def test_a_request_is_carried_out_once_wherever_it_is_repeated(home, away):
    request = pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={}, request_id=str(uuid.uuid4()))
    before = len(names(home))

    def create(gateway):
        with contextlib.suppress(grpc.RpcError):
            gateway.stub.CreateSandbox(request)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(create, (home, away)))
    assert home.stub.CreateSandbox(request) == away.stub.CreateSandbox(request)
    assert len(names(away)) == before + 1


@pytest.mark.parametrize(("verb", "outcome"), [("approve", (0, "ran\n")), ("reject", (126, ""))])
def test_a_decision_on_one_gateway_frees_a_command_held_on_the_other(home, away, verb, outcome):
    name = guarded(home)
    for called in (home, away):
        held = Agent(called).exec(name, "echo", "ran")
        request = decide(away, name, verb, *["--reason", "no"] * (verb == "reject"))
        assert (held.result().exit_code, held.result().stdout) == outcome
        assert home.cli("approval", "approve", request["id"], check=False).returncode == 1


def test_a_snapshot_is_used_where_it_is_kept(home, away, far):
    sh(far, "echo copied > original")
    away.cli("sandbox", "snapshot", far.sandbox.name, "kept")
    away.cli("sandbox", "create", "--name", "copy", "--from-snapshot", "kept", "--detach")
    assert away.cli("sandbox", "exec", "-n", "copy", "--", "cat", "original").stdout == "copied\n"

    away.cli("snapshot", "delete", "kept")
    assert "kept" not in home.cli("snapshot", "list").stdout


def test_the_audit_log_is_one_chain_with_each_command_in_it_once(home, away, far):
    near = away.create()
    routes = [through(gateway, sandbox) for gateway in (home, away) for sandbox in (near, far)]
    marks = [f"mark-{number}" for number in range(200)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda route, mark: route.exec(["echo", mark]), routes * 50, marks))

    def logged():
        commands = (record.get("arguments") or [""] for record in audit.records(away))
        return sorted(command[-1] for command in commands if command[-1] in marks)

    wait_until(lambda: len(logged()) >= len(marks), "both have written")
    assert logged() == sorted(marks)
    assert audit.verdict(home)["ok"]


def test_policies_and_secrets_bind_the_sandboxes_of_another_gateway(postgres, network, driver):
    server, url = network.serve("api.example.com"), "https://api.example.com/"

    def sent_secret():
        sh(sandbox, f'curl -s -H "Authorization: $TOKEN" {url}')
        return server.requests[-1].headers["Authorization"]

    with contextlib.closing(Replicas(postgres, driver, make=network.new_gateway)) as replicas:
        home, away = replicas.add(), replicas.add()
        first, second = new_secret(), new_secret()
        create_provider(away, "api", config=["endpoints=api.example.com"], TOKEN=first)
        spec = allowing("api.example.com", "other.example.com")
        spec.providers.append("api")
        sandbox = home.create(spec=spec)
        assert sent_secret() == first

        rotate(away, "api", TOKEN=second)
        assert sent_secret() == second

        network.serve("other.example.com")
        assert status_of(sandbox, "https://other.example.com/") == 200
        away.cli(
            "policy", "set", "--global", "--yes", "--policy", saved(away, rules("x.example.com"))
        )
        assert status_of(sandbox, "https://other.example.com/") != 200


def test_calls_are_relayed_under_the_operators_certificates(postgres, tmp_path):
    authority = Identity("CN=ours")
    server, client = Identity("CN=gateway", authority), Identity("CN=visitor", authority)
    files = {"cert": server.certificate + authority.certificate, "key": server.key}
    files["client-ca"] = authority.certificate
    for name, text in files.items():
        (tmp_path / name).write_bytes(text)

    flags = [f"--tls-{name}={tmp_path / name}" for name in files]
    with contextlib.closing(Replicas(postgres, *flags)) as replicas:
        home, away = replicas.add(), replicas.add()
        stub = openshell_pb2_grpc.OpenShellStub(channel_as(away, client.key, client.certificate))
        sandbox = home.create()
        assert Output(stub.ExecSandbox(exec_request(sandbox, "true"))).finish().exit_code == 0
        [record] = audit.about(home, sandbox, "ExecSandbox")
        assert record["caller"] == "visitor"


@pytest.mark.slow
def test_relaying_outlasts_the_gateways_certificates(postgres):
    with contextlib.closing(Replicas(postgres, "--certificate-lifetime", "8s")) as replicas:
        home, away = replicas.add(), replicas.add()
        name = home.create().sandbox.name
        wait_until(lambda: away.log.count("new certificates") >= 2, "the first has expired")
        home.restart()
        away.cli("sandbox", "exec", "-n", name, "--", "true")
        away.restart()


@pytest.mark.parametrize(
    ("missing", "words"), [("tls/ca.pem", "tls/ca.pem"), ("provider.key", "the provider key")]
)
def test_a_gateway_with_other_keys_does_not_start(replicas, home, missing, words):
    stranger = replicas.prepare()
    (stranger.state / missing).unlink()
    assert f"{words} differs from that of the gateway at 127.0.0.1:" in stranger.fail_to_start()


def test_a_copy_of_a_running_gateway_does_not_start(replicas, home):
    twin = replicas.prepare()
    (twin.state / "replica").write_text((home.state / "replica").read_text())
    assert "give each its own" in twin.fail_to_start()
