"""What a gateway makes of an OpenID provider's tokens."""

import contextlib
import hmac
import os
import resource
import socket
import time
from concurrent import futures

import grpc
import openshell
import pytest
from openshell._proto import openshell_pb2 as pb
from openshell._proto.openshell_pb2_grpc import OpenShellStub

from harness import audit, programs, schema
from harness.approvals import guarded, later, request_of
from harness.calls import refused, sh
from harness.certificates import Identity
from harness.clients import channel_as
from harness.gateway import SCOPE, WORKSPACE, Gateway, wait_until
from harness.openid import (
    SECRET,
    Key,
    Person,
    Provider,
    channel_with,
    sdk_with,
    spell,
    token_endpoint,
)
from harness.replicas import Replicas

Code = grpc.StatusCode


@pytest.fixture(scope="module")
def provider():
    with contextlib.closing(Provider()) as provider:
        yield provider.start()


@pytest.fixture(scope="module")
def gateway(provider):
    with contextlib.closing(Gateway(*provider.flags, "--export-credentials")) as gateway:
        yield gateway.start()


def call(gateway, token, method="GetCurrentUser", **fields):
    with channel_with(gateway, token) as channel:
        request = getattr(pb, f"{method}Request")(**fields)
        return getattr(OpenShellStub(channel), method)(request, timeout=60)


def admit(gateway, subject):
    gateway.cli(
        "workspace", "member", "add", "--workspace", WORKSPACE, "--subject", subject, "--role=user"
    )


def test_the_sdk_gets_a_token_and_works_under_its_subject(gateway, provider):
    login = openshell.ClientCredentialsAuth(
        issuer=provider.url, client_id="robot", client_secret=SECRET
    )
    with sdk_with(gateway, client_credentials=login) as sdk:
        sandbox = sdk.get_session(gateway.create().sandbox.name, workspace=WORKSPACE)
        assert sh(sandbox, "echo hello") == "hello\n"
    assert "oidc:robot" in {record["caller"] for record in audit.records(gateway)}

    user = call(gateway, provider.token())
    assert (user.subject, user.display_name) == ("oidc:robot", "ROBOT")
    assert (user.roles, user.identity_provider) == (["openshell-admin"], "oidc")


def test_neither_port_takes_what_is_meant_for_the_other(gateway, provider):
    token = provider.token()
    with channel_with(gateway, token, gateway.endpoint) as channel, refused(Code.UNAVAILABLE):
        OpenShellStub(channel).Health(pb.HealthRequest())

    tls = openshell.TlsConfig(*(gateway.keys / name for name in ("ca.crt", "tls.crt", "tls.key")))
    sdk = openshell.SandboxClient(token_endpoint(gateway), tls=tls)
    with sdk, refused(Code.UNAUTHENTICATED, "no bearer token"):
        sdk.health()

    header = [("authorization", f"Bearer {token}")]
    user = gateway.stub.GetCurrentUser(pb.GetCurrentUserRequest(), metadata=header)
    assert (user.subject, user.identity_provider) == ("admin", "mtls")


def expired(provider):
    token = provider.token("mayfly")
    time.sleep(1)  # all of its life
    return token


def unsigned(provider):
    return f"{spell({'alg': 'none'})}.{provider.token().split('.')[1]}."


def altered(provider):
    header, _, signature = provider.token().split(".")
    return f"{header}.{spell(provider.claims('boss'))}.{signature}"


def signed_with_the_public_key(provider):
    key = provider.keys[0]
    text = f"{spell({'alg': 'HS256', 'kid': key.id})}.{spell(provider.claims())}"
    return f"{text}.{spell(hmac.digest(key.describe()['n'].encode(), text.encode(), 'sha256'))}"


