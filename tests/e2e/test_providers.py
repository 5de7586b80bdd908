"""Keeping providers: the commands, NVIDIA's clients, attachment, and the secrets at rest."""

import base64
import concurrent.futures
import contextlib
import json
import os
import sqlite3

import grpc
import pytest
import yaml
from openshell._proto import datamodel_pb2
from openshell._proto import openshell_pb2 as pb

from harness.calls import refused, sh
from harness.clients import Client
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.programs import RELEASES_WITH_CLI
from harness.providers import (
    PLACEHOLDER,
    create_provider,
    failure,
    files_holding,
    new_secret,
    rotate,
)

Code = grpc.StatusCode


@pytest.fixture(autouse=True)
def tidy(gateway):
    yield
    gateway.delete_sandboxes()
    if left := names(gateway):
        gateway.cli("provider", "delete", *left)


def names(gateway, *flags):
    return gateway.cli("provider", "list", "--names", *flags).stdout.split()


def described(gateway, name):
    return json.loads(gateway.cli("provider", "get", name, "--output", "json").stdout)


def provider(name, version=0, **fields):
    return datamodel_pb2.Provider(metadata={"name": name, "resource_version": version}, **fields)


def create(stub, name, request_id="", **fields):
    wanted = provider(name, **{"type": "generic", "credentials": {"KEY": "x"}} | fields)
    request = pb.CreateProviderRequest(
        workspace_scope=SCOPE, provider=wanted, request_id=request_id
    )
    return stub.CreateProvider(request).provider


def update(stub, name, **fields):
    request = pb.UpdateProviderRequest(workspace_scope=SCOPE, provider=provider(name, **fields))
    return stub.UpdateProvider(request).provider


def test_a_provider_is_created_shown_changed_and_deleted(gateway):
    secret = new_secret()
    create_provider(gateway, "hub", "gh", GH_TOKEN=secret)
    gateway.cli(
        "provider", "update", "hub", "--credential-expires-at=GH_TOKEN=2099-01-01T01:00:00+01:00"
    )

    document = described(gateway, "hub")
    assert (document["type"], document["credential_keys"]) == ("github", ["GH_TOKEN"])
    assert document["credential_expires_at_ms"] == {"GH_TOKEN": 4070908800000}
    assert document["resource_version"] == 2
    assert "api.github.com" in document["endpoints"]
    assert json.loads(gateway.cli("provider", "list", "-o", "json").stdout) == [document]
    assert gateway.cli("provider", "list").stdout.split()[4:] == ["hub", "github", "1", "0"]

    shown = gateway.cli("provider", "get", "hub").stdout
    assert "Credential keys: GH_TOKEN" in shown
    assert secret not in shown

    gateway.cli("provider", "update", "hub", "--credential-expires-at", "GH_TOKEN=0")
    assert described(gateway, "hub")["credential_expires_at_ms"] == {}

    assert "not found" in failure(gateway, "provider", "delete", "nothing", "hub")
    assert names(gateway) == []


@pytest.mark.parametrize(
    ("kind", "variable", "host"),
    [
        ("nvidia", "NVIDIA_API_KEY", "integrate.api.nvidia.com"),
        ("openai", "OPENAI_API_KEY", "api.openai.com"),
        ("anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com"),
        ("claude", "CLAUDE_API_KEY", "api.anthropic.com"),
        ("github", "GITHUB_TOKEN", "github.com"),
    ],
)
def test_each_type_knows_its_variables_and_endpoints(gateway, kind, variable, host):
    command = ["provider", "create", "--name", "p", "--type", kind, "--from-existing"]

    assert variable in failure(gateway, *command)
    gateway.cli(*command, env=gateway.env | {variable: "x", "OTHER_API_KEY": "y"})

    document = described(gateway, "p")
    assert document["credential_keys"] == [variable]
    assert host in document["endpoints"]


def test_the_key_of_another_server_is_not_for_the_usual_one(gateway):
    url = "https://models.example.com/v1"
    create_provider(gateway, "p", "openai", config=[f"OPENAI_BASE_URL={url}"], OPENAI_API_KEY="x")

    assert described(gateway, "p")["endpoints"] == [url]


