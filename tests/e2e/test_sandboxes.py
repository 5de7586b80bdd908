"""Creating, finding, watching and deleting sandboxes, through SDK 0.1.7."""

import contextlib
import re
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import openshell
import pytest
from grpc import StatusCode
from openshell._proto import datamodel_pb2
from openshell._proto import openshell_pb2 as pb

from harness.approvals import Agent
from harness.calls import Output, exec_request, refused, sh
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.processes import sleepers, start_sleeper


@pytest.fixture(autouse=True)
def start_empty(gateway):
    gateway.delete_sandboxes()


def create_request(**fields):
    return pb.CreateSandboxRequest(**{"workspace_scope": SCOPE, "spec": {}} | fields)


def names(client, **options):
    return [sandbox.name for sandbox in client.list_all(workspace=WORKSPACE, **options)]


def watch(stub, name, **fields):
    request = pb.WatchSandboxRequest(
        workspace_scope=SCOPE, sandbox=name, follow_status=True, **fields
    )
    events = stub.WatchSandbox(request, timeout=30)
    return (event.sandbox.status.phase for event in events if event.HasField("sandbox"))


def test_health_gives_the_version(client):
    assert re.match(r"\d+\.\d+\.\d+", client.health().version)


def test_create_says_provisioning_and_the_first_get_says_ready(client):
    created = client.create(workspace=WORKSPACE)
    found = client.get(created.name, workspace=WORKSPACE)

    assert (created.phase, found.phase) == (pb.SANDBOX_PHASE_PROVISIONING, pb.SANDBOX_PHASE_READY)
    assert (found.id, found.workspace) == (str(uuid.UUID(created.id)), WORKSPACE)
    assert re.fullmatch("[a-z0-9-]{1,19}", created.name)


def test_the_context_manager_never_sleeps(gateway):
    code = """
        import time, openshell
        naps = []
        time.sleep = naps.append
        for _ in range(10):
            with openshell.Sandbox(workspace="default") as sandbox:
                assert sandbox.exec(["true"]).exit_code == 0
        print(naps)
    """
    assert gateway.python("0.1.7", code) == []
    assert names(gateway.client) == []


def test_get_gives_back_what_was_asked_for(stub):
    spec = pb.SandboxSpec(environment={"COLOUR": "teal"})
    stub.CreateSandbox(
        create_request(name="kept", spec=spec, labels={"a": "b"}, annotations={"c": "d é"})
    )

    found = stub.GetSandbox(pb.GetSandboxRequest(workspace_scope=SCOPE, name="kept")).sandbox

    assert found.spec.environment == {"COLOUR": "teal"}
    assert (found.metadata.labels["a"], found.metadata.annotations["c"]) == ("b", "d é")
    assert abs(found.metadata.created_time.seconds - time.time()) < 60
    assert found.metadata.resource_version > 0


def test_a_specs_variables_reach_commands(gateway):
    spec = pb.SandboxSpec(
        environment={"A": "spec", "B": "spec"}, template={"environment": {"A": "t", "C": "t"}}
    )

    assert sh(gateway.create(spec=spec), "echo $A $B $C", env={"B": "exec"}) == "spec exec t\n"


def test_a_name_may_have_253_bytes(gateway):
    assert sh(gateway.create("n" * 253), "echo hi") == "hi\n"


def test_of_many_creates_with_one_name_one_wins(client):
    def create(_):
        try:
            client.create(workspace=WORKSPACE, name="wanted")
        except grpc.RpcError as error:
            return error.code()
        return StatusCode.OK

    with ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(create, range(8)))

    assert (codes.count(StatusCode.OK), codes.count(StatusCode.ALREADY_EXISTS)) == (1, 7)


def test_no_sandbox_runs_under_a_policy_that_is_not_stored(gateway, client):
    # The first write of a sandbox is an insert, and the one that adds its policy an update.
    trigger = "refuse BEFORE UPDATE ON objects BEGIN SELECT RAISE(FAIL, 'no room'); END"

    with contextlib.ExitStack() as undo:
        database = sqlite3.connect(gateway.state / "gateway.db")
        undo.callback(database.close)
        database.execute(f"CREATE TRIGGER {trigger}")
        undo.callback(database.execute, "DROP TRIGGER refuse")

        with refused(StatusCode.UNAVAILABLE, "no room"):
            client.create(workspace=WORKSPACE, name="unstored")

    assert sh(gateway.create("unstored"), "echo hi") == "hi\n"


def test_an_unknown_sandbox_is_not_found(client, stub):
    for call in (client.get, client.delete):
        with refused(StatusCode.NOT_FOUND, "nobody"):
            call("nobody", workspace=WORKSPACE)
    with refused(StatusCode.NOT_FOUND, "nobody"):
        client.exec("nobody", ["true"], workspace=WORKSPACE)
    with refused(StatusCode.NOT_FOUND, "nobody"):
        next(watch(stub, "nobody"))