BAD_TOKENS = {
    "expired at": expired,
    "is unsigned": unsigned,
    'for the audience "another-service", not "openshell-cli"': lambda it: it.token("stranger"),
    'from the issuer "https://other.invalid"': lambda it: it.forge(iss="https://other.invalid"),
    "signature is not the issuer's": altered,
    'signed with "HS256"': signed_with_the_public_key,
    'key "a\\x0ab", which the issuer': lambda it: Key().sign(it.claims(), kid="a\nb"),
    "not valid until": lambda it: it.forge(nbf=time.time() + 3600),
    "does not say when it is valid": lambda it: it.forge(exp=None),
    "must have a subject": lambda it: it.forge("ada\nadmin"),
    "is not a JWT": lambda _: "an-opaque-token",
    "over the limit of 32 KiB": lambda it: it.forge(padding="x" * 30_000),
}


@pytest.mark.parametrize("reason", BAD_TOKENS)
def test_a_bad_token_is_denied_with_its_reason_in_the_log(gateway, provider, reason):
    token, before = BAD_TOKENS[reason](provider), len(gateway.log)
    with refused(Code.UNAUTHENTICATED, reason):
        call(gateway, token, "ListSandboxes")

    (line,) = (line for line in gateway.log[before:].splitlines() if "denied" in line)
    assert "denied ListSandboxes: the token" in line
    assert reason in line
    assert token not in gateway.log


def test_a_token_with_many_groups_fits(gateway, provider):
    roles = [f"group-{number:030}" for number in range(500)]
    assert call(gateway, provider.forge(roles=roles)).roles == roles


def test_roles_and_membership_both_count(gateway, provider):
    guest, user = provider.forge("guest", roles=[]), provider.forge("grace")
    admit(gateway, "oidc:guest")
    assert call(gateway, guest).subject == "oidc:guest"
    with refused(Code.PERMISSION_DENIED, "role 'openshell-user' required"):
        call(gateway, guest, "ListSandboxes", workspace_scope=SCOPE)

    with refused(Code.NOT_FOUND, "yours are: none"):
        call(gateway, user, "ListSandboxes", workspace_scope=SCOPE)
    admit(gateway, "oidc:grace")
    call(gateway, user, "ListSandboxes", workspace_scope=SCOPE)
    with refused(Code.PERMISSION_DENIED, "role 'openshell-admin' required"):
        call(gateway, user, "CreateWorkspace", name="mine")
    call(gateway, provider.token(), "CreateWorkspace", name="mine")


def test_a_subject_and_a_certificate_cannot_share_a_name(provider, new_gateway):
    authority, gateway = Identity("CN=ours"), new_gateway(*provider.flags, "--tls-client-ca=ca.crt")
    (gateway.folder / "ca.crt").write_bytes(authority.certificate)
    gateway.start()

    namesake = Identity("CN=oidc:ada", authority)
    channel = channel_as(gateway, namesake.key, namesake.certificate)
    with channel, refused(Code.PERMISSION_DENIED, "are for those who log in"):
        schema.call(channel, "Health")

    with refused(Code.NOT_FOUND, "yours are: none"):
        call(gateway, provider.forge("admin"), "ListSandboxes", workspace_scope=SCOPE)
    assert gateway.cli("client", "invite", "oidc:ada", check=False).returncode == 1


def test_no_token_reads_a_providers_secrets(gateway, provider):
    gateway.cli("provider", "create", "--name", "p", "--type", "openai", "--credential", "KEY=s3")
    fields = {"workspace_scope": SCOPE, "name": "p", "credential_keys": ["KEY"]}
    answer = gateway.stub.GetProviderCredentials(pb.GetProviderCredentialsRequest(**fields))
    assert answer.credentials["KEY"].value == "s3"

    with refused(Code.PERMISSION_DENIED, "takes a client certificate"):
        call(gateway, provider.token(scope="openshell:all"), "GetProviderCredentials", **fields)