def test_a_generic_provider_says_that_it_needs_endpoints(gateway):
    assert "--config endpoints=" in create_provider(gateway, "p", KEY="x").stderr
    assert gateway.cli("provider", "update", "p", "--config", "endpoints=a.example").stderr == ""


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--type opnai --credential A=SECRET", "not one of: anthropic,"),
        ("--type generic --credential SECRET", "no variable of that name"),
        ("--type generic --credential SECRET-=x", "a variable's name"),
        ("--type generic --credential OPENSHELL_A=SECRET", "reserved"),
        ("--type generic --credential A=SECRET\r\nHost:b", "line break"),
        ("--type generic --credential A=" + "SECRET" * 2000, "limit of 8192"),
        ("--type generic --credential A=", "must not be empty"),
        ("--type generic --credential-file A=/dev/null", "is empty"),
        ("--type generic --from-existing", "no usual variables"),
        ("--type generic --credential A=x --config endpoint=a.example", "did you mean endpoints"),
        ("--type generic --credential A=x --config endpoints=*.com", "endpoint 1"),
        ("--type openai --credential A=x --config base_url=http://a", "mean OPENAI_BASE_URL"),
        ("--type openai --config OPENAI_BASE_URL=localhost:1", "must start with http"),
        ("--type openai --config OPENAI_BASE_URL=http://u:SECRET@a.example", "user name"),
        ("--type openai", "--from-existing"),
    ],
    ids=lambda value: value[:60],
)
def test_bad_input_is_explained_and_not_repeated(gateway, flags, words):
    said = failure(gateway, "provider", "create", "--name", "p", *flags.split(" "))

    assert words in said
    assert "SECRET" not in said
    assert names(gateway) == []


def test_replies_hold_no_secret_and_can_be_sent_back(stub):
    secret = new_secret()
    created = create(stub, "p", "once", credentials={"A": secret, "B": secret}, config={"c": "d"})
    assert (
        create(stub, "p", "once", credentials={"A": secret, "B": secret}, config={"c": "d"})
        == created
    )
    assert dict(created.credentials) == {"A": "REDACTED", "B": "REDACTED"}

    created.credentials["B"] = ""
    request = pb.UpdateProviderRequest(workspace_scope=SCOPE, provider=created)
    updated = stub.UpdateProvider(request).provider
    assert (dict(updated.credentials), dict(updated.config)) == ({"A": "REDACTED"}, {"c": "d"})
    assert updated.metadata.id == created.metadata.id
    assert list(stub.ListProviders(pb.ListProvidersRequest(workspace_scope=SCOPE)).providers) == [
        updated
    ]

    with refused(Code.ABORTED, "version 2"):
        stub.UpdateProvider(request)
    with refused(Code.INVALID_ARGUMENT, "cannot change"):
        update(stub, "p", type="openai")
    with refused(Code.ALREADY_EXISTS, "provider update"):
        create(stub, "p")
    with refused(Code.NOT_FOUND, "elsewhere"):
        stub.GetProvider(
            pb.GetProviderRequest(name="p", workspace_scope={"workspace": "elsewhere"})
        )


def test_updates_at_once_lose_nothing(gateway, stub):
    keys = [f"KEY_{n}" for n in range(16)]
    create(stub, "p")
    with concurrent.futures.ThreadPoolExecutor(len(keys)) as pool:
        list(pool.map(lambda key: update(stub, "p", credentials={key: "x"}), keys))

    assert sorted(described(gateway, "p")["credential_keys"]) == sorted(["KEY", *keys])


def test_lists_keep_their_order_and_come_in_pages(gateway, stub):
    for name in "cab":
        create(stub, name)
    update(stub, "c", config={"a": "b"})

    first = stub.ListProviders(pb.ListProvidersRequest(workspace_scope=SCOPE, page_size=2))
    rest = stub.ListProviders(
        pb.ListProvidersRequest(workspace_scope=SCOPE, page_token=first.next_page_token)
    )
    assert [p.metadata.name for p in (*first.providers, *rest.providers)] == ["c", "a", "b"]
    assert names(gateway, "--offset", "1", "--limit", "1", "--all-workspaces") == ["default/a"]


