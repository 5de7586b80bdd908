"""Revisions, the global policy and settings, through the RPCs."""

import contextlib
import sqlite3

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb
from openshell._proto import sandbox_pb2

from harness.calls import refused, sh
from harness.gateway import SCOPE, WORKSPACE
from harness.network import allowing
from harness.policies import config, rules, update, update_request

PROVIDER_RULES = "providers_v2_enabled"
TRUE = {"bool_value": True}
READ_ONLY = "NETWORK_ACCESS_PRESET_READ_ONLY"


@pytest.fixture
def name(sandbox):
    return sandbox.sandbox.name


@pytest.fixture
def global_changes(gateway):
    yield
    for key in ("policy", PROVIDER_RULES):
        update(gateway.stub, "", setting_key=key, delete_setting=True)


def status(stub, name, version=0):
    request = pb.GetSandboxPolicyStatusRequest(workspace_scope=SCOPE, sandbox=name, version=version)
    setattr(request, "global", not name)
    return stub.GetSandboxPolicyStatus(request)


def listed(stub, name, **fields):
    request = pb.ListSandboxPoliciesRequest(workspace_scope=SCOPE, sandbox=name, **fields)
    setattr(request, "global", not name)
    return stub.ListSandboxPolicies(request)


def described(stub, name):
    return stub.GetSandbox(pb.GetSandboxRequest(workspace_scope=SCOPE, name=name)).sandbox


def adding(host):
    return {"add_rule": {"rule_name": host, "rule": rules(host)["network_policies"][host]}}


def stored_rows(gateway):
    """Counts the rows of revisions and of ledgers, in a gateway that has stopped."""
    (path,) = gateway.state.glob("*.db")
    with contextlib.closing(sqlite3.connect(path)) as database:
        kinds = [kind for (kind,) in database.execute("SELECT kind FROM objects")]
    return kinds.count("policy"), kinds.count("ledger")


def test_a_revision_is_loaded_by_the_time_of_the_reply(stub, name):
    first = status(stub, name)
    reply = update(stub, name, policy=rules("a.test"))
    second = status(stub, name)

    assert (first.revision.version, first.revision.status) == (1, pb.POLICY_STATUS_LOADED)
    assert (reply.version, second.active_version) == (2, 2)
    assert second.revision.status == pb.POLICY_STATUS_LOADED
    assert second.revision.policy_hash == reply.policy_hash == config(stub, name).policy_hash
    assert second.revision.policy.filesystem == first.revision.policy.filesystem
    assert status(stub, name, 1).revision.status == pb.POLICY_STATUS_SUPERSEDED
    assert described(stub, name).status.current_policy_version == 2


def test_the_same_policy_again_makes_no_revision(stub, name):
    versions = [update(stub, name, policy=rules(host)).version for host in ("a.test",) * 2]
    assert versions == [2, 2]


def test_merges_at_the_same_time_lose_nothing(stub, name):
    hosts = [f"host{n}.test" for n in range(20)]
    calls = [
        stub.UpdateConfig.future(update_request(name, merge_operations=[adding(host)]))
        for host in hosts
    ]

    assert sorted(call.result().version for call in calls) == list(range(2, 22))
    assert set(config(stub, name).policy.network_policies) == set(hosts)
    statuses = [revision.status for revision in listed(stub, name).revisions]
    assert statuses == [pb.POLICY_STATUS_LOADED] + [pb.POLICY_STATUS_SUPERSEDED] * 20


