"""Profiles add types of provider, and say where their secrets may go."""

import contextlib
import json
import sqlite3

import grpc
import pytest
import yaml
from openshell._proto import openshell_pb2 as pb
from openshell._proto import sandbox_pb2

from harness.calls import refused, sh
from harness.clients import Client
from harness.gateway import SCOPE
from harness.network import allowing, set_policy
from harness.profiles import HOST, KEY, import_profile, profile, saved
from harness.providers import create_provider, failure, new_secret, rotate

Code = grpc.StatusCode
OTHER = "other.example.com"
PROFILE = ("provider", "profile")
REFRESH = {
    "strategy": "oauth2_client_credentials",
    "token_url": "https://login.example.com/token",
    "refresh_before_seconds": 120,
    "max_lifetime_seconds": 900,
}


@pytest.fixture(scope="module")
def gateway(network, driver):
    return network.gateway(driver)


@pytest.fixture(scope="module")
def servers(network):
    return {host: network.serve(host) for host in (HOST, OTHER)}


def sent(sandbox, servers, host, path):
    """The token that reaches the server, or else the refusal."""
    servers[host].requests.clear()
    said = sh(sandbox, f'curl -sS -H "Authorization: ${KEY}" https://{host}{path} 2>&1; true')
    return next((seen.headers["Authorization"] for seen in servers[host].requests), said)


def exported(gateway, name, *flags, **options):
    return yaml.safe_load(gateway.cli(*PROFILE, "export", name, *flags, **options).stdout)


@pytest.mark.parametrize("release", [None, "0.0.72", "0.0.111"])
def test_each_cli_takes_a_profile_through_its_life(gateway, release):
    def cli(*arguments):
        return gateway.cli(*arguments, release=release).stdout

    path = saved(gateway, profile("life", REFRESH, annotations={"team": "007"}))
    assert "lint passed" in cli(*PROFILE, "lint", "-f", path)
    assert "Imported 1 provider profile." in cli(*PROFILE, "import", "-f", path)
    assert "exists" in failure(gateway, *PROFILE, "import", "-f", path, release=release)
    listed = json.loads(cli("provider", "list-profiles", "-o", "json"))
    assert {"life", "github", "aws"} <= {each["id"] for each in listed}

    document = exported(gateway, "life", release=release)
    assert document["credentials"][0]["refresh"].items() >= REFRESH.items()
    assert document["endpoints"][0]["access"] == "read-only"
    assert document["binaries"] == ["/usr/bin/curl"]

    update = (*PROFILE, "update", "life", "-f", saved(gateway, document | {"description": "new"}))
    cli(*update)
    assert "version 2" in failure(gateway, *update, release=release)
    assert exported(gateway, "life")["description"] == "new"

    assert "Deleted provider profile 'life'." in cli(*PROFILE, "delete", "life")
    assert "not found" in failure(gateway, *PROFILE, "export", "life")


def test_the_sdk_reads_shared_profiles_in_its_own_dialect(gateway):
    with gateway.channel() as channel:
        stub = type(gateway.stub)(channel)
        github = stub.GetProviderProfile(pb.GetProviderProfileRequest(id="github")).profile

    assert github.endpoints[0].enforcement == sandbox_pb2.NETWORK_ENFORCEMENT_MODE_ENFORCE


def test_every_built_in_profile_can_be_copied(gateway, tmp_path):
    listed = json.loads(gateway.cli("provider", "list-profiles", "-o", "json").stdout)
    copies = [each | {"id": f"my-{each['id']}"} for each in listed if each["source"] == "builtin"]
    for copy in copies:
        text = "\ufeff" + json.dumps(copy, indent=1).replace("\n", "\r\n")
        (tmp_path / f"{copy['id']}.json").write_text(text)

    assert f"Imported {len(copies)} " in gateway.cli(*PROFILE, "import", "--from", tmp_path).stdout
    assert exported(gateway, "my-aws-s3")["endpoints"][0]["credential_signing"] == "sigv4"
    assert "built in" in failure(gateway, *PROFILE, "delete", "github")