def test_commands_have_the_placeholders_of_what_is_attached_now(gateway):
    create_provider(gateway, "first", A="x")
    create_provider(gateway, "second", B="y")
    gateway.cli(
        *["sandbox", "create", "--name", "s", "--provider", "first", "--provider", "first"],
        *["--env", "A=own", "--detach", "--", "sh", "-c", "echo $A > /tmp/main"],
    )
    sandbox = gateway.client.get_session("s", workspace=WORKSPACE)

    def variables():
        return sh(sandbox, "echo ${A-none} ${B-none}").split()

    assert (
        wait_until(lambda: sandbox.exec(["cat", "/tmp/main"]).stdout, "it has run")
        == f"{PLACEHOLDER}A\n"
    )
    assert variables() == [PLACEHOLDER + "A", "none"]
    assert sh(sandbox, "echo $A", env={"A": "mine"}) == "mine\n"

    assert "Attached" in gateway.cli("sandbox", "provider", "attach", "s", "second").stdout
    assert "already" in gateway.cli("sandbox", "provider", "attach", "s", "second").stdout
    assert variables() == [PLACEHOLDER + "A", PLACEHOLDER + "B"]
    assert "detach` for: s" in failure(gateway, "provider", "delete", "first")

    assert "Detached" in gateway.cli("sandbox", "provider", "detach", "s", "first").stdout
    assert "was not" in gateway.cli("sandbox", "provider", "detach", "s", "first").stdout
    assert variables() == ["own", PLACEHOLDER + "B"]

    listed = json.loads(gateway.cli("sandbox", "provider", "list", "s", "-o", "json").stdout)
    assert [entry["name"] for entry in listed] == ["second"]


def test_two_providers_of_one_variable_never_meet(gateway, stub):
    for name, key in (("one", "A"), ("twin", "A"), ("other", "B")):
        create(stub, name, credentials={key: "x"})
    gateway.create("s", spec=pb.SandboxSpec(providers=["one", "other"]))

    with refused(Code.FAILED_PRECONDITION, "both set A"):
        gateway.create(spec=pb.SandboxSpec(providers=["one", "twin"]))
    with refused(Code.FAILED_PRECONDITION, "both set A"):
        update(stub, "other", credentials={"A": "x"})
    assert "both set A" in failure(gateway, "sandbox", "provider", "attach", "s", "twin")
    assert "not found" in failure(gateway, "sandbox", "provider", "attach", "s", "nothing")


def test_a_missing_provider_is_made_from_the_environment_only_when_asked(gateway):
    env = gateway.env | {"GH_TOKEN": new_secret()}
    command = ["--provider", "github", "--no-keep", "--", "printenv", "GH_TOKEN"]

    assert "not found" in failure(gateway, "sandbox", "create", *command, env=env)
    assert "export GITHUB_TOKEN" in failure(
        gateway, "sandbox", "create", "--auto-providers", *command
    )
    for _ in range(2):
        created = gateway.cli("sandbox", "create", "--auto-providers", *command, env=env)
        assert PLACEHOLDER + "GH_TOKEN" in created.stdout


def test_providers_add_rules_only_when_the_operator_says_so(new_gateway):
    gateway = new_gateway().start()
    kinds = ["claude", "codex", "copilot", "deepinfra", "github", "nvidia"]
    for kind in kinds:
        create(gateway.stub, kind, type=kind, credentials={kind.upper(): "x"})
    gateway.create("s", spec=pb.SandboxSpec(providers=kinds))

    def policy():
        return gateway.cli("policy", "get", "s", "--full").stdout

    assert "_provider_" not in policy()
    gateway.cli(
        "settings", "set", "--global", "--key=providers_v2_enabled", "--value=true", "--yes"
    )

    rules = yaml.safe_load(policy().rpartition("---\n")[2])["network_policies"]
    assert sorted(rules) == [f"_provider_{kind}" for kind in kinds]
    allowed = [rule["allow"] for rule in rules["_provider_github"]["endpoints"][0]["rules"]]
    assert [rule["path"] for rule in allowed if rule["method"] == "POST"] == ["/**/git-upload-pack"]

    (gateway.folder / "policy.yaml").write_text(policy())
    gateway.cli("policy", "set", "s", "--policy", gateway.folder / "policy.yaml")
    gateway.cli("sandbox", "provider", "detach", "s", "github")
    assert "_provider_github" not in policy()


