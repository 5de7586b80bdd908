"""HTTP/2 on either side of nacre-egress, with curl, nginx and gRPC."""

import concurrent.futures
import contextlib
import hashlib
import queue
import random
import subprocess
import threading

import grpc
import pytest

from harness import programs
from harness.calls import sh
from harness.gateway import wait_until
from harness.network import Handler, Server

pytestmark = pytest.mark.local_and_docker

LARGE = random.Random(1).randbytes(12 << 20)
CURL = "curl -sS --cacert $NODE_EXTRA_CA_CERTS"
OPTIONS = {"1.1": "--http1.1", "2.0": "--http2"}

END_STREAM, END_HEADERS = 1, 4
EMPTY_SETTINGS = bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    fastcgi_temp_path body;
    proxy_temp_path body;
    scgi_temp_path body;
    uwsgi_temp_path body;
    client_max_body_size 0;
    keepalive_requests 50;
    ssl_protocols TLSv1.2 TLSv1.3;
    %s
}
"""
SITE = """
    server {
        listen %(address)s:443 ssl %(http2)s;
        ssl_certificate %(certificate)s;
        ssl_certificate_key %(certificate)s;
        root .;
        dav_methods PUT;
        location /echo { return 200 "$server_protocol $request_uri $http_cookie\\n"; }
    }
