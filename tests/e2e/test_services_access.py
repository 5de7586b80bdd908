"""Who may use a service over TLS, also through a gateway that does not hold its sandbox."""

import contextlib
import random
import ssl

import pytest
import websockets
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.approvals import guarded
from harness.calls import refused
from harness.certificates import Identity
from harness.clients import Client, token_identity
from harness.gateway import SCOPE, WORKSPACE, Gateway, wait_until
from harness.ports import free_port
from harness.replicas import Replicas
from harness.services import Site, ask, expose, start_web, tls_as
from harness.tunnels import Tunnel

FLAGS = ["--enable-loopback-service-http=false", "--server-san", "*.apps.test"]


@pytest.fixture(scope="module")
def gateway():
    with contextlib.closing(Gateway(*FLAGS)) as gateway:
        yield gateway.start()


@pytest.fixture(scope="module")
def url(gateway, shared):
    return expose(gateway.stub, shared, start_web(shared)).url


def keys_in(folder, key, certificate):
    (folder / "tls.key").write_bytes(key)
    (folder / "tls.crt").write_bytes(certificate)
    return folder


def test_only_a_clients_certificate_lets_a_request_in(gateway, shared, url, tmp_path):
    assert url.startswith(f"https://default--{shared.sandbox.name}.apps.test:")
    data = random.Random(1).randbytes(2 << 20)
    assert Site(url, tls_as(gateway, gateway.keys)).fetch("/echo", data) == (200, data)

    stranger = Identity("CN=admin,OU=admin", Identity("CN=other"))
    for keys in (None, keys_in(tmp_path, stranger.key, stranger.certificate)):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            Site(url, tls_as(gateway, keys)).fetch()
    assert b"HTTP" not in Site(url).raw(b"GET / HTTP/1.1\r\nHost: HOST\r\n\r\n")

    invited = keys_in(tmp_path, *token_identity(Client(gateway).token))
    assert Site(url, tls_as(gateway, invited)).fetch() == (403, b"a token can only enrol\n")

    printed = gateway.cli("service", "get", shared.sandbox.name, release="0.0.111").stdout
    assert f"<{url}>" in printed


def test_beyond_loopback_the_port_is_never_plain(network, driver):
    gateway = network.gateway(driver, "--bind-address", "0.0.0.0")
    url = expose(gateway.stub, gateway.create(), 80).url
    assert url.startswith("https://")
    assert network.inside(Site(url, tls_as(gateway, gateway.keys)).fetch)[0] == 502
    with pytest.raises((ssl.SSLError, ConnectionError)):
        network.inside(Site(url, tls_as(gateway, None)).fetch)


@pytest.mark.parametrize("how", ["revoke", "remove"])
def test_a_caller_that_is_turned_out_loses_what_it_has_open(gateway, url, how):
    client = Client(gateway).join()
    site = Site(url, tls_as(gateway, client.keys))
    admins = Site(url, tls_as(gateway, gateway.keys))

    with site.websocket() as peer, site.connect() as kept, admins.websocket() as spared:
        assert ask(kept)[0] == 200
        if how == "revoke":
            gateway.cli("client", "revoke", client.name)
        else:
            gateway.cli("workspace", "member", "remove", "--subject", client.name)

        with pytest.raises(websockets.ConnectionClosedError):
            peer.recv(60)
        assert ask(kept)[0] == {"revoke": 403, "remove": 404}[how]
        spared.send("still")
        assert spared.recv(60) == "still"


def test_under_approval_only_an_admin_exposes_or_uses_a_service(gateway, stub):
    name, user = guarded(gateway), Client(gateway).join()
    assert "requires approval" in user.refusal("service", "expose", name, "80")

    sandbox = gateway.client.get_session(name, workspace=WORKSPACE)
    url = expose(stub, sandbox, free_port()).url
    status, reason = Site(url, tls_as(gateway, user.keys)).fetch()
    assert status == 403 and b"requires approval" in reason
    assert b"cannot connect to port" in Site(url, tls_as(gateway, gateway.keys)).fetch()[1]


def test_the_operators_wildcard_certificate_is_served(new_gateway):
    authority, gateway = Identity("CN=ours"), new_gateway("--tls-cert", "crt", "--tls-key", "key")
    server = Identity("CN=gateway", authority, names=["*.ours.test"])
    (gateway.folder / "crt").write_bytes(server.certificate + authority.certificate)
    (gateway.folder / "key").write_bytes(server.key)
    gateway.flags.append(FLAGS[0])

    url = expose(gateway.start().stub, gateway.create(), free_port()).url
    tls = tls_as(gateway, gateway.keys)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    assert ".ours.test:" in url and Site(url, tls).fetch()[0] == 502


def assert_outlasts_its_holder(site, holder):
    with site.websocket() as peer:
        holder.kill()
        with pytest.raises(websockets.ConnectionClosedError):
            peer.recv(60)
    assert site.fetch()[0] in (412, 502)

    holder.start()
    wait_until(lambda: site.fetch()[0] == 200, "the service is back")


@pytest.mark.parametrize("flags", [FLAGS, []], ids=["tls", "plain"])
def test_any_gateway_serves_any_service(postgres, flags):
    with contextlib.closing(Replicas(postgres, *flags)) as replicas:
        home, away = replicas.add(), replicas.add()
        sandbox, user = home.create(), Client(home).join()
        port = start_web(sandbox)
        expose(home.stub, sandbox, port)

        named = {"workspace_scope": SCOPE, "sandbox": sandbox.sandbox.name}
        tls = tls_as(home, user.keys) if flags else None
        site = Site(away.stub.GetService(pb.GetServiceRequest(**named)).url, tls)
        data = random.Random(1).randbytes(2 << 20)
        assert site.fetch("/echo", data) == (200, data)
        assert site.fetch("/raw", b"HTTP/1.0 200 OK\r\n\r\nall") == (200, b"all")

        status, reason = Site(expose(away.stub, sandbox, free_port(), "no").url, tls).fetch()
        assert status == 502 and b"cannot connect to port" in reason
        with (
            Tunnel(away.stub, sandbox, port, token="") as tunnel,
            refused(StatusCode.UNAUTHENTICATED),
        ):
            tunnel.finish()

        with site.websocket() as peer:
            peer.send("far")
            assert peer.recv(60) == "far"
            if flags:
                home.cli("client", "revoke", user.name)
            else:
                home.stub.DeleteService(pb.DeleteServiceRequest(**named))
            with pytest.raises(websockets.ConnectionClosedError):
                peer.recv(60)
        assert site.fetch()[0] == (403 if flags else 404)

        if not flags:
            expose(away.stub, sandbox, port)
            assert_outlasts_its_holder(site, home)