@pytest.mark.parametrize("release", RELEASES_WITH_CLI)
def test_nvidias_cli_manages_providers(gateway, release):
    secret = new_secret()

    def cli(*arguments):
        env = gateway.env | {"ANTHROPIC_API_KEY": secret, "NO_COLOR": "1"}
        output = gateway.cli(*arguments, release=release, env=env).stdout
        assert secret not in output
        return output

    create_provider(gateway, "own", config=["endpoints=a.example"], release=release, KEY=secret)
    cli("provider", "create", "--name", "ai", "--type", "claude", "--from-existing")
    cli("provider", "update", "ai", "--from-existing")
    cli("provider", "update", "own", "--credential-expires-at", "KEY=4070908800000")

    assert "ANTHROPIC_API_KEY" in cli("provider", "get", "ai")
    assert cli("provider", "list", "--names").split() == ["own", "ai"]
    assert described(gateway, "own")["credential_expires_at_ms"] == {"KEY": 4070908800000}

    sandbox = gateway.create("s")
    cli("sandbox", "provider", "attach", "s", "own")
    assert sh(sandbox, "echo $KEY") == f"{PLACEHOLDER}KEY\n"
    assert "generic" in cli("sandbox", "provider", "list", "s")
    assert "Detached" in cli("sandbox", "provider", "detach", "s", "own")

    assert "Deleted provider own" in cli("provider", "delete", "own")
    assert "not found" in cli("provider", "delete", "own")


@pytest.mark.parametrize("release", RELEASES_WITH_CLI)
def test_the_older_sdks_create_a_sandbox_with_a_provider(gateway, release):
    create_provider(gateway, "p", KEY="x")
    code = """
        import inspect, json, openshell
        from openshell._proto import openshell_pb2 as pb

        known = inspect.signature(openshell.Sandbox).parameters
        options = {"workspace": "default"} if "workspace" in known else {}
        with openshell.Sandbox(spec=pb.SandboxSpec(providers=["p"]), **options) as sandbox:
            print(json.dumps(sandbox.exec(["printenv", "KEY"]).stdout))
    """
    assert gateway.python(release, code) == f"{PLACEHOLDER}KEY\n"


def test_providers_and_routes_belong_to_a_workspace(gateway):
    team = ["--workspace", "team"]
    gateway.cli("workspace", "create", "--name", "team")
    gateway.cli("provider", "create", *team, "--name=p", "--type=openai", "--credential=KEY=x")
    gateway.cli("inference", "set", *team, "--provider=p", "--model=m", "--no-verify")

    assert (names(gateway), names(gateway, "--all-workspaces")) == ([], ["team/p"])
    assert "Not configured" in gateway.cli("inference", "get").stdout
    assert "not found" in failure(gateway, "sandbox", "create", "--provider", "p")

    assert "still has providers" in failure(gateway, "workspace", "delete", "team")
    gateway.cli("provider", "delete", *team, "p")
    gateway.cli("workspace", "delete", "team")


def test_only_the_gateways_admin_sets_a_base_url(gateway):
    lead = Client(gateway).join()
    gateway.cli("workspace", "member", "remove", "--subject", lead.name)
    gateway.cli("workspace", "member", "add", "--subject", lead.name, "--role", "admin")
    loopback = f"--config=OPENAI_BASE_URL=http://127.0.0.1:{gateway.port}"
    command = ["provider", "create", "--name=p", "--type=openai", "--credential=KEY=x"]

    assert "gateway's admin" in lead.refusal(*command, loopback)
    lead.cli(*command)
    assert "gateway's admin" in lead.refusal("provider", "update", "p", loopback)

    gateway.cli("provider", "update", "p", loopback)
    lead.cli("provider", "update", "p", "--credential=KEY=y")
    assert "gateway's admin" in lead.refusal("provider", "update", "p", loopback + "/other")