def test_each_rpc_needs_the_scope_that_the_sdk_publishes(provider, new_gateway):
    gateway = new_gateway(*provider.flags, "--oidc-scopes-claim", "scope").start()
    checked = set()

    with channel_with(gateway, provider.token()) as channel:
        for method in pb.DESCRIPTOR.services_by_name["OpenShell"].methods:
            rules = [rule for _, rule in method.GetOptions().ListFields()]
            if not (scope := getattr(rules[0], "scope", "")):
                continue
            with pytest.raises(grpc.RpcError) as caught:
                channel.unary_unary(f"/openshell.v1.OpenShell/{method.name}")(b"")
            if caught.value.code() != Code.UNIMPLEMENTED:
                assert f"scope '{scope}' required" in caught.value.details(), method.name
                checked.add(method.name)
    assert {"CreateSandbox", "ExecSandbox", "GetProvider", "UpdateConfig"} < checked

    reader = provider.token(scope="sandbox:read")
    assert call(gateway, reader).scopes == ["sandbox:read"]
    call(gateway, reader, "ListSandboxes")
    with refused(Code.PERMISSION_DENIED, "scope 'sandbox:write' required"):
        call(gateway, reader, "CreateSandbox")
    call(gateway, provider.token(scope="openshell:all"), "ListProviders")
    call(
        gateway,
        provider.forge("boss", ["openshell-admin"], scope=["provider:read"]),
        "ListProviders",
    )


def test_claims_and_roles_may_have_other_names(provider, new_gateway):
    flags = ["--oidc-audience", "api", "--oidc-roles-claim", "https://example.com/groups"]
    gateway = new_gateway(*provider.flags, *flags, "--oidc-admin-role", "Site Admins").start()
    groups = {"https://example.com/groups": "Site Admins"}

    call(gateway, provider.forge(aud=["web", "api"], **groups), "CreateWorkspace", name="one")
    with refused(Code.PERMISSION_DENIED, "role 'Site Admins' required"):
        call(gateway, provider.forge("boss", ["Site Admins"], aud="api"), "CreateWorkspace")


def test_openshells_settings_are_imported(provider, new_gateway, tmp_path):
    (tmp_path / "gateway.toml").write_text(f"""
        [openshell.gateway.oidc]
        issuer = "{provider.url}"
        audience = "api"
        jwks_ttl_secs = 60
        roles_claim = "groups"
        admin_role = ""
        user_role = ""
        scopes_claim = "scp"
    """)
    command = [programs.BIN / "openshell-gateway", "import-config", tmp_path / "gateway.toml"]
    result = programs.run(command)
    assert "Not carried over" not in result.stderr
    assert "oidc_port" in result.stderr
    (tmp_path / "gateway.yaml").write_text(result.stdout)

    gateway = new_gateway(f"--config={tmp_path}/gateway.yaml", "--oidc-port=0").start()
    assert "every token" in gateway.log
    token = provider.forge(aud="api", groups=["staff"], scp="workspace:write")
    assert call(gateway, token).roles == ["staff"]
    call(gateway, token, "CreateWorkspace", name="imported")
    with refused(Code.PERMISSION_DENIED, "scope 'sandbox:read' required"):
        call(gateway, token, "ListSandboxes")


def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(provider, new_gateway):
    gateway = new_gateway(*provider.flags).start()
    first, second, old = provider.keys[0], Key(), provider.token()
    call(gateway, old)
    try:
        provider.publish(second)
        call(gateway, provider.token())
        with refused(Code.UNAUTHENTICATED, first.id, "does not list"):
            call(gateway, old)
    finally:
        provider.publish(first)


def test_a_provider_that_is_down_stops_only_tokens_whose_keys_are_too_old(new_gateway):
    def outcome(gateway):
        try:
            return call(gateway, token).subject
        except grpc.RpcError as error:
            return error.code()

    with contextlib.closing(Provider()) as provider:
        token = provider.forge()
        patient = new_gateway(*provider.flags).start()
        hasty = new_gateway(*provider.flags, "--oidc-jwks-ttl", "1").start()
        with refused(Code.UNAVAILABLE, f"cannot get the keys of the issuer {provider.url}"):
            call(patient, token)
        patient.cli("status")

        provider.start()
        assert outcome(patient) == outcome(hasty) == "oidc:ada"

    wait_until(lambda: outcome(hasty) == Code.UNAVAILABLE, "the keys are too old")
    assert outcome(patient) == "oidc:ada"


def test_a_provider_that_is_silent_does_not_hold_up_a_stop(new_gateway):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        gateway = new_gateway("--oidc-issuer", url, "--oidc-port", "0").start()
        with channel_with(gateway, Key().sign({})) as channel, silent.accept()[0]:
            with refused(Code.DEADLINE_EXCEEDED):
                OpenShellStub(channel).Health(pb.HealthRequest(), timeout=0.3)
            gateway.stop()


