"""Inviting, joining, renewing and revoking."""

import concurrent.futures
import json
import stat
import time

import grpc
import pytest
from cryptography import x509
from openshell._proto import openshell_pb2_grpc

from harness.calls import Output, exec_request, refused
from harness.certificates import Identity
from harness.clients import Client, channel_as, token_identity
from harness.gateway import wait_until
from harness.processes import sleepers, unique_seconds
from harness.programs import RELEASES_WITH_CLI
from harness.schema import call


def listed(gateway, name):
    clients = json.loads(gateway.cli("client", "list", "--output", "json").stdout)
    return {client["name"]: client for client in clients}[name]


def whoami(client):
    return json.loads(client.cli("whoami", "--output", "json").stdout)


def certificate_of(client):
    return x509.load_pem_x509_certificate((client.keys / "tls.crt").read_bytes())


def test_two_commands_enrol_a_user_of_the_default_workspace(gateway):
    client = Client(gateway)
    assert listed(gateway, client.name)["state"] == "invited"
    client.join()

    assert (whoami(client)["subject"], whoami(client)["roles"]) == (client.name, ["user"])
    entry = listed(gateway, client.name)
    assert (entry["state"], entry["role"], entry["workspaces"]) == ("active", "user", ["default"])
    assert stat.S_IMODE((client.keys / "tls.key").stat().st_mode) == 0o600
    assert (client.keys / "tls.key").read_bytes() != token_identity(client.token)[0]
    assert client.token not in gateway.log


@pytest.mark.parametrize("release", RELEASES_WITH_CLI)
def test_nvidias_cli_reads_what_join_wrote(gateway, release):
    client = Client(gateway, "--role", "admin").join()

    assert "Connected" in client.cli("status", release=release).stdout
    assert whoami(client)["roles"] == ["admin"]


def test_a_token_works_once_even_in_a_race(gateway):
    first, second = Client(gateway), Client(gateway)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        results = list(
            pool.map(lambda c: c.cli("gateway", "join", first.token, check=False), [first, second])
        )

    winner, loser = sorted(results, key=lambda result: result.returncode)
    assert (winner.returncode, loser.returncode) == (0, 1)
    assert "already been used" in loser.stderr
    assert "already been used" in first.refusal("gateway", "join", first.token)


def test_an_expired_token_says_so_and_the_name_can_be_invited_again(gateway):
    client = Client(gateway, "--ttl", "1s")
    wait_until(lambda: listed(gateway, client.name)["state"] == "expired", "it expires")

    assert "token expired at" in client.refusal("gateway", "join", client.token)
    assert whoami(Client(gateway, name=client.name).join())["subject"] == client.name


def test_a_mistyped_token_says_so_and_is_not_used_up(gateway):
    client = Client(gateway)
    token = client.token
    changed = token[:200] + ("A" if token[200] != "A" else "B") + token[201:]

    assert "mistyped" in client.refusal("gateway", "join", changed)
    assert "cut short" in client.refusal("gateway", "join", token[:-40])
    assert "not a valid token" in client.refusal("gateway", "join", "hunter2")

    folded = "\r\n".join(token[at : at + 72] for at in range(0, len(token), 72))
    client.cli("gateway", "join", "-", input=f'\ufeff"{folded}"\r\n')
    assert whoami(client)["subject"] == client.name


def test_a_replaced_or_revoked_token_says_so(gateway):
    old = Client(gateway)
    new = Client(gateway, name=old.name)
    assert "replaced" in old.refusal("gateway", "join", old.token)

    gateway.cli("client", "revoke", new.name)
    assert "token was revoked" in new.refusal("gateway", "join", new.token)


def test_a_taken_gateway_name_does_not_cost_the_token(gateway):
    client, other = Client(gateway).join(), Client(gateway)

    assert "--name" in client.refusal("gateway", "join", other.token)
    client.cli("gateway", "join", other.token, "--name", "second")
    assert whoami(client)["subject"] == other.name