def credential(**fields):
    return {"credentials": [{"name": "token", "env_vars": [KEY]} | fields]}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"id": "Crm"}, "id: must be"),
        ({"id": "gh"}, "reserved"),
        ({"endpoint": []}, "endpoints"),
        ({"endpoints": [{"host": HOST}]}, "endpoints[0]: needs a port"),
        ({"discovery": {"credentials": ["other"]}}, "no credential other"),
        ({"files": [{"path": "/etc/x"}]}, "files"),
        (credential(env_vars=["A-B"]), "credentials[0].env_vars: a key must"),
        (credential(token_grant={"token_endpoint": "https://a.example.com"}), "SPIFFE"),
        (credential(token_grant_owners=["a"]), "token_grant_owners: needs SPIFFE"),
        (credential(refresh={"strategy": "aws_sts_assume_role"}), "aws_sts_assume_role"),
        (credential(refresh={"strategy": "google_service_account_jwt"}), "google_service_account"),
        (credential(refresh=REFRESH | {"token_url": "http://a.example.com"}), "https://"),
    ],
)
def test_one_bad_profile_stops_the_whole_import(gateway, change, reason):
    good, bad = saved(gateway, profile("good")), saved(gateway, profile("bad") | change)
    said = failure(gateway, *PROFILE, "import", "-f", good, "-f", bad)

    assert reason in said
    assert bad.name in said
    assert "not found" in failure(gateway, *PROFILE, "export", "good")


def test_a_profile_binds_secrets_and_adds_its_rule(gateway, servers):
    secret = new_secret()
    import_profile(gateway, profile("crm"))
    create = ("provider", "create", "--name", "crm", "--type", "crm")
    assert "must not be empty" in failure(gateway, *create, "--runtime-credentials")
    gateway.cli(*create, "--from-existing", env=gateway.env | {KEY: secret})

    spec = allowing(HOST, OTHER)
    spec.providers.append("crm")
    sandbox = gateway.create("crm", spec=spec)
    assert sent(sandbox, servers, HOST, "/v1") == sent(sandbox, servers, HOST, "/v1/a") == secret
    assert "not meant for" in sent(sandbox, servers, HOST, "/v2")
    assert "not meant for" in sent(sandbox, servers, OTHER, "/v1")

    document = exported(gateway, "crm")
    document["endpoints"][0]["host"] = OTHER
    gateway.cli(*PROFILE, "update", "crm", "-f", saved(gateway, document))
    assert sent(sandbox, servers, OTHER, "/v1") == secret
    assert "not meant for" in sent(sandbox, servers, HOST, "/v1")
    assert "in use" in failure(gateway, *PROFILE, "delete", "crm")

    set_policy(gateway, sandbox, allowing(HOST))
    assert sent(sandbox, servers, OTHER, "/v1/a") != secret
    gateway.cli("settings", "set", "crm", "--key", "providers_v2_enabled", "--value", "true")
    assert sent(sandbox, servers, OTHER, "/v1/a") == secret


def binding(provider, *attached):
    spec = allowing(
        OTHER, {"host": HOST, "port": 443, "credential_binding": {"provider": provider}}
    )
    spec.providers.extend(attached)
    return spec


def test_a_policy_binds_only_a_provider_whose_profile_has_no_endpoints(gateway, servers):
    secret = new_secret()
    import_profile(gateway, profile("open", endpoints=[]))
    create_provider(gateway, "open", "open", **{KEY: secret})
    create_provider(gateway, "closed", OTHER_TOKEN=secret)

    with refused(Code.FAILED_PRECONDITION, "not attached"):
        gateway.create(spec=binding("open"))
    sandbox = gateway.create(spec=binding("open", "open", "closed"))
    assert sent(sandbox, servers, HOST, "/") == secret
    assert "not meant for" in sent(sandbox, servers, OTHER, "/")

    with refused(Code.FAILED_PRECONDITION, "has no endpoints"):
        set_policy(gateway, sandbox, binding("closed"))
    with refused(Code.INVALID_ARGUMENT, "global"):
        request = pb.UpdateConfigRequest(policy=binding("open").policy, **{"global": True})
        gateway.stub.UpdateConfig(request)

    set_policy(gateway, sandbox, allowing(HOST))
    assert "not meant for" in sent(sandbox, servers, HOST, "/")


