"""A caller without a certificate of the gateway's CA gets nothing."""

import grpc
import pytest
from cryptography import x509
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness.calls import refused
from harness.certificates import Identity
from harness.gateway import SCOPE, WORKSPACE


def connect(gateway, identity=None):
    trusted = (gateway.keys / "ca.crt").read_bytes()
    own = (identity.key, identity.certificate) if identity else ()
    return grpc.secure_channel(gateway.endpoint, grpc.ssl_channel_credentials(trusted, *own))


def assert_gets_nothing(gateway, channel):
    with channel:
        stub = openshell_pb2_grpc.OpenShellStub(channel)
        with refused(grpc.StatusCode.UNAVAILABLE):
            stub.Health(pb.HealthRequest(), timeout=10)
        with refused(grpc.StatusCode.UNAVAILABLE):
            request = pb.CreateSandboxRequest(workspace_scope=SCOPE, spec=pb.SandboxSpec())
            stub.CreateSandbox(request, timeout=10)

    assert gateway.client.list_all(workspace=WORKSPACE) == []


def subject_of(path):
    return x509.load_pem_x509_certificate(path.read_bytes()).subject.rfc4514_string()


def test_plain_text_gets_nothing(gateway):
    assert_gets_nothing(gateway, grpc.insecure_channel(gateway.endpoint))


def test_no_certificate_gets_nothing(gateway):
    assert_gets_nothing(gateway, connect(gateway))


def test_a_foreign_ca_with_the_same_names_gets_nothing(gateway):
    authority = Identity(subject_of(gateway.keys / "ca.crt"))
    caller = Identity(subject_of(gateway.keys / "tls.crt"), authority)

    assert_gets_nothing(gateway, connect(gateway, caller))


@pytest.fixture
def authority():
    return Identity("CN=an operator's CA")


@pytest.fixture
def trusting_gateway(new_gateway, authority):
    gateway = new_gateway("--tls-client-ca", "clients.crt")
    (gateway.folder / "clients.crt").write_bytes(authority.certificate)
    return gateway.start()


def test_the_operators_client_ca_is_trusted(trusting_gateway, authority):
    with connect(trusting_gateway, Identity("CN=someone", authority)) as channel:
        reply = openshell_pb2_grpc.OpenShellStub(channel).Health(pb.HealthRequest(), timeout=10)

    assert reply.status == pb.SERVICE_STATUS_HEALTHY


def test_an_expired_certificate_gets_nothing(trusting_gateway, authority):
    expired = Identity("CN=someone", authority, days=(-2, -1))

    assert_gets_nothing(trusting_gateway, connect(trusting_gateway, expired))


def test_the_operators_server_certificate_is_served(new_gateway, authority):
    gateway = new_gateway("--tls-cert", "own.crt", "--tls-key", "own.key")
    server = Identity("CN=gateway", authority)
    (gateway.folder / "own.crt").write_bytes(server.certificate + authority.certificate)
    (gateway.folder / "own.key").write_bytes(server.key)
    gateway.start()

    own = ((gateway.keys / name).read_bytes() for name in ("tls.key", "tls.crt"))
    credentials = grpc.ssl_channel_credentials(authority.certificate, *own)
    with grpc.secure_channel(gateway.endpoint, credentials) as channel:
        reply = openshell_pb2_grpc.OpenShellStub(channel).Health(pb.HealthRequest(), timeout=10)

    assert reply.status == gateway.client.health().status == pb.SERVICE_STATUS_HEALTHY
