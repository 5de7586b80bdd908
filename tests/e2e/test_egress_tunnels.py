"""What is not requests: TLS on both sides, WebSocket, and bytes that pass unread."""

import hashlib
import random
import resource
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time

import pytest
import websockets.sync.client
import websockets.sync.server

from harness.calls import Output, exec_request, python
from harness.ends import KINDS, PROXY, Ends
from harness.gateway import wait_until
from harness.network import allowing, decisions, set_policy, status_of
from harness.processes import egresses, processor_seconds

pytestmark = pytest.mark.local_and_docker

UPGRADE = b"Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
FRAME = b"\x81\x05hello"


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)


def assert_logged(ends, host, words):
    def find():
        lines = decisions(ends.gateway, ends.sandbox)
        return [line for line in lines if host in line and words in line]

    wait_until(find, f"the log says {words}")


def assert_talks(client, accepted):
    client.send(b"\0up")
    assert accepted.read(3) == b"\0up"
    accepted.send(b"\0down")
    assert client.read(5) == b"\0down"


def upgrade(client, server, protocol, target="/"):
    """Gives the server's end."""
    fields = f"Upgrade: {protocol}\r\nConnection: Upgrade\r\n\r\n"
    client.send(f"GET {target} HTTP/1.1\r\n{fields}".encode())
    accepted = server.accept()
    accepted.message()
    accepted.send(f"HTTP/1.1 101 Switching Protocols\r\n{fields}".encode())
    assert client.head().status == 101
    return accepted


@pytest.mark.parametrize(
    ("tls", "silence"),
    [
        (False, 0),
        (True, 1.2),
        pytest.param(True, 150, marks=[pytest.mark.long, pytest.mark.timeout(300)]),
    ],
)
def test_a_frame_in_one_write_with_the_101_arrives_and_the_connection_lives(ends, tls, silence):
    client, server = ends.open("rest", tls)
    client.send(b"GET /socket HTTP/1.1\r\n" + UPGRADE)
    accepted = server.accept()
    assert accepted.message().fields["upgrade"] == "websocket"

    accepted.send(b"HTTP/1.1 101 Switching Protocols\r\n" + UPGRADE + FRAME)
    assert client.head().status == 101
    assert client.read(len(FRAME)) == FRAME

    time.sleep(silence)
    assert_talks(client, accepted)