def test_a_token_pins_its_gateways_ca(gateway, new_gateway):
    client, impostor = Client(gateway), new_gateway().start()

    refusal = client.refusal("gateway", "join", client.token, "--endpoint", impostor.endpoint)
    assert "not signed by the CA" in refusal
    client.join()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["admin"], "own operator"),
        (["a b"], "space"),
        (["n" * 65], "64 bytes"),
        (["n", "--ttl", "31d"], "30d"),
        (["n", "--role", "root"], "user, admin"),
        (["n", "--workspace", "nowhere"], "not found"),
    ],
)
def test_a_bad_invitation_is_refused(gateway, arguments, words):
    result = gateway.cli("client", "invite", *arguments, check=False)

    assert (result.returncode > 0, result.stdout) == (True, "")
    assert words in result.stderr


def test_a_key_that_cannot_be_certified_does_not_cost_the_token(gateway):
    client = Client(gateway)
    with (
        channel_as(gateway, *token_identity(client.token)) as channel,
        refused(grpc.StatusCode.INVALID_ARGUMENT, "public_key"),
    ):
        call(channel, "EnrolClient", public_key="AAAA")
    client.join()


def test_revoking_ends_open_streams_and_their_commands(gateway, sandbox):
    client, seconds = Client(gateway).join(), unique_seconds()
    assert "already exists" in gateway.cli("client", "invite", client.name, check=False).stderr

    with client.channel() as channel:
        request = exec_request(sandbox, "sh", "-c", f"echo up; sleep {seconds}")
        output = Output(openshell_pb2_grpc.OpenShellStub(channel).ExecSandbox(request, timeout=60))
        output.expect(b"up")
        gateway.cli("client", "revoke", client.name)

        with refused(grpc.StatusCode.UNAUTHENTICATED, "revoked"):
            output.finish()
        with refused(grpc.StatusCode.UNAUTHENTICATED, "revoked"):
            call(channel, "Health")
    wait_until(lambda: not sleepers(seconds), "the command has ended")


def test_a_revocation_outlasts_a_crash_and_a_new_client_of_that_name(new_gateway):
    gateway = new_gateway().start()
    gateway.flags = ["--port", str(gateway.port)]
    old, bystander = Client(gateway).join(), Client(gateway).join()
    gateway.cli("client", "revoke", old.name)
    gateway.kill()
    gateway.start()

    assert "has been revoked" in old.refusal("sandbox", "list")
    assert "already been used" in old.refusal("gateway", "join", bystander.token)
    Client(gateway, name=old.name).join().cli("sandbox", "list")
    assert "has been revoked" in old.refusal("sandbox", "list")
    bystander.cli("sandbox", "list")


def test_a_client_of_the_operators_ca_is_listed_and_revoked(new_gateway):
    authority, gateway = Identity("CN=ours"), new_gateway("--tls-client-ca", "ca.crt")
    (gateway.folder / "ca.crt").write_bytes(authority.certificate)
    gateway.start()
    outsider = Identity("CN=outsider", authority)
    namesake = Identity(f"CN={Client(gateway).join().name}", authority)

    with channel_as(gateway, outsider.key, outsider.certificate) as channel:
        call(channel, "ListSandboxes")
        assert listed(gateway, "outsider")["external"]
        gateway.cli("client", "revoke", "outsider")
        with refused(grpc.StatusCode.UNAUTHENTICATED, "revoked"):
            call(channel, "Health")

    with (
        channel_as(gateway, namesake.key, namesake.certificate) as channel,
        refused(grpc.StatusCode.UNAUTHENTICATED, "belongs to an invited client"),
    ):
        call(channel, "Health")


@pytest.mark.slow
def test_a_client_in_use_renews_and_one_left_alone_expires(new_gateway):
    gateway = new_gateway("--certificate-lifetime", "10s").start()
    idle, busy = Client(gateway).join(), Client(gateway).join()
    first = certificate_of(busy)

    while time.time() < first.not_valid_after_utc.timestamp() + 1:
        busy.cli("status")
        time.sleep(0.5)

    assert certificate_of(busy).not_valid_after_utc > first.not_valid_after_utc
    assert "certificate expired on" in idle.refusal("sandbox", "list")
    assert listed(gateway, idle.name)["state"] == "expired"

    idle.token = Client(gateway, name=idle.name).token
    assert "Renewed" in idle.join().cli("client", "renew").stdout

    # The fixture's own client still holds the first certificate.
    gateway.restart_with()
