"""Who may call what, in which workspace, and how much."""

import json
import uuid

import grpc
import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness.calls import refused
from harness.clients import Client, channel_as, token_identity
from harness.gateway import SCOPE
from harness.schema import call, methods

ROLES = ["invited", "user", "workspace admin", "admin"]

# The least role for each RPC. A new one fails the walk until it is given its place here.
NEEDS = {
    "invited": "EnrolClient",
    "user": """
        Health GetGatewayInfo GetCurrentUser RenewClient CheckHost ListImages
        GetWorkspace ListWorkspaces ListWorkspaceMembers
        CreateSandbox GetSandbox ListSandboxes StartSandbox StopSandbox DeleteSandbox
        WatchSandbox GetSandboxLogs ExecSandbox ExecSandboxInteractive RenewSandbox
        SuspendSandbox ResumeSandbox UpdateSandbox BeginRootfsTarStaging
        UpdateConfig GetSandboxConfig GetGatewayConfig GetSandboxPolicyStatus ListSandboxPolicies
        ExplainPolicy CreateSshSession RevokeSshSession ForwardTcp
        ExposeService GetService ListServices DeleteService
        GetProvider ListProviders ListSandboxProviders AttachSandboxProvider DetachSandboxProvider
        ListProviderProfiles GetProviderProfile LintProviderProfiles
        GetProviderRefreshStatus GetSandboxProviderStatus
        GetInferenceRoute GetClusterInference GetDraftPolicy GetDraftHistory
        CreateSnapshot ListSnapshots DeleteSnapshot ForkSandbox
        GetSandboxTemplate ListSandboxTemplates
        Stat List Read ReadTree Write Remove
    """,
    "workspace admin": """
        AddWorkspaceMember RemoveWorkspaceMember
        CreateSandboxTemplate DeleteSandboxTemplate
        CreateProvider UpdateProvider DeleteProvider
        ConfigureProviderRefresh RotateProviderCredential DeleteProviderRefresh
        SetInferenceRoute SetClusterInference DeleteInferenceRoute
        ApproveDraftChunk ApproveAllDraftChunks RejectDraftChunk
        EditDraftChunk UndoDraftChunk ClearDraftChunks
    """,
    "admin": """
        InviteClient ListClients RevokeClient CreateWorkspace DeleteWorkspace
        ListApprovals WatchApprovals DecideApproval
        PullImage LoadImage BuildImage RemoveImage
        ReadAudit VerifyAudit
        ImportProviderProfiles UpdateProviderProfiles DeleteProviderProfile GetProviderCredentials
    """,
}
LEAST_ROLE = {name: role for role, names in NEEDS.items() for name in names.split()}


def outcome(channel, name, /, **fields):
    try:
        call(channel, name, **fields)
    except grpc.RpcError as error:
        return error.code(), error.details()
    return StatusCode.OK, ""


def member(gateway, verb, workspace, client, *flags):
    arguments = ["--workspace", workspace, "--subject", client.name, *flags]
    return gateway.cli("workspace", "member", verb, *arguments)


@pytest.fixture(scope="module")
def secret(gateway):
    """A sandbox in the workspace `hidden`."""
    gateway.cli("workspace", "create", "--name", "hidden")
    return gateway.client.create(workspace="hidden", name="plans")


@pytest.mark.parametrize("role", ROLES)
def test_each_rpc_needs_its_role(gateway, role):
    client = Client(gateway, "--role", "admin" if role in ("admin", "invited") else "user")
    if role == "workspace admin":
        member(gateway, "remove", "default", client)
        member(gateway, "add", "default", client, "--role", "admin")

    invited = role == "invited"
    channel = (
        channel_as(gateway, *token_identity(client.token)) if invited else client.join().channel()
    )
    with channel:
        codes = {name: outcome(channel, name)[0] for name in methods()}

    denied = {name for name, code in codes.items() if code == StatusCode.PERMISSION_DENIED}
    unserved = {name for name, code in codes.items() if code == StatusCode.UNIMPLEMENTED}
    above = {name for name, least in LEAST_ROLE.items() if ROLES.index(least) > ROLES.index(role)}
    unlisted = methods().keys() - LEAST_ROLE.keys()

    assert LEAST_ROLE.keys() <= methods().keys()
    assert (denied, unserved) == ((above | unlisted, set()) if invited else (above, unlisted))