def test_an_upgrade_that_the_server_declines_opens_no_tunnel(ends):
    client, server = ends.open("rest")
    client.send(b"GET / HTTP/1.1\r\n" + UPGRADE + b"GET /a%2fb HTTP/1.1\r\n\r\n")
    accepted = server.accept()
    accepted.message()
    accepted.send(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    assert [client.message().status for _ in range(2)] == [200, 403]
    client.close()
    assert accepted.read() == b""


def test_an_upgrade_closes_the_clients_other_connections_to_servers(ends):
    client, first, second = ends.end(ends.dial(*PROXY)), ends.listen("rest"), ends.listen("rest")
    client.send(f"GET http://{first.host}/ HTTP/1.1\r\n\r\n".encode())
    kept = first.accept()
    kept.message()
    kept.send(b"HTTP/1.1 204 No Content\r\n\r\n")
    assert client.head().status == 204

    assert_talks(client, upgrade(client, second, "websocket", f"http://{second.host}/"))
    assert kept.read() == b""


def test_a_server_that_hangs_up_on_a_silent_client_causes_no_spin_and_is_dialled_again(ends):
    client, server = ends.open("open", tls=True)
    context, server.tls = server.tls, None
    server.accept().close()

    pids = egresses(ends.gateway)
    before = sum(map(processor_seconds, pids))
    time.sleep(0.5)
    assert sum(map(processor_seconds, pids)) - before < 0.1

    server.tls = context
    client.send(b"GET / HTTP/1.1\r\n\r\n")
    assert server.accept().message().first == "GET / HTTP/1.1"


@pytest.mark.parametrize(("kind", "alpn"), [("rest", ["http/1.1"]), ("open", ())])
def test_the_websockets_package_talks_to_itself(ends, network, kind, alpn):
    def echo(connection):
        for message in connection:
            connection.send(message)

    host, context = ends.host(kind), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(network.certificate(host))
    trust = ssl.create_default_context(cadata=ends.authority)
    if alpn:
        trust.set_alpn_protocols(alpn)

    serve = websockets.sync.server.serve
    with network.inside(serve, echo, network.address(host), 443, ssl=context) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        way = {"sock": ends.dial(host, 443), "ssl": trust}
        with websockets.sync.client.connect(f"wss://{host}/", **way) as client:
            for message in ("text", random.Random(1).randbytes(500_000)):
                client.send(message)
                assert client.recv(20) == message
        assert client.close_code == 1000


@pytest.mark.parametrize(("kind", "tls"), [("tcp", False), ("open", False), ("open", True)])
def test_a_server_may_speak_first(ends, kind, tls):
    client, server = ends.open(kind, tls, alpn=())
    accepted = server.accept()
    accepted.send(b"220 ready\r\n")

    assert client.read(11) == b"220 ready\r\n"
    assert_talks(client, accepted)


@pytest.mark.parametrize(
    ("kind", "tls", "opening"),
    [
        ("tcp", False, b"GET /../a HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n"),
        ("open", False, b"*1\r\n$4\r\nPING\r\n"),
        ("open", True, b"*1\r\n$4\r\nPING\r\n"),
        ("open", False, b"PING"),
    ],
    ids=["bad HTTP", "Redis", "Redis in TLS", "what might yet be a method"],
)
def test_without_request_rules_other_protocols_pass_as_they_are(ends, kind, tls, opening):
    client, server = ends.open(kind, tls, alpn=())
    client.send(opening)
    accepted = server.accept()

    assert accepted.read(len(opening)) == opening
    assert_talks(client, accepted)


@pytest.mark.parametrize("tls", [False, True])
def test_with_request_rules_only_http_passes(ends, tls):
    client, server = ends.open("rest", tls)
    client.send(b"SSH-2.0-OpenSSH_9.2\r\n")

    assert client.read() == b""
    assert not server.was_dialled
    assert_logged(ends, server.host, "protocol: tcp")


def test_request_rules_that_come_later_bind_a_silent_connection_and_end_a_tunnel(network_gateway):
    ends = Ends(network_gateway)

    with ends.cleanup:
        silent, silent_server = ends.open("open")
        talking, talking_server = ends.open("open")
        unused = silent_server.accept()
        assert_talks(talking, talking_server.accept())

        rules = {"host": "*.open.example.com", "port": 80} | KINDS["rest"]
        set_policy(network_gateway, ends.sandbox, allowing(rules))
        silent.send(b"\0up")
        assert (talking.read(), silent.read(), unused.read()) == (b"", b"", b"")


def test_request_rules_that_come_later_end_every_upgrade_but_websocket(network_gateway):
    ends = Ends(network_gateway)

    with ends.cleanup:
        (kept, kept_server), (other, other_server) = ends.open("open"), ends.open("open")
        kept_end = upgrade(kept, kept_server, "websocket")
        other_end = upgrade(other, other_server, "SPDY/3.1")

        rules = {"host": "*.open.example.com", "port": 80} | KINDS["rest"]
        set_policy(network_gateway, ends.sandbox, allowing(rules))
        assert (other.read(), other_end.read()) == (b"", b"")
        assert_talks(kept, kept_end)


def test_what_follows_urgent_data_arrives(ends):
    client, server = ends.open("tcp")
    accepted = server.accept()
    assert_talks(client, accepted)

    accepted.socket.send(b"before!", socket.MSG_OOB)
    accepted.send(b" after")
    accepted.close()
    assert client.read() == b"before after"


def test_bytes_sent_along_with_a_connect_arrive_and_a_half_close_is_passed_on(ends):
    server = ends.listen("tcp")
    client = ends.end(ends.dial(*PROXY))
    client.send(f"CONNECT {server.host}:80 HTTP/1.1\r\n\r\nquestion".encode())
    client.socket.shutdown(socket.SHUT_WR)

    accepted = server.accept()
    assert accepted.read() == b"question"
    accepted.send(b"answer")
    accepted.close()
    assert client.head().status == 200
    assert client.read() == b"answer"


def test_a_servers_reset_reaches_the_client_as_one_after_its_last_bytes(ends):
    code = """
import socket, sys
client = socket.create_connection((sys.argv[1], 80))
client.sendall(b"?")
try:
    while data := client.recv(9):
        print(data.decode())
except ConnectionResetError:
    print("reset")
"""
    server = ends.listen("tcp")
    request = exec_request(ends.sandbox, "python3", "-c", code, server.host)
    output = Output(ends.gateway.stub.ExecSandbox(request, timeout=20))

    accepted = server.accept()
    assert accepted.read(1) == b"?"
    accepted.send(b"half")
    accepted.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    accepted.close()
    assert output.finish().stdout == b"half\nreset\n"


def test_much_data_passes_both_ways_at_once_to_a_late_reader(ends, network):
    code = """
        import hashlib, random, socket, sys, threading
        client = socket.create_connection((sys.argv[1], 80))
        data = random.Random(1).randbytes(24 << 20)

        def send():
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)

        sender = threading.Thread(target=send)
        sender.start()
        sender.join(0.2)
        print(hashlib.file_digest(client.makefile("rb"), "sha1").hexdigest())
    """
    host = ends.host("tcp")
    network.serve(host, Echo, port=80, tls=False)

    expected = hashlib.sha1(random.Random(1).randbytes(24 << 20)).hexdigest()
    assert python(ends.sandbox, code, host).strip() == expected


@pytest.mark.parametrize(("kind", "alpn"), [("skip", "http/1.1"), ("tcp", "h2"), ("open", "mqtt")])
def test_tls_that_is_not_opened_shows_the_servers_own_certificate(ends, network, kind, alpn):
    host = ends.host(kind)
    network.serve(host, Echo).tls.set_alpn_protocols([alpn])

    client = ends.end(
        ends.secure(ends.dial(host, 443), host, [alpn], network.authority.read_text())
    )
    assert client.socket.selected_alpn_protocol() == alpn
    client.send(b"echo")
    assert client.read(4) == b"echo"


def test_leaves_for_names_long_names_and_addresses_pass_strict_verification(
    network, ends, tmp_path
):
    (tmp_path / "authority.pem").write_text(ends.authority)
    verify = ["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-no-CApath"]
    verify += ["-no-CAstore", "-CAfile", tmp_path / "authority.pem"]

    # The address is denied, and has a leaf so that the client can be told so.
    for option, host in [
        ("-verify_hostname", ends.host("rest")),
        ("-verify_hostname", "long" * 14 + ends.host("rest")),
        ("-verify_ip", network.address("numbered.example.com")),
    ]:
        with ends.secure(ends.dial(host, 443), host) as connection:
            leaf = ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True))
        result = subprocess.check_output([*verify, option, host], input=leaf, text=True)
        assert result == "stdin: OK\n"