def test_what_was_acknowledged_survives_a_kill_and_is_not_in_the_clear(new_gateway):
    gateway = new_gateway("--log-level", "trace").start()
    first, second = new_secret(), new_secret()
    create(gateway.stub, "p", "with-a-receipt", credentials={"KEY": first})
    rotate(gateway, "p", KEY=second)
    gateway.create("s")
    gateway.cli("sandbox", "provider", "attach", "s", "p")
    before = described(gateway, "p")
    gateway.kill()

    assert gateway.state / "gateway.db-wal" in files_holding(before["id"], gateway.folder)
    assert files_holding(first, gateway.folder) + files_holding(second, gateway.folder) == []
    assert (gateway.state / "provider.key").stat().st_mode & 0o777 == 0o600

    gateway.start()
    assert described(gateway, "p") == before
    sandbox = gateway.client.get_session("s", workspace=WORKSPACE)
    assert sh(sandbox, "echo $KEY") == f"{PLACEHOLDER}KEY\n"


@pytest.mark.parametrize(
    ("contents", "words"),
    [(None, "No such file"), (base64.b64encode(bytes(32)), "not the key"), (b"?", "in base64")],
    ids=["missing", "wrong", "damaged"],
)
def test_a_bad_key_locks_the_providers_and_loses_nothing(new_gateway, contents, words):
    gateway = new_gateway("--provider-key", "my.key").start()
    path = gateway.folder / "my.key"
    create(gateway.stub, "p")
    key = path.read_bytes()

    path.unlink()
    if contents:
        path.write_bytes(contents)
    gateway.restart()

    assert words in gateway.log
    assert names(gateway) == ["p"]
    assert sh(gateway.create(), "echo works") == "works\n"
    for attempt in (
        lambda: create(gateway.stub, "q"),
        lambda: update(gateway.stub, "p", credentials={"KEY": "y"}),
        lambda: gateway.create(spec=pb.SandboxSpec(providers=["p"])),
    ):
        with refused(Code.FAILED_PRECONDITION, "my.key", words, "Put their key back"):
            attempt()
    assert (path.read_bytes() if path.exists() else None) == contents

    path.write_bytes(b"\xef\xbb\xbf" + key.replace(b"\n", b"\r\n"))
    gateway.restart()
    assert update(gateway.stub, "p", config={"a": "b"}).metadata.resource_version == 2


def test_after_a_lost_key_one_can_start_afresh(new_gateway):
    gateway = new_gateway().start()
    create(gateway.stub, "p")
    os.remove(gateway.state / "provider.key")
    gateway.restart()

    gateway.cli("provider", "delete", "p")
    gateway.restart()
    assert create(gateway.stub, "p").metadata.resource_version == 1


def test_a_row_that_was_pointed_elsewhere_does_not_open(new_gateway):
    gateway = new_gateway().start()
    create(gateway.stub, "p", config={"endpoints": "good.example"})
    create(gateway.stub, "untouched")
    gateway.stop()

    with contextlib.closing(sqlite3.connect(gateway.state / "gateway.db")) as database, database:
        [(table,)] = database.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%body%'")
        [(body,)] = database.execute(f"SELECT body FROM {table} WHERE name = 'p'")
        edited = body.replace(b"good.example", b"else.example")
        database.execute(f"UPDATE {table} SET body = ? WHERE name = 'p'", [edited])
    gateway.start()

    with refused(Code.DATA_LOSS, "altered or damaged"):
        gateway.create(spec=pb.SandboxSpec(providers=["p"]))
    assert update(gateway.stub, "untouched", config={"a": "b"}).metadata.resource_version == 2
