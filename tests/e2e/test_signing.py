"""The proxy signs for AWS. botocore signs with placeholders, and checks what arrives."""

import hashlib
import re
import shlex
import urllib.parse

import grpc
import pytest

from harness.calls import refused, sh
from harness.gateway import wait_until
from harness.network import allowing, set_policy
from harness.policies import update
from harness.profiles import library
from harness.providers import PLACEHOLDER, create_provider, new_secret

KEYS = {
    "AWS_ACCESS_KEY_ID": "ASIAEXAMPLE",
    "AWS_SECRET_ACCESS_KEY": new_secret(),
    "AWS_SESSION_TOKEN": new_secret() + "/+=",
}

# Each has the mode, the service and the region that it must be signed for.
S3, BEDROCK = "us-east-2.s3.eu-west-1.example.com", "bedrock-runtime.us-gov-west-1.example.com"
OWN = "store.example.com"
HOSTS = {
    S3: ("sigv4", "s3", "eu-west-1"),
    BEDROCK: ("sigv4:body", "bedrock", "us-gov-west-1"),
    OWN: ("sigv4:no_body", "s3", "home"),
}


def endpoint(host, **changes):
    mode, service, region = HOSTS[host]
    return {
        "host": host,
        "port": 443,
        "protocol": "rest",
        "access": "NETWORK_ACCESS_PRESET_FULL",
        "allow_encoded_slash": True,
        "credential_binding": {"provider": "aws"},
        "credential_signing": mode,
        "signing_service": service,
        "signing_region": region if host == OWN else "",
    } | changes


@pytest.fixture(scope="module")
def servers(network):
    return {host: network.serve(host) for host in HOSTS}


@pytest.fixture(scope="module")
def sandbox(network_gateway, servers):
    create_provider(network_gateway, "aws", "aws", **KEYS)
    spec = allowing(*map(endpoint, servers))
    spec.providers.append("aws")
    return network_gateway.create(spec=spec)


def signer(host, keys):
    _, service, region = HOSTS[host]
    auth = library("botocore.auth")
    credentials = library("botocore.credentials").Credentials(*keys)
    return (auth.S3SigV4Auth if service == "s3" else auth.SigV4Auth)(credentials, service, region)


def send(sandbox, host, method, target, headers, body=""):
    """With the signature that an SDK in the sandbox would give it."""
    request = library("botocore.awsrequest").AWSRequest(
        method, f"https://{host}{target}", headers, body.encode()
    )
    signer(host, [PLACEHOLDER + key for key in KEYS]).add_auth(request)

    flags = [f"-H{name}: {value}" for name, value in {**request.headers, **headers}.items()]
    flags += ["--data-binary", body] if body else []
    return sh(sandbox, shlex.join(["curl", "-sSg", f"-X{method}", *flags, request.url]))


def check_signature(host, seen):
    """Returns what stands for the body in it."""
    scope, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(.*), SignedHeaders=(.*), Signature=(.*)",
        seen.headers["Authorization"],
    ).groups()
    path, _, query = seen.path.partition("?")
    request = library("botocore.awsrequest").AWSRequest(
        seen.method,
        f"https://{host}{path}",
        {name: seen.headers[name] for name in names.split(";")},
        seen.body,
        urllib.parse.parse_qsl(query, keep_blank_values=True),
    )
    request.context["timestamp"] = seen.headers["X-Amz-Date"]

    real = signer(host, KEYS.values())
    text = real.string_to_sign(request, real.canonical_request(request))
    assert (scope, signature) == (real.scope(request), real.signature(text, request))
    assert {name.lower() for name in seen.headers if "amz" in name.lower()} < set(names.split(";"))
    assert seen.headers["X-Amz-Security-Token"] == KEYS["AWS_SESSION_TOKEN"]
    assert KEYS["AWS_SECRET_ACCESS_KEY"] not in str(seen.headers)
    return seen.headers["X-Amz-Content-SHA256"]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize(
    ("method", "target", "headers", "body"),
    [
        ("GET", "/", {}, ""),
        ("GET", "/b?prefix=a%2Fb%20c&list-type=2&acl&a=2&a=1&a-b=%C3%A9~", {}, ""),
        ("PUT", "/b/caf%C3%A9%20%2B%25.txt", {"X-Amz-Meta-Note": "two   words"}, "some text"),
        ("POST", "/model/arn%3Aaws%2Fv1%3A0/invoke", {"Content-Type": "application/json"}, "{}"),
    ],
)
def test_botocore_gets_the_same_signature(sandbox, servers, host, method, target, headers, body):
    assert send(sandbox, host, method, target, headers, body) == host + target

    seen = servers[host].requests.pop()
    digest = hashlib.sha256(body.encode()).hexdigest()
    assert check_signature(host, seen) == ("UNSIGNED-PAYLOAD" if host == OWN else digest)
    assert seen.body == body.encode()


@pytest.mark.parametrize("payload", ["UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"])
def test_a_client_may_leave_its_body_unsigned(sandbox, servers, payload):
    sh(sandbox, f"curl -fsS -H 'x-amz-content-sha256: {payload}' -d text https://{S3}/b/key")

    assert check_signature(S3, servers[S3].requests.pop()) == payload


def test_a_large_body_passes_only_unsigned(sandbox, servers):
    upload = "head -c 11M /dev/zero | curl -sS --data-binary @- https://"

    assert "sigv4:no_body" in sh(sandbox, upload + BEDROCK)
    assert servers[BEDROCK].requests == []
    sh(sandbox, upload + OWN)
    assert len(servers[OWN].requests.pop().body) == 11 << 20


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ("x-amz-meta-note: $AWS_SECRET_ACCESS_KEY", "never sent"),
        ("x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD", "chunks"),
    ],
)
def test_what_cannot_be_signed_safely_is_refused(sandbox, servers, header, reason):
    assert reason in sh(sandbox, f'curl -sS -H "{header}" https://{S3}/b/key')
    assert servers[S3].requests == []


@pytest.mark.parametrize(
    ("changes", "code", "reason"),
    [
        ({"credential_binding": None}, "FAILED_PRECONDITION", "AWS_ACCESS_KEY_ID"),
        ({"credential_signing": "sigv2"}, "INVALID_ARGUMENT", "not one of"),
        ({"signing_service": ""}, "INVALID_ARGUMENT", "needs signing_service"),
        ({"signing_region": "a/b"}, "INVALID_ARGUMENT", "only letters"),
        ({"request_body_credential_rewrite": True}, "INVALID_ARGUMENT", "cannot go with"),
    ],
)
def test_a_policy_that_cannot_sign_is_refused(network_gateway, sandbox, changes, code, reason):
    with refused(grpc.StatusCode[code], reason):
        set_policy(network_gateway, sandbox, allowing(endpoint(S3, **changes)))


def test_an_update_can_add_signing_to_an_endpoint(network_gateway, sandbox, servers):
    spec = allowing({key: endpoint(S3)[key] for key in ("host", "port", "protocol", "access")})
    spec.providers.append("aws")
    other = network_gateway.create(spec=spec)

    rule = {"endpoints": [endpoint(S3)], "binaries": [{"path": "/**"}]}
    operations = [{"add_rule": {"rule_name": "test", "rule": rule}}]
    update(network_gateway.stub, other.sandbox.name, merge_operations=operations)

    def signed():
        sh(other, f"curl -fsS https://{S3}/")
        seen = servers[S3].requests.pop()
        return "Authorization" in seen.headers and seen

    check_signature(S3, wait_until(signed, "requests are signed"))
