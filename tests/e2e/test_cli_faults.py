"""The CLI against a stand-in gateway, for what the real one cannot be made to do."""

import concurrent.futures
import contextlib
import json
import socket
import threading

import grpc
import pytest
from google.protobuf import json_format
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness import programs
from harness.certificates import Identity
from harness.terminal import Terminal

CA = Identity("CN=ca")
MIB = 1024 * 1024
ESCAPES = "\x1b]0;title\x07\u009b2J\u202e"


class StandIn(openshell_pb2_grpc.OpenShellServicer):
    """A test gives it the RPCs that it needs, as attributes, before it serves."""

    def __init__(self, folder, stack):
        self.env = {"XDG_CONFIG_HOME": str(folder), "TERM": "xterm"}
        self.folder = folder / "openshell/gateways/test"
        self.stack = stack

    def register(self, port, client=None, ca=CA):
        client = client or Identity("CN=client", CA)
        (self.folder / "mtls").mkdir(parents=True)
        (self.folder / "mtls/ca.crt").write_bytes(ca.certificate)
        (self.folder / "mtls/tls.crt").write_bytes(client.certificate)
        (self.folder / "mtls/tls.key").write_bytes(client.key)
        metadata = {"name": "test", "gateway_endpoint": f"https://127.0.0.1:{port}"}
        (self.folder / "metadata.json").write_text(json.dumps(metadata))
        self.env["OPENSHELL_GATEWAY"] = "test"

    def serve(self, identity=None, **registration):
        identity = identity or Identity("CN=server", CA)
        credentials = grpc.ssl_server_credentials(
            [(identity.key, identity.certificate)], CA.certificate, require_client_auth=True
        )
        server = grpc.server(concurrent.futures.ThreadPoolExecutor(20))
        openshell_pb2_grpc.add_OpenShellServicer_to_server(self, server)
        self.register(server.add_secure_port("127.0.0.1:0", credentials), **registration)
        server.start()
        self.stack.callback(server.stop, None)

    def cli(self, *arguments):
        return programs.run([programs.BIN / "openshell", *arguments], env=self.env, check=False)


@pytest.fixture
def stand_in(tmp_path):
    with contextlib.ExitStack() as stack:
        yield StandIn(tmp_path, stack)


def sandbox(name, phase=pb.SANDBOX_PHASE_READY, **status):
    return pb.Sandbox(metadata={"name": name}, status={"phase": phase, **status})


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"client": Identity("CN=a", CA, days=(-9, -2))}, "your client certificate expired on 20"),
        ({"client": Identity("CN=a", CA, days=(2, 9))}, "client certificate is not valid until"),
        ({"client": Identity("CN=a", Identity("CN=b"))}, "did not accept your client certificate"),
        ({"identity": Identity("CN=a", CA, days=(-9, -2))}, "gateway's certificate expired on"),
        ({"ca": Identity("CN=ca")}, "its CA was replaced"),
    ],
)
def test_each_certificate_fault_has_its_own_message(stand_in, setting, words):
    stand_in.serve(**setting)
    result = stand_in.cli("sandbox", "list")
    assert result.returncode == 1
    assert words in result.stderr


@pytest.mark.parametrize("name", ["ca.crt", "tls.crt", "tls.key"])
def test_a_damaged_file_is_named(stand_in, name):
    stand_in.serve()
    (stand_in.folder / "mtls" / name).write_text("oops")
    assert f": {name} " in stand_in.cli("sandbox", "list").stderr


def test_certificates_saved_on_windows_work(stand_in):
    stand_in.Health = lambda *_: pb.HealthResponse()
    stand_in.serve()
    for file in (stand_in.folder / "mtls").iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert "Status: Connected" in stand_in.cli("status").stdout