def naming(message, workspace, sandbox):
    """The fields of a request that point at a workspace and a sandbox."""
    fields = {}
    for field in message.fields:
        if field.name == "workspace_scope" and workspace:
            fields[field.name] = {"workspace": workspace}
        elif field.name == "workspace" and workspace:
            fields[field.name] = workspace
        elif field.name in ("name", "sandbox") and field.type == field.TYPE_STRING:
            fields[field.name] = sandbox
        elif field.name in ("start", "init", "target") and field.message_type:
            fields[field.name] = naming(field.message_type, workspace, sandbox)
        elif field.name == "command" and not field.message_type:
            fields[field.name] = ["true"]
    return fields


def test_another_workspaces_things_look_like_things_that_are_not_there(gateway, secret):
    nothing = str(uuid.uuid4())
    with Client(gateway).join().channel() as channel:

        def answers(workspace, sandbox):
            found = {}
            for name, method in methods().items():
                code, text = outcome(channel, name, **naming(method.input_type, workspace, sandbox))
                found[name] = code, text.replace(sandbox, "S").replace(workspace or "W", "W")
            return found

        hidden = answers("hidden", secret.name)
        assert hidden == answers("absent", "dreams")
        assert hidden["GetSandbox"][0] == hidden["ExecSandbox"][0] == StatusCode.NOT_FOUND

        # Older clients send an id, and no workspace.
        for workspace in (None, "default"):
            assert answers(workspace, secret.id) == answers(workspace, nothing)
        assert answers(None, "hidden")["GetWorkspace"] == answers(None, "absent")["GetWorkspace"]

        assert [w.metadata.name for w in call(channel, "ListWorkspaces").workspaces] == ["default"]
        with refused(StatusCode.PERMISSION_DENIED, "admin"):
            call(channel, "ListSandboxes", workspace_scope={"all_workspaces": {}})

    assert gateway.client.get(secret.name, workspace="hidden").phase == pb.SANDBOX_PHASE_READY


def test_a_user_cannot_change_global_settings(gateway, tmp_path):
    (tmp_path / "policy.yaml").write_text("version: 1\n")
    client = Client(gateway).join()

    flags = ["--global", "--yes"]
    assert "admin" in client.refusal("policy", "set", *flags, "--policy", tmp_path / "policy.yaml")
    assert "admin" in client.refusal("policy", "delete", *flags)


def test_a_client_invited_to_a_workspace_works_there_without_saying_so(gateway):
    gateway.cli("workspace", "create", "--name", "team", "--label", "tier=gold")
    client = Client(gateway, "--workspace", "team").join()

    client.cli("sandbox", "create", "--name", "ours", "--detach")
    assert gateway.client.get("ours", workspace="team").workspace == "team"
    assert "ours" in client.cli("sandbox", "list", release="0.0.72").stdout
    there = ["--workspace", "team", "-n", "ours", "--", "echo", "hi"]
    assert client.cli("sandbox", "exec", *there, release="0.0.111").stdout == "hi\n"
    assert "yours are: team" in client.refusal("sandbox", "list", "--workspace", "default")

    [team] = json.loads(client.cli("workspace", "list", "--output", "json").stdout)
    assert (team["name"], team["labels"]) == ("team", {"tier": "gold"})