def test_a_relayed_command_waits_for_approval_and_is_audited_by_subject(provider, postgres):
    with contextlib.closing(Replicas(postgres, *provider.flags)) as replicas:
        home, away = replicas.add(), replicas.add()
        name = guarded(home)
        admit(home, "oidc:ada")

        with sdk_with(away, provider.forge()) as sdk:
            held = later(sdk.exec, name, ["echo", "far"], workspace=WORKSPACE)
            request = request_of(home, name)
            assert request["caller"] == "oidc:ada"

            decision = {"id": request["id"], "decision": 1}
            with channel_with(away, provider.forge()) as channel, refused(Code.PERMISSION_DENIED):
                schema.call(channel, "DecideApproval", **decision)
            with channel_with(away, provider.token()) as channel:
                schema.call(channel, "DecideApproval", **decision)
            assert held.result().stdout == "far\n"

        deeds = {("oidc:ada", "ExecSandbox"), ("oidc:robot", "DecideApproval")}
        wait_until(
            lambda: deeds <= {(each["caller"], each["action"]) for each in audit.records(home)},
            "both are in the audit log",
        )

        with sdk_with(away, provider.forge("eve")) as sdk, refused(Code.NOT_FOUND):
            sdk.exec(name, ["true"], workspace=WORKSPACE)


def test_few_bytes_wait_for_keys(new_gateway):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        gateway = new_gateway("--oidc-issuer", url, "--oidc-port", "0").start()
        token, name = Key().sign({}), "x" * (33 << 20)
        calls = [later(call, gateway, token, "GetSandbox", name=name) for _ in range(2)]

        with refused(Code.UNAVAILABLE, "too many calls are waiting"):
            next(futures.as_completed(calls)).result()
    futures.wait(calls)


def test_a_crowd_on_the_second_port_leaves_room_for_certificates(provider, new_gateway):
    gateway = new_gateway(*provider.flags).start()
    pid, (host, port) = gateway.process.pid, token_endpoint(gateway).split(":")
    few = 2 * len(os.listdir(f"/proc/{pid}/fd")) + 40
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (few, few))

    with contextlib.ExitStack() as crowd:
        for _ in range(few):
            last = crowd.enter_context(socket.create_connection((host, int(port)), timeout=60))
        assert last.recv(1) == b""
        assert f"on --oidc-port: it has its limit of {few // 4}" in gateway.log
        gateway.cli("sandbox", "list")

    def is_served():
        with contextlib.suppress(grpc.RpcError):
            return call(gateway, provider.forge())

    wait_until(is_served, "the crowd's room is free")


def test_a_provider_on_https_counts_only_under_a_trusted_ca(new_gateway, tmp_path):
    authority, trusted = Identity("CN=People"), tmp_path / "ca.crt"
    trusted.write_bytes(authority.certificate)

    with contextlib.closing(Provider(Identity("CN=id", authority))) as provider:
        token = provider.start().token()
        with refused(Code.UNAVAILABLE, "cannot get the keys", "certificate"):
            call(new_gateway(*provider.flags).start(), token)

        gateway = new_gateway(*provider.flags, env={"SSL_CERT_FILE": str(trusted)}).start()
        assert Person(gateway, provider, "ada").join().whoami()["subject"] == "oidc:ada"


def test_there_is_no_second_port_without_an_issuer(new_gateway):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ["--oidc-port", str(taken.getsockname()[1])]
        new_gateway(*flags).start()
        issuer = ["--oidc-issuer", f"http://127.0.0.1:{flags[1]}"]
        assert "choose another with --oidc-port" in new_gateway(*flags, *issuer).fail_to_start()


@pytest.mark.parametrize(
    ("flag", "reason"),
    [("--oidc-issuer=id.example.com", "an issuer is a URL"), ("--oidc-user-role=", "both empty")],
)
def test_a_bad_setting_stops_the_start(new_gateway, flag, reason):
    assert reason in new_gateway(flag).fail_to_start()