def test_updates_that_meet_a_deletion_are_all_answered(gateway, stub):
    sandbox = gateway.create()
    calls = [
        stub.UpdateConfig.future(update_request(sandbox.sandbox.name, policy=rules(f"h{n}.test")))
        for n in range(30)
    ]
    sandbox.delete()

    allowed = {StatusCode.OK, StatusCode.FAILED_PRECONDITION, StatusCode.NOT_FOUND}
    assert {call.code() for call in calls} <= allowed


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "exactly one of"),
        ({"policy": rules(), "setting_key": PROVIDER_RULES}, "exactly one of"),
        ({"policy": rules(), "delete_setting": True}, "setting_key"),
        ({"policy": rules("*.com")}, "endpoints[0].host"),
        ({"policy": rules("a.test", protocol="gopher")}, "is not one of"),
        ({"policy": rules("_provider_x.test")}, "provider adds"),
        ({"policy": {"version": 1, "process": {"run_as_user": "5"}}}, "live sandbox"),
        ({"policy": {"version": 1, "filesystem": {"read_only": ["/root"]}}}, "live sandbox"),
        ({"merge_operations": [adding("a.test"), adding("*.com")]}, "host"),
        ({"policy": rules("a.test"), "annotations": {"nacre/driver": "x"}}, "at creation"),
        ({"setting_key": "providers_v2_enable", "setting_value": TRUE}, "did you mean"),
        (
            {"setting_key": "agent_policy_proposals_enabled", "setting_value": TRUE},
            "can only be false",
        ),
        ({"setting_key": PROVIDER_RULES, "setting_value": {"int_value": 1}}, "bool_value"),
        ({"setting_key": PROVIDER_RULES}, "bool_value"),
        ({"setting_key": "policy", "delete_setting": True}, "policy commands"),
    ],
)
def test_a_bad_update_changes_nothing(stub, name, fields, words):
    before = config(stub, name)
    with refused(StatusCode.INVALID_ARGUMENT, words):
        update(stub, name, **fields)
    assert config(stub, name) == before


def test_an_update_from_a_stale_read_is_refused(stub, name):
    read = described(stub, name).metadata.resource_version
    update(stub, name, policy=rules("a.test"), expected_resource_version=read)

    with refused(StatusCode.ABORTED, "resource version"):
        update(stub, name, policy=rules("b.test"), expected_resource_version=read)


def test_annotations_reach_the_revision_and_the_sandbox(stub, name):
    reply = update(stub, name, policy=rules("a.test"), annotations={"commit": "abc"})

    assert reply.annotations["commit"] == "abc"
    assert described(stub, name).metadata.annotations["commit"] == "abc"
    assert listed(stub, name).revisions[0].provenance == {"commit": "abc"}


def test_a_stopped_sandbox_takes_a_policy(stub, name):
    stub.StopSandbox(pb.StopSandboxRequest(workspace_scope=SCOPE, name=name))
    update(stub, name, policy=rules("a.test"))
    stub.StartSandbox(pb.StartSandboxRequest(workspace_scope=SCOPE, name=name))

    assert list(config(stub, name).policy.network_policies) == ["a.test"]


def test_revisions_outlive_a_crash_are_bounded_and_go_with_the_sandbox(new_gateway):
    gateway = new_gateway().start()
    gateway.create("s")
    for version in range(2, 106):
        update(gateway.stub, "s", policy=rules(f"v{version}.test"))
    update(gateway.stub, "s", setting_key=PROVIDER_RULES, setting_value=TRUE)

    gateway.kill()
    assert stored_rows(gateway) == (100, 1)
    stub = gateway.start().stub

    assert list(config(stub, "s").policy.network_policies) == ["v105.test"]
    assert config(stub, "s").settings[PROVIDER_RULES].value.bool_value
    assert status(stub, "s").revision.status == pb.POLICY_STATUS_LOADED
    assert list(status(stub, "s", 6).revision.policy.network_policies) == ["v6.test"]
    with refused(StatusCode.NOT_FOUND, "6 to 105"):
        status(stub, "s", 5)

    first = listed(stub, "s", page_size=70)
    rest = listed(stub, "s", page_size=70, page_token=first.next_page_token)
    versions = [revision.version for revision in [*first.revisions, *rest.revisions]]
    assert (versions, rest.next_page_token) == (list(range(105, 5, -1)), "")

    gateway.client.delete("s", workspace=WORKSPACE)
    gateway.create("s")
    assert config(stub, "s").version == 1
    gateway.stop()
    assert stored_rows(gateway) == (0, 0)