def test_a_port_that_is_not_a_gateways(stand_in):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        stand_in.register(server.getsockname()[1])
        assert "nothing is listening on 127.0.0.1:" in stand_in.cli("sandbox", "list").stderr

        def hang_up():
            connection, _ = server.accept()
            connection.close()

        server.listen()
        threading.Thread(target=hang_up).start()
        assert "no TLS handshake" in stand_in.cli("sandbox", "list").stderr


def test_a_gateways_text_cannot_drive_the_terminal(stand_in):
    hostile = sandbox(ESCAPES, conditions=[{"type": "Ready", "message": ESCAPES}])
    stand_in.ListSandboxes = lambda *_: pb.ListSandboxesResponse(sandboxes=[hostile])
    stand_in.GetSandbox = lambda *_: pb.SandboxResponse(sandbox=hostile)
    stand_in.StopSandbox = lambda _, call: call.abort(grpc.StatusCode.INTERNAL, "é%" + ESCAPES)
    stand_in.serve()

    for arguments in ("list", "list --names", "get a", "stop a"):
        result = stand_in.cli("sandbox", *arguments.split())
        shown = result.stdout + result.stderr
        assert r"\x1b]0;title\x07" in shown
        assert shown.replace("\n", "").isprintable()
    assert result.stderr.startswith("Error: é%")


def test_list_pages_through_everything(stand_in):
    def page(request, call):
        assert request.workspace_scope.workspace == "default"
        assert dict(call.invocation_metadata())["user-agent"].startswith("nacre-cli/")
        assert call.time_remaining() < 100
        first = int(request.page_token or 0)
        return pb.ListSandboxesResponse(
            sandboxes=[sandbox(f"s{n}") for n in range(first, first + 7)],
            next_page_token=str(first + 7) if first < 700 else "",
        )

    stand_in.ListSandboxes = page
    stand_in.serve()
    assert stand_in.cli("sandbox", "list", "--names").stdout.split() == [
        f"s{n}" for n in range(707)
    ]
    some = stand_in.cli("sandbox", "list", "--names", "--offset", "6", "--limit", "2")
    assert some.stdout == "s6\ns7\n"


def test_deletes_share_the_connection_at_once(stand_in):
    together = threading.Barrier(8, timeout=20)
    peers = set()

    def delete(request, call):
        peers.add(call.peer())
        if request.name in (f"s{n}" for n in range(8)):
            together.wait()
        return pb.DeleteSandboxResponse(outcome=pb.DELETION_OUTCOME_COMPLETED)

    stand_in.DeleteSandbox = delete
    stand_in.serve()
    result = stand_in.cli("sandbox", "delete", *(f"s{n}" for n in range(40)))
    assert result.stdout.splitlines() == [f"✓ Deleted sandbox s{n}" for n in range(40)]
    assert len(peers) == 1


@pytest.mark.parametrize(
    ("events", "status", "size", "words"),
    [
        ([20 * MIB, {"exit_code": 0}], 0, 20 * MIB, ""),
        ([65 * MIB, {"exit_code": 0}], 1, 0, "the limit is 64 MiB"),
        ([3], 1, 3, "did not say how the command ended"),
        ([{"exit_code": 256}], 255, 0, ""),
    ],
)
def test_unusual_exec_streams(stand_in, events, status, size, words):
    stand_in.ExecSandbox = lambda *_: (
        pb.ExecSandboxEvent(stdout={"data": b"x" * event})
        if isinstance(event, int)
        else pb.ExecSandboxEvent(exit=event)
        for event in events
    )
    stand_in.serve()
    result = stand_in.cli("sandbox", "exec", "-n", "a", "true")
    assert (result.returncode, len(result.stdout)) == (status, size)
    assert words in result.stderr