def test_another_workspace_does_not_reach_the_sandbox(gateway, client):
    gateway.create("mine")

    with refused(StatusCode.NOT_FOUND):
        client.get("mine", workspace="elsewhere")

    everywhere = pb.ListSandboxesRequest(
        workspace_scope=datamodel_pb2.WorkspaceSelector(all_workspaces={})
    )
    assert len(gateway.stub.ListSandboxes(everywhere).sandboxes) == 1


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"name": "n" * 254}, "name"),
        ({"name": "../up"}, "name"),
        ({"name": "two\nlines"}, "name"),
        ({"labels": {"a key": "x"}}, "labels"),
        ({"labels": {"key": "a,b=c"}}, "labels"),
        ({"spec": {"environment": {"A=B": "x"}}}, "spec.environment"),
        ({"spec": {"environment": {"OPENSHELL_X": "x"}}}, "spec.environment"),
    ],
)
def test_a_bad_field_is_named_in_the_details(client, stub, fields, culprit):
    with refused(StatusCode.INVALID_ARGUMENT, culprit) as caught:
        stub.CreateSandbox(create_request(**fields))

    [violation] = openshell.errors.from_grpc_error(caught.value).field_violations
    assert violation.field.startswith(culprit)
    assert violation.description
    assert names(client) == []


def test_errors_carry_a_reason_for_programs(client):
    with refused(StatusCode.NOT_FOUND) as caught:
        client.get("nobody", workspace=WORKSPACE)

    assert caught.value.error_info.reason
    assert caught.value.error_info.domain


@pytest.mark.parametrize(
    ("spec", "culprit"),
    [
        ({"template": {"runtime_class_name": "kata"}}, "runtime_class_name"),
        ({"template": {"labels": {"team": "blue"}}}, "template.labels"),
        ({"template": {"labels": {"nacre.sandbox": "another"}}}, "reserved"),
        ({"template": {"annotations": {"note": "any"}}}, "template.annotations"),
        ({"template": {"agent_socket": "/tmp/agent"}}, "agent_socket"),
        ({"template": {"driver_config": {"a": 1}}}, "driver_config"),
        ({"template": {"resources": {"limits": {"hugepages": "1"}}}}, "resources"),
        ({"resource_requirements": {"gpu": {"count": 1}}}, "gpu"),
        ({"restart_policy": 9}, "restart_policy"),
        ({"providers": ["no-such-provider"]}, "provider"),
    ],
)
def test_what_would_not_be_enforced_is_refused(client, spec, culprit):
    with pytest.raises(grpc.RpcError) as caught:
        client.create(workspace=WORKSPACE, spec=pb.SandboxSpec(**spec))

    assert culprit in caught.value.details().lower()
    assert names(client) == []


@pytest.mark.parametrize(
    "marks", [{"labels": {"a": "b"}}, {"annotations": {"a": "b"}}, {"runtime_class_name": "runc"}]
)
def test_only_an_admin_marks_a_container_or_pod(gateway, marks):
    with Agent(gateway).sdk() as client, refused(StatusCode.PERMISSION_DENIED, "admin"):
        client.create(workspace=WORKSPACE, spec=pb.SandboxSpec(template=marks))


def test_a_spec_field_from_a_later_release_is_refused(client):
    field_99 = b"\x98\x06\x01"

    with pytest.raises(grpc.RpcError, match="99"):
        client.create(workspace=WORKSPACE, spec=pb.SandboxSpec.FromString(field_99))
    assert names(client) == []


def test_selectors_pick_by_label(gateway, client):
    gateway.create("one", labels={"team": "red", "example.com/tier": "1"})
    gateway.create("two", labels={"team": "red", "example.com/tier": "2"})
    gateway.create("three", labels={"team": "redder"})

    assert sorted(names(client, label_selector="team=red")) == ["one", "two"]
    assert names(client, label_selector=" team = red , example.com/tier=2") == ["two"]
    assert names(client, label_selector="team=blue") == []
    with refused(StatusCode.INVALID_ARGUMENT, "selector"):
        names(client, label_selector="=red")


def test_pages_hold_each_sandbox_once_even_as_others_go(gateway, client):
    made = [gateway.create(f"page-{n}").sandbox.name for n in range(5)]
    pages = client.list(workspace=WORKSPACE, page_size=2)

    first = [sandbox.name for sandbox in next(pages).items]
    client.delete(first[0], workspace=WORKSPACE)
    rest = [[sandbox.name for sandbox in page.items] for page in pages]

    assert [first, *rest] == [made[:2], made[2:4], made[4:]]


def test_pages_are_cut_after_selecting(gateway, client):
    for n in range(6):
        gateway.create(f"page-{n}", labels={"odd": str(n % 2)})

    pages = client.list(workspace=WORKSPACE, page_size=2, label_selector="odd=1")

    assert [len(page.items) for page in pages] == [2, 1]