def test_the_global_policy_overrides_and_locks_until_it_is_deleted(new_gateway):
    gateway = new_gateway().start()
    name = gateway.create().sandbox.name
    update(gateway.stub, name, policy=rules("own.test"))
    version = update(gateway.stub, "", policy=rules("global.test")).version
    gateway.restart()
    stub = gateway.stub

    held = config(stub, name)
    assert list(held.policy.network_policies) == ["global.test"]
    assert held.policy_source == sandbox_pb2.POLICY_SOURCE_GLOBAL
    assert held.global_policy_version == version
    for fields in ({"policy": rules()}, {"merge_operations": [adding("a.test")]}):
        with refused(StatusCode.FAILED_PRECONDITION, "managed globally"):
            update(stub, name, **fields)

    deletions = [update(stub, "", setting_key="policy", delete_setting=True) for _ in range(2)]
    assert [reply.deleted for reply in deletions] == [True, False]
    assert list(config(stub, name).policy.network_policies) == ["own.test"]
    assert config(stub, name).config_revision != held.config_revision
    assert status(stub, "").revision.status == pb.POLICY_STATUS_SUPERSEDED
    assert list(status(stub, "").revision.policy.network_policies) == ["global.test"]
    assert update(stub, "", policy=rules("global.test")).version == version + 1


@pytest.mark.usefixtures("global_changes")
def test_the_global_policys_files_bind_new_sandboxes_only(gateway, stub, sandbox):
    files = {"read_only": ["/usr", "/bin", "/lib", "/lib64", "/etc", "/tmp", "/sandbox"]}
    update(stub, "", policy={"version": 1, "filesystem": files})
    later = gateway.create()

    assert later.exec(["touch", "/tmp/a"]).exit_code == 1
    assert sh(sandbox, "touch /tmp/a && echo written") == "written\n"
    assert "/tmp" in config(stub, sandbox.sandbox.name).policy.filesystem.read_write


@pytest.mark.usefixtures("global_changes")
def test_a_global_setting_wins_and_locks_until_it_is_deleted(stub, name):
    def held():
        setting = config(stub, name).settings[PROVIDER_RULES]
        return setting.value.bool_value, setting.scope

    assert held() == (False, sandbox_pb2.SETTING_SCOPE_UNSPECIFIED)
    update(stub, name, setting_key=PROVIDER_RULES, setting_value=TRUE)
    update(stub, "", setting_key=PROVIDER_RULES, setting_value={"bool_value": False})

    assert held() == (False, sandbox_pb2.SETTING_SCOPE_GLOBAL)
    with refused(StatusCode.FAILED_PRECONDITION, "managed globally"):
        update(stub, name, setting_key=PROVIDER_RULES, delete_setting=True)

    assert update(stub, "", setting_key=PROVIDER_RULES, delete_setting=True).deleted
    assert held() == (True, sandbox_pb2.SETTING_SCOPE_SANDBOX)


@pytest.mark.parametrize(
    ("reach", "words"),
    [
        ({"any_binary": True}, "every binary of"),
        ({"binaries": [{"path": "/bin/other"}]}, "every binary of"),
        ({"any_binary": True, "binaries": [{"path": "/bin/other"}]}, "either"),
    ],
)
def test_a_target_that_misstates_its_binaries_is_refused(gateway, reach, words):
    endpoint = {"host": "a.test", "port": 443, "protocol": "rest", "access": READ_ONLY}
    sandbox = gateway.create(spec=allowing(endpoint))
    addition = {
        "target": {"host": "a.test", "ports": [443], **reach},
        "rules": [{"allow": {"method": "POST", "path": "/a"}}],
    }
    request = pb.UpdateConfigRequest(
        workspace_scope=SCOPE,
        sandbox=sandbox.sandbox.name,
        merge_operations=[{"add_allow_rules": addition}],
    )
    with refused(StatusCode.INVALID_ARGUMENT, words):
        gateway.stub.UpdateConfig(request)