def test_a_hello_or_a_host_header_that_names_another_host_is_denied(ends):
    server, other = ends.listen("rest", tls=True), ends.host("rest")

    for hello, header in ((other, server.host), (server.host, other)):
        client = ends.end(ends.secure(ends.dial(server.host, 443), hello))
        client.send(f"GET / HTTP/1.1\r\nHost: {header}\r\n\r\n".encode())
        answer = client.message()
        assert answer.status == 403
        assert f"names {other}" in answer.json["detail"]
    assert not server.was_dialled


def test_a_client_that_does_not_trust_the_authority_is_logged_with_the_remedy(ends, network):
    host = ends.listen("rest", tls=True).host

    with pytest.raises(ssl.SSLCertVerificationError):
        ends.secure(ends.dial(host, 443), host, authority=network.authority.read_text())
    assert_logged(ends, host, "tls: skip")


@pytest.mark.parametrize("kind", ["rest", "open"])
def test_a_server_with_another_hosts_certificate_gets_no_request(ends, network, kind):
    host = ends.host(kind)
    server = network.serve(host)
    server.tls.load_cert_chain(network.certificate("other.example.com"))

    for options in ([], ["--no-alpn"]):
        answer = ends.sandbox.exec(["curl", "-s", *options, f"https://{host}/"]).stdout
        assert "hostname mismatch" in answer
    assert server.requests == []


def test_a_server_is_trusted_only_through_the_gateways_ssl_cert_file(ends, network, driver):
    host = ends.host("open")
    server = network.serve(host)
    assert status_of(ends.sandbox, f"https://{host}/") == 200

    sandbox = network.gateway(driver, env={"SSL_CERT_FILE": ""}).create(spec=allowing(host))
    answer = sandbox.exec(["curl", "-si", f"https://{host}/"]).stdout
    assert " 502" in answer
    assert "SSL_CERT_FILE" in answer
    assert len(server.requests) == 1


def test_connections_up_to_the_limit_work_and_the_next_is_reset(ends):
    code = r"""
import socket, sys
clients = []
for _ in range(2048):
    clients.append(socket.create_connection(("127.0.0.1", int(sys.argv[1]))))
    clients[-1].sendall(f"GET http://{sys.argv[2]}/ HTTP/1.1\r\n\r\n".encode())
print(sum(client.recv(12) == b"HTTP/1.1 204" for client in clients))
try:
    socket.create_connection(("127.0.0.1", int(sys.argv[1]))).recv(1)
except ConnectionResetError:
    print("reset")
"""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = ends.listen("rest")
    sandbox = ends.gateway.create(spec=allowing({"host": server.address, "port": 80}))
    request = exec_request(sandbox, "python3", "-c", code, str(PROXY[1]), server.address)
    output = Output(ends.gateway.stub.ExecSandbox(request, timeout=100))

    for _ in range(2048):
        accepted = server.accept()
        accepted.head()
        accepted.send(b"HTTP/1.1 204 No Content\r\n\r\n")
    assert output.finish().stdout == b"2048\nreset\n"