def test_a_workspace_goes_only_when_empty_and_takes_its_members_along(gateway):
    gateway.cli("workspace", "create", "--name", "brief", release="0.0.111")
    client = Client(gateway, "--workspace", "brief").join()
    gateway.client.create(workspace="brief", name="blocker")

    assert "blocker" in gateway.cli("workspace", "delete", "brief", check=False).stderr
    assert "cannot be deleted" in gateway.cli("workspace", "delete", "default", check=False).stderr
    gateway.client.delete("blocker", workspace="brief")

    there = ["--workspace", "brief"]
    provider = ["--name", "key", "--type", "openai", "--credential", "OPENAI_API_KEY=k"]
    gateway.cli("provider", "create", *there, *provider)
    gateway.cli("inference", "set", *there, "--provider", "key", "--model", "m", "--no-verify")
    assert "providers" in gateway.cli("workspace", "delete", "brief", check=False).stderr
    gateway.cli("provider", "delete", *there, "key")
    assert "Deleted" in gateway.cli("workspace", "delete", "brief", release="0.0.111").stdout

    gateway.cli("workspace", "create", "--name", "brief")
    assert "yours are: none" in client.refusal("sandbox", "list")
    with refused(StatusCode.NOT_FOUND):
        call(gateway.channel(), "GetInferenceRoute", workspace="brief")


@pytest.mark.parametrize("name", ["", "Upper", "-a", "a-", "a--b", "a/b", "n" * 64])
def test_a_bad_workspace_name_is_refused(gateway, name):
    with refused(StatusCode.INVALID_ARGUMENT, "lower-case"):
        call(gateway.channel(), "CreateWorkspace", name=name)


def test_a_workspaces_admin_adds_users_but_no_admins(gateway, secret):
    gateway.cli("workspace", "create", "--name", "club")
    chair, guest = Client(gateway).join(), Client(gateway).join()
    member(gateway, "add", "club", chair, "--role", "admin")
    add = ["workspace", "member", "add", "--subject", guest.name, "--workspace"]

    assert "gateway's admins" in chair.refusal(*add, "club", "--role", "admin")
    assert "admin role" in chair.refusal(*add, "default")
    assert "not found" in chair.refusal(*add, secret.workspace)
    chair.cli(*add, "club")

    listing = ["workspace", "member", "list", "--workspace", "club"]
    assert json.loads(guest.cli(*listing, "-o", "json").stdout) == [
        {"subject": chair.name, "role": "admin"},
        {"subject": guest.name, "role": "user"},
    ]
    assert chair.name not in guest.cli(*listing, "--offset", "1", release="0.0.111").stdout


def test_removing_a_member_ends_its_streams_there(gateway, sandbox):
    client = Client(gateway).join()
    with client.channel() as channel:
        request = pb.WatchSandboxRequest(
            workspace_scope=SCOPE, sandbox=sandbox.sandbox.name, follow_status=True
        )
        events = openshell_pb2_grpc.OpenShellStub(channel).WatchSandbox(request, timeout=60)
        next(events)
        member(gateway, "remove", "default", client)

        with refused(StatusCode.PERMISSION_DENIED, "not a member"):
            list(events)
        call(channel, "Health")


def test_quotas_count_each_clients_own_sandboxes_across_a_restart(new_gateway):
    gateway = new_gateway("--client-max-sandboxes", "1").start()
    gateway.flags += ["--port", str(gateway.port)]
    plain, favoured = Client(gateway).join(), Client(gateway, "--max-sandboxes", "2").join()
    create = ["sandbox", "create", "--detach"]

    for caller in (gateway, gateway, favoured, favoured):
        caller.cli(*create)
    plain.cli(*create, "--name", "only")
    gateway.restart()

    assert "quota of 1" in plain.refusal(*create)
    assert "quota of 2" in favoured.refusal(*create)
    plain.cli("sandbox", "delete", "only")
    plain.cli(*create)


def test_one_clients_rate_limit_does_not_touch_another(new_gateway):
    gateway = new_gateway("--grpc-rate-limit-window-seconds", "3600").start()
    hasty, calm = Client(gateway, "--rate-limit", "10").join(), Client(gateway).join()

    with hasty.channel() as channel:
        codes = [outcome(channel, "Health")[0] for _ in range(12)]

    # Joining took two calls.
    assert codes == [StatusCode.OK] * 8 + [StatusCode.RESOURCE_EXHAUSTED] * 4
    assert "rate limit of 10 calls in 3600 s" in hasty.refusal("sandbox", "list")
    calm.cli("sandbox", "list")