@pytest.mark.parametrize("fields", [{"page_size": -1}, {"page_token": "nonsense"}])
def test_bad_paging_is_refused(stub, fields):
    with refused(StatusCode.INVALID_ARGUMENT, *fields):
        stub.ListSandboxes(pb.ListSandboxesRequest(workspace_scope=SCOPE, **fields))


def test_a_watch_can_stop_at_ready(client, stub):
    name = client.create(workspace=WORKSPACE).name

    assert list(watch(stub, name, stop_on_terminal=True))[-1] == pb.SANDBOX_PHASE_READY


def test_a_filter_may_name_only_so_many_sources(stub, sandbox):
    name, sources = sandbox.sandbox.name, ["gateway"] * 65

    with refused(StatusCode.INVALID_ARGUMENT, "log_sources", "64"):
        next(watch(stub, name, log_sources=sources))
    with refused(StatusCode.INVALID_ARGUMENT, "sources", "64"):
        stub.GetSandboxLogs(
            pb.GetSandboxLogsRequest(workspace_scope=SCOPE, sandbox=name, sources=sources)
        )
    assert next(watch(stub, name, log_sources=sources[:64])) == pb.SANDBOX_PHASE_READY


def test_a_watch_follows_a_sandbox_to_its_end(stub, sandbox):
    phases = watch(stub, sandbox.sandbox.name)
    assert next(phases) == pb.SANDBOX_PHASE_READY

    sandbox.delete()

    assert list(phases)[-1] == pb.SANDBOX_PHASE_DELETING


def test_delete_ends_everything_before_it_answers(gateway, client, stub):
    sandbox = gateway.create("reused")
    sh(sandbox, "touch /sandbox/old /tmp/old")
    seconds, _ = start_sleeper(sandbox)

    result = sandbox.delete()

    assert (result.outcome, result.sandbox_id) == (openshell.DeletionOutcome.COMPLETED, sandbox.id)
    assert sleepers(seconds) == []
    assert list(gateway.state.rglob(f"*{sandbox.id}*")) == []
    assert sandbox.delete(allow_missing=True).outcome == openshell.DeletionOutcome.ALREADY_ABSENT
    assert sh(gateway.create("reused"), "find /sandbox /tmp -name old") == ""


def test_delete_ends_a_running_exec(client, stub, sandbox):
    output = Output(stub.ExecSandbox(exec_request(sandbox, "sh", "-c", "echo a; sleep 300")))
    output.expect(b"a")

    sandbox.delete()

    with refused(StatusCode.UNAVAILABLE):
        output.finish()
    wait_until(lambda: names(client) == [], "it is gone")


def test_a_retried_create_happens_once(client, stub):
    request = create_request(request_id=str(uuid.uuid4()))

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(stub.CreateSandbox, [request] * 4))
    replies.append(stub.CreateSandbox(request))

    assert len({reply.sandbox.metadata.id for reply in replies}) == 1
    assert len(names(client)) == 1


def test_a_request_id_cannot_be_used_for_another_request(client, stub):
    request_id = str(uuid.uuid4())
    stub.CreateSandbox(create_request(name="first", request_id=request_id))

    with pytest.raises(grpc.RpcError, match="request_id"):
        stub.CreateSandbox(create_request(name="second", request_id=request_id))
    assert names(client) == ["first"]


def test_a_retried_delete_spares_a_successor(gateway, client, stub):
    first = gateway.create("heir")
    request = pb.DeleteSandboxRequest(
        workspace_scope=SCOPE, name="heir", request_id=str(uuid.uuid4())
    )
    stub.DeleteSandbox(request)
    second = gateway.create("heir")

    assert stub.DeleteSandbox(request).sandbox_id == first.id
    assert client.get("heir", workspace=WORKSPACE).id == second.id


def test_a_retried_exec_runs_once(stub, sandbox):
    request = exec_request(sandbox, "sh", "-c", "echo ran >>log", request_id=str(uuid.uuid4()))
    Output(stub.ExecSandbox(request)).finish()

    with pytest.raises(grpc.RpcError, match="request_id"):
        list(stub.ExecSandbox(request))
    assert sh(sandbox, "cat log") == "ran\n"


def test_an_exec_given_up_while_its_receipt_is_stored_never_starts(gateway, stub, sandbox):
    request = exec_request(sandbox, "sh", "-c", "echo ran >>log", request_id=str(uuid.uuid4()))

    with contextlib.closing(sqlite3.connect(gateway.state / "gateway.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        with refused(StatusCode.DEADLINE_EXCEEDED):
            list(stub.ExecSandbox(request, timeout=0.5))
        stub.Health(pb.HealthRequest())

    def retry():
        with contextlib.suppress(grpc.RpcError):
            return list(stub.ExecSandbox(request))

    wait_until(retry, "the request_id is free again", timeout=5)
    assert sh(sandbox, "cat log") == "ran\n"
