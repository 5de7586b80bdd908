"""The sandbox calls as SDKs 0.0.72 and 0.0.111 make them. test_older_sdks.py runs this."""

import time

import grpc
import openshell
import pytest
from openshell._proto import openshell_pb2 as pb

HAS_WORKSPACES = "workspace" in pb.GetSandboxRequest.DESCRIPTOR.fields_by_name
WHERE = {"workspace": "default"} if HAS_WORKSPACES else {}


@pytest.fixture
def client():
    with openshell.SandboxClient.from_active_cluster() as client:
        yield client
        for sandbox in client.list(**WHERE):
            client.delete(sandbox.name, **WHERE)


def create(client, **fields):
    request = pb.CreateSandboxRequest(**{"spec": pb.SandboxSpec()} | WHERE | fields)
    return client._stub.CreateSandbox(request).sandbox


def failure(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    assert caught.value.details()
    return caught.value


def test_the_context_manager_never_sleeps(client, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("the SDK slept"))

    with openshell.Sandbox(**WHERE) as sandbox:
        script = "cat; echo $A >&2; pwd; exit 3"
        result = sandbox.exec(["sh", "-c", script], stdin=b"in ", env={"A": "b"}, workdir="/tmp")

    assert (result.exit_code, result.stdout, result.stderr) == (3, "in /tmp\n", "b\n")
    assert client.list(**WHERE) == []


def test_create_get_and_delete(client):
    created = create(client, name="old", labels={"a": "b"})
    found = client._stub.GetSandbox(pb.GetSandboxRequest(name="old", **WHERE)).sandbox

    assert created.status.phase == pb.SANDBOX_PHASE_PROVISIONING
    assert found.status.phase == pb.SANDBOX_PHASE_READY
    assert (found.metadata.id, found.metadata.labels["a"]) == (created.metadata.id, "b")
    assert abs(found.metadata.created_at_ms / 1000 - time.time()) < 60
    assert client.delete("old", **WHERE) is True


def test_lists_take_offsets_and_selectors(client):
    for n in range(4):
        create(client, name=f"n{n}", labels={"odd": str(n % 2)})

    odd = client._stub.ListSandboxes(pb.ListSandboxesRequest(label_selector="odd=1", **WHERE))

    assert [sandbox.name for sandbox in client.list(limit=2, offset=1, **WHERE)] == ["n1", "n2"]
    assert client.list(offset=4, **WHERE) == []
    assert [sandbox.metadata.name for sandbox in odd.sandboxes] == ["n1", "n3"]


def test_watch_goes_by_id(client):
    request = pb.WatchSandboxRequest(
        id=create(client).metadata.id, follow_status=True, stop_on_terminal=True
    )

    *_, last = client._stub.WatchSandbox(request, timeout=30)

    assert last.sandbox.status.phase == pb.SANDBOX_PHASE_READY


def test_a_timeout_is_exit_124(client):
    assert client.create_session(**WHERE).exec(["sleep", "300"], timeout_seconds=1).exit_code == 124


def test_interactive_exec_goes_by_id(client):
    start = pb.ExecSandboxRequest(sandbox_id=create(client).metadata.id, command=["cat"])
    inputs = [pb.ExecSandboxInput(start=start), pb.ExecSandboxInput(stdin=b"hello")]

    *output, last = client._stub.ExecSandboxInteractive(iter(inputs), timeout=30)

    assert b"".join(event.stdout.data for event in output) == b"hello"
    assert (last.WhichOneof("payload"), last.exit.exit_code) == ("exit", 0)


def test_errors_have_their_codes(client):
    create(client, name="taken")

    assert failure(create, client, name="taken").code() == grpc.StatusCode.ALREADY_EXISTS
    assert failure(create, client, name="../up").code() == grpc.StatusCode.INVALID_ARGUMENT
    assert failure(client.get, "nobody", **WHERE).code() == grpc.StatusCode.NOT_FOUND
    assert failure(client.exec, "no-such-id", ["true"]).code() == grpc.StatusCode.NOT_FOUND


def test_what_would_not_be_enforced_is_refused(client):
    kata = pb.SandboxSpec(template={"runtime_class_name": "kata"})
    assert "runtime_class_name" in failure(create, client, spec=kata).details()

    if not HAS_WORKSPACES:
        claims = pb.SandboxSpec(template={"volume_claim_templates": {"a": 1}})
        assert "spec.template" in failure(create, client, spec=claims).details()

    assert client.list(**WHERE) == []