"""


@pytest.fixture(scope="module")
def nginx(network, tmp_path_factory):
    """Serves its folder as http-1-1.rest.example.com and http-2-0.rest.example.com."""
    folder = tmp_path_factory.mktemp("nginx")
    sites = [
        {
            "address": network.address(host_for(version)),
            "certificate": network.certificate(host_for(version)),
            "http2": "http2" if version == "2.0" else "",
        }
        for version in OPTIONS
    ]
    (folder / "nginx.conf").write_text(NGINX % "".join(SITE % site for site in sites))
    (folder / "large").write_bytes(LARGE)

    command = [programs.server("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with network.inside(subprocess.Popen, command) as process:
        try:
            wait_until((folder / "nginx.pid").exists, "nginx listens")
            yield folder
        finally:
            process.terminate()


def host_for(version):
    return f"http-{version.replace('.', '-')}.rest.example.com"


@pytest.mark.parametrize("server", OPTIONS)
@pytest.mark.parametrize("client", OPTIONS)
def test_each_version_reaches_each_and_large_bodies_pass_whole(ends, nginx, client, server):
    curl, url = f"{CURL} -f {OPTIONS[client]}", f"https://{host_for(server)}"
    script = f"""
        set -e
        {curl} -w '%{{http_version}}\n' -H 'Cookie: a=1; b=2' {url}/echo?x
        {curl} -I {url}/large | grep -i ^content-length
        {curl} -o /tmp/large {url}/large
        sha1sum </tmp/large
        {curl} -T /tmp/large {url}/counted
        cat /tmp/large | {curl} -T - {url}/streamed
    """
    echo, version, length, digest = sh(ends.sandbox, script).splitlines()

    assert echo == f"HTTP/{server} /echo?x a=1; b=2"
    assert version == client.removesuffix(".0")
    assert length.lower() == f"content-length: {len(LARGE)}"
    assert digest.split()[0] == hashlib.sha1(LARGE).hexdigest()
    for name in ("counted", "streamed"):
        assert (nginx / name).read_bytes() == LARGE
        (nginx / name).unlink()


@pytest.mark.parametrize("server", OPTIONS)
@pytest.mark.usefixtures("nginx")
def test_streams_side_by_side_outlast_a_server_that_retires_its_connections(ends, server):
    url = f"https://{host_for(server)}/echo?[1-400]"
    lines = sh(ends.sandbox, f"{CURL} --parallel --parallel-max 80 '{url}'").splitlines()

    assert sorted(lines) == sorted(f"HTTP/{server} /echo?{n} " for n in range(1, 401))


def test_a_body_that_breaks_off_resets_its_stream(ends, network):
    class Half(Handler):
        def answer(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
            self.close_connection = True

    host = ends.host("rest")
    network.serve(host, Half)
    result = ends.sandbox.exec(["curl", "-sS", "--http2", f"https://{host}/"])
    assert (result.exit_code, "INTERNAL_ERROR" in result.stderr) == (92, True)


def test_an_upload_comes_to_an_end_though_the_server_has_answered_without_it(ends):
    server = ends.listen("rest", tls=True)
    script = f"head -c 8M /dev/zero | timeout 15 {CURL} --http2 -T - https://{server.host}/"

    with concurrent.futures.ThreadPoolExecutor() as threads:
        answer = threads.submit(sh, ends.sandbox, script)
        accepted = server.accept()
        accepted.head()
        accepted.send(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nenough")
        assert answer.result() == "enough"


def test_a_large_upload_that_is_denied_gets_its_reason(ends):
    url = f"https://{ends.listen('rest', tls=True).host}/a%2fb"
    script = f"head -c 8M /dev/zero | timeout 15 {CURL} --http2 --data-binary @- {url}"

    assert "allow_encoded_slash" in sh(ends.sandbox, script)


def headers_frame(flags, block):
    """On stream 1."""
    return len(block).to_bytes(3) + bytes([1, flags]) + (1).to_bytes(4) + block


@pytest.mark.parametrize(
    "frames",
    [
        headers_frame(END_HEADERS, b"\x08\x03099") + headers_frame(END_HEADERS | END_STREAM, b""),
        headers_frame(END_HEADERS, b"\x08\x03200" + b"\x00\x01a\x01b" + b"\x00\x01c\x01\n"),
    ],
    ids=["a status below 100", "a head that goes bad half way"],
)
def test_a_bad_head_is_a_502_with_nothing_of_it(ends, frames):
    server = ends.listen("rest", tls=True)
    server.tls.set_alpn_protocols(["h2"])
    script = f"timeout 15 {CURL} --http2 --dump-header - https://{server.host}/"

    with concurrent.futures.ThreadPoolExecutor() as threads:
        answer = threads.submit(sh, ends.sandbox, script)
        accepted = server.accept()
        accepted.read(1)
        accepted.send(EMPTY_SETTINGS + frames)
        assert "HTTP/2 502" in answer.result()
        assert "a: b" not in answer.result()


def test_a_server_that_greets_with_goaway_is_not_dialled_for_ever(ends):
    goaway = bytes([0, 0, 8, 7, 0]) + bytes(4 + 8)
    host, dialled = ends.host("rest"), []

    def greet(client, *_):
        dialled.append(client)
        client.sendall(EMPTY_SETTINGS + goaway)
        with contextlib.suppress(OSError):
            while client.recv(4096):
                pass

    ends.network.serve(host, greet, port=80, tls=False)
    script = f"timeout 15 curl -sS --http2-prior-knowledge --noproxy '*' -D - http://{host}/"

    assert "HTTP/2 502" in sh(ends.sandbox, script)
    assert 1 <= len(dialled) <= 10


class Service:
    """Methods of bytes, at /test/NAME."""

    def __init__(self):
        self.cancelled = threading.Event()
        self.handler = grpc.method_handlers_generic_handler(
            "test",
            {
                "Echo": grpc.stream_stream_rpc_method_handler(self.echo),
                "Flood": grpc.unary_stream_rpc_method_handler(self.flood),
                "Fail": grpc.unary_unary_rpc_method_handler(self.fail),
            },
        )

    def echo(self, requests, context):
        context.set_trailing_metadata([("last", "word")])
        yield from requests

    def flood(self, _, context):
        context.add_callback(self.cancelled.set)
        while True:
            yield bytes(1 << 20)

    def fail(self, _, context):
        context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")


@contextlib.contextmanager
def grpc_channel(ends, service, kind, tls):
    """A channel to a new server, through a port on this side that leads into the sandbox."""
    network, host, port = ends.network, ends.host(kind), 443 if tls else 80
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(), [service.handler])
    door = Server(("127.0.0.1", 0), lambda client, *_: ends.carry(client, host, port))
    address, target = f"{network.address(host)}:{port}", f"127.0.0.1:{door.port}"
    options = [("grpc.default_authority", host), ("grpc.enable_http_proxy", 0)]

    if tls:
        pem = network.certificate(host).read_bytes()
        network.inside(server.add_secure_port, address, grpc.ssl_server_credentials([(pem, pem)]))
        trust = grpc.ssl_channel_credentials(ends.authority.encode())
        options.append(("grpc.ssl_target_name_override", host))
        channel = grpc.secure_channel(target, trust, options)
    else:
        network.inside(server.add_insecure_port, address)
        channel = grpc.insecure_channel(target, options)

    server.start()
    threading.Thread(target=door.handle_request, daemon=True).start()
    with door, channel:
        try:
            yield channel
        finally:
            server.stop(0)


@pytest.mark.parametrize(("kind", "tls"), [("rest", True), ("rest", False), ("open", True)])
def test_grpc_streams_both_ways_with_its_trailers_and_errors(ends, kind, tls):
    with grpc_channel(ends, Service(), kind, tls) as channel:
        outbox = queue.SimpleQueue()
        call = channel.stream_stream("/test/Echo")(iter(outbox.get, None), timeout=20)
        for message in (b"first", LARGE[: 1 << 20], b"last"):
            outbox.put(message)
            assert next(call) == message
        outbox.put(None)
        assert (list(call), dict(call.trailing_metadata())) == ([], {"last": "word"})

        with pytest.raises(grpc.RpcError, match="no such thing"):
            channel.unary_unary("/test/Fail")(b"", timeout=20)


def test_a_stalled_or_denied_stream_holds_up_no_other_and_a_cancel_is_passed_on(ends):
    service = Service()

    with grpc_channel(ends, service, "rest", tls=True) as channel:
        flood = channel.unary_stream("/test/Flood")(b"", timeout=20)
        next(flood)

        with pytest.raises(grpc.RpcError) as denial:
            channel.unary_unary("/test/a%2fb")(b"", timeout=20)
        assert denial.value.code() == grpc.StatusCode.PERMISSION_DENIED
        assert list(channel.stream_stream("/test/Echo")(iter([b"a"]), timeout=20)) == [b"a"]

        flood.cancel()
        assert service.cancelled.wait(20)