def test_status_follows_a_provider_from_attach_to_detach(gateway):
    create_provider(gateway, "watched", config=[f"endpoints={HOST}"], TOKEN="one")
    gateway.create("watcher")
    target = {"workspace_scope": SCOPE, "sandbox": "watcher", "provider": "watched"}

    def status(receipt=""):
        request = pb.GetSandboxProviderStatusRequest(receipt_id=receipt, **target)
        return gateway.stub.GetSandboxProviderStatus(request).status

    def state(receipt=""):
        return status(receipt).state

    attached = gateway.stub.AttachSandboxProvider(pb.AttachSandboxProviderRequest(**target))
    assert state(attached.receipt.receipt_id) == pb.PROVIDER_READINESS_STATE_READY
    ready = status()
    assert ready.operation.operation_id == attached.receipt.receipt_id
    assert ready.operation.state == pb.CONFIG_UPDATE_OPERATION_STATE_APPLIED
    assert ready.operation.target_revision.provider_target == attached.receipt.desired
    assert ready.observed.credentials_installed
    assert ready.observed.policy_hash in gateway.cli("policy", "get", "watcher", "-ojson").stdout
    assert ready.observed.policy_hash

    rotate(gateway, "watched", TOKEN="two")
    stale = status(attached.receipt.receipt_id).operation
    assert stale.state == pb.CONFIG_UPDATE_OPERATION_STATE_SUPERSEDED
    assert state(attached.receipt.receipt_id) == pb.PROVIDER_READINESS_STATE_SUPERSEDED
    assert state() == pb.PROVIDER_READINESS_STATE_READY

    gateway.cli("provider", "update", "watched", "--credential-expires-at", "TOKEN=1")
    assert state() == pb.PROVIDER_READINESS_STATE_WITHHELD
    assert not status().observed.credentials_installed
    command = ("sandbox", "provider", "status", "watcher", "watched")
    assert "Reason: credential_expired" in gateway.cli(*command).stdout
    assert '"superseded"' in gateway.cli(*command, "--receipt", stale.operation_id, "-ojson").stdout

    gateway.cli("sandbox", "stop", "watcher")
    assert not status().HasField("observed")
    assert status().operation.state == pb.CONFIG_UPDATE_OPERATION_STATE_PENDING
    detached = gateway.stub.DetachSandboxProvider(pb.DetachSandboxProviderRequest(**target))
    assert state(detached.receipt.receipt_id) == pb.PROVIDER_READINESS_STATE_REVOKED


def test_a_workspaces_admin_has_only_its_own_profiles_and_no_token_url(gateway):
    gateway.cli("workspace", "create", "--name", "team")
    client = Client(gateway).join()
    there = ("--workspace", "team")
    gateway.cli("workspace", "member", "add", *there, "--subject", client.name, "--role", "admin")

    own = (*PROFILE, "import", *there, "-f", saved(gateway, profile("ours")))
    client.cli(*own)
    assert "admin" in client.refusal(*own, "--global")
    assert "admin role" in client.refusal(*own[:-1], saved(gateway, profile("far", REFRESH)))
    assert "not found" in failure(gateway, *PROFILE, "export", "ours")

    gateway.cli("workspace", "delete", "team")
    gateway.cli("workspace", "create", "--name", "team")
    assert "not found" in failure(gateway, *PROFILE, "export", "ours", *there)


def test_a_profile_that_was_edited_in_the_database_gets_no_secret(new_gateway):
    gateway = new_gateway().start()
    import_profile(gateway, profile("crm"))
    create_provider(gateway, "crm", "crm", **{KEY: new_secret()})
    gateway.stop()

    [path] = gateway.folder.rglob("*.db")
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        where = "WHERE kind = 'provider-profile'"
        [[body]] = database.execute(f"SELECT body FROM objects {where}")
        database.execute(f"UPDATE objects SET body = ? {where}", [body.replace(b"crm.", b"bad.")])

    gateway.start()
    assert exported(gateway, "crm")["endpoints"][0]["host"] == "bad.example.com"
    with refused(Code.DATA_LOSS, "altered"):
        gateway.create(spec=pb.SandboxSpec(providers=["crm"]))