def test_create_sends_its_flags_shows_events_and_gives_the_cause_of_an_error(stand_in):
    requests = []
    seen = threading.Event()

    def create(request, _):
        requests.append(request)
        return pb.SandboxResponse(sandbox=sandbox("a", pb.SANDBOX_PHASE_PROVISIONING))

    def watch(*_):
        yield pb.SandboxStreamEvent(event={"message": "Pulling layer 2 of 5"})
        seen.wait(20)
        cause = {"type": "Ready", "status": "False", "message": "no such image"}
        yield pb.SandboxStreamEvent(
            sandbox=sandbox("a", pb.SANDBOX_PHASE_ERROR, conditions=[cause])
        )

    stand_in.CreateSandbox, stand_in.WatchSandbox = create, watch
    stand_in.serve()
    flags = "--from i:1 --cpu 500m --memory 1Gi --disk 2G --gpu 2 --driver d --detach -- sleep 9"
    config = {"d": {"a": [1.5, True, None, "b"]}}
    flags = f"--driver-config-json {json.dumps(config, separators=',:')} {flags}"
    with Terminal([programs.BIN / "openshell", "sb", "create", *flags.split()], stand_in.env) as t:
        t.expect("Provisioning a: Pulling layer 2 of 5")
        seen.set()
        t.expect("entered the phase Error: no such image")
        t.expect("openshell sandbox delete a")
        assert t.wait() == 1

    [request] = requests
    limits = {"cpu": "500m", "memory": "1Gi", "ephemeral-storage": "2G"}
    assert dict(request.spec.template.resources["limits"]) == limits
    assert json_format.MessageToDict(request.spec.template.driver_config) == config
    assert request.spec.template.image == "i:1"
    assert request.spec.resource_requirements.gpu.count == 2
    assert request.spec.command == ["sleep", "9"]
    assert request.annotations == {"nacre/driver": "d", "nacre/outlive-command": "true"}


@pytest.mark.parametrize(
    ("name", "image"), [("base", "mirror.test/all/base:latest"), ("debian:12", "debian:12")]
)
def test_a_bare_name_comes_from_the_community_registry(stand_in, name, image):
    images = []

    def create(request, _):
        images.append(request.spec.template.image)
        return pb.SandboxResponse(sandbox=sandbox("a"))

    stand_in.CreateSandbox = create
    stand_in.serve()
    stand_in.env["OPENSHELL_COMMUNITY_REGISTRY"] = "mirror.test/all/"

    assert stand_in.cli("sandbox", "create", "--from", name).returncode == 0
    assert images == [image]


@pytest.mark.parametrize(
    ("command", "phase", "variable"),
    [
        ("create --name", pb.SANDBOX_PHASE_PROVISIONING, "OPENSHELL_PROVISION_TIMEOUT"),
        ("stop", pb.SANDBOX_PHASE_STOPPING, "OPENSHELL_LIFECYCLE_TIMEOUT"),
    ],
)
def test_a_variable_ends_the_wait_for_a_stuck_sandbox(stand_in, command, phase, variable):
    done = threading.Event()

    def reply(*_):
        return pb.SandboxResponse(sandbox=sandbox("a", phase))

    def watch(*_):
        done.wait(100)
        yield from ()

    stand_in.CreateSandbox, stand_in.StopSandbox, stand_in.WatchSandbox = reply, reply, watch
    stand_in.serve()
    stand_in.stack.callback(done.set)
    stand_in.env[variable] = "0"

    result = stand_in.cli("sandbox", *command.split(), "a")
    assert result.returncode == 1
    assert f"no news of sandbox 'a' within {variable}" in result.stderr


def test_the_insecure_variable_is_named_and_changes_nothing(stand_in):
    stand_in.serve(Identity("CN=server", Identity("CN=stranger")))
    usual = stand_in.cli("sandbox", "list")
    stand_in.env["OPENSHELL_GATEWAY_INSECURE"] = "true"

    result = stand_in.cli("sandbox", "list")
    assert "OPENSHELL_GATEWAY_INSECURE has no effect" in result.stderr
    assert result.returncode == 1
    assert result.stderr.endswith(usual.stderr)
