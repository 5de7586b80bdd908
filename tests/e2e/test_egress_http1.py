"""HTTP/1.1 through nacre-egress, byte by byte: what is refused, and what passes unharmed."""

import concurrent.futures
import random

import pytest

from harness.calls import python
from harness.ends import PROXY

pytestmark = pytest.mark.local_and_docker

GET = b"GET / HTTP/1.1\r\n\r\n"
POST = b"POST / HTTP/1.1\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\n"
EMPTY = OK + b"Content-Length: 0\r\n\r\n"

MALFORMED_REQUESTS = [
    (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "two Content-Length"),
    (POST + b"Content-Length: 5\r\n" + CHUNKED + b"0\r\n\r\n", "both a Content-Length"),
    (POST + CHUNKED + b"1\r\na\r\n" * 20_000, "thousands of chunks"),
    (POST + CHUNKED + b"1\r\nab\r\n0\r\n\r\n", "longer than its size"),
    (POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n", 'only be "chunked"'),
    (POST + b"Content-Length : 1\r\n\r\na", "a name, a colon"),
    (POST + b"Host: a\0.rest.example.com\r\n\r\n", "NUL"),
    (POST + b"A: b\nC: d\r\n\r\n", "carriage return"),
    (POST + b"A: " + b"a" * 200_000 + b"\r\n\r\n", "128 KiB"),
]


def chunks(body, size):
    parts = [body[at : at + size] for at in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts)


@pytest.fixture
def background():
    """Calls a function on another thread: a large send ends only once the other end reads."""
    with concurrent.futures.ThreadPoolExecutor() as threads:
        yield threads.submit


def test_a_malformed_request_is_explained_and_the_server_sees_nothing(ends):
    for request, words in MALFORMED_REQUESTS:
        client, server = ends.open("rest")
        client.send(request)
        answer = client.message()

        assert (answer.status, answer.json["error"]) == (400, "bad_request"), words
        assert words in answer.json["detail"]
        assert client.read() == b""
        assert not server.was_dialled


@pytest.mark.parametrize("line", ["CONNECT {}:80", "GET http://{}/"])
def test_a_nul_in_the_host_that_the_proxy_is_asked_for_is_refused(ends, line):
    server = ends.listen("open")

    for host in (f"{server.host}\0.example.net", f"{server.host}%00.example.net"):
        client = ends.end(ends.dial(*PROXY))
        client.send(f"{line.format(host)} HTTP/1.1\r\n\r\n".encode())
        assert client.message().status == 400
    assert not server.was_dialled


@pytest.mark.parametrize(
    ("kind", "tls", "alpn"),
    [
        ("rest", False, ()),
        ("rest", True, ["http/1.1"]),
        ("open", True, ["http/1.1"]),
        ("open", True, ()),
    ],
)
def test_chunked_bodies_and_trailers_pass_both_ways_on_one_connection(
    ends, background, kind, tls, alpn
):
    client, server = ends.open(kind, tls, alpn)
    accepted = None

    for size, chunk_size in ((1, 1), (600_000, 70_001), (5000, 7)):
        upload, download = (random.Random(seed).randbytes(size) for seed in (1, 2))
        background(client.send, POST + CHUNKED + chunks(upload, chunk_size) + b"0\r\nUp: 1\r\n\r\n")
        accepted = accepted or server.accept()
        request = accepted.message()
        assert (request.body, request.trailers) == (upload, {"up": "1"})

        reply = OK + CHUNKED + chunks(download, chunk_size) + b"0\r\nDown: 2\r\n\r\n"
        background(accepted.send, reply)
        response = client.message()
        assert (response.body, response.trailers) == (download, {"down": "2"})
    assert not server.was_dialled


def test_pipelined_requests_are_answered_in_order_and_each_is_judged(ends):
    client, server = ends.open("rest")
    paths = [b"/first", b"/a%2fb", b"/last"]
    client.send(b"".join(b"GET %s HTTP/1.1\r\n\r\n" % path for path in paths))

    accepted = server.accept()
    for path in ("/first", "/last"):
        assert accepted.message().first == f"GET {path} HTTP/1.1"
        accepted.send(EMPTY)
    assert [client.message().status for _ in paths] == [200, 403, 200]


def test_fields_about_the_connection_go_no_further(ends):
    server = ends.listen("rest")
    client = ends.end(ends.dial(*PROXY))
    client.send(
        b"GET http://%s/a?b HTTP/1.1\r\nProxy-Authorization: x\r\nKept: yes\r\nPrivate: 1\r\n"
        b"Connection: Private, Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n"
        % server.host.encode()
    )

    request = server.accept().message()
    assert request.first == "GET /a?b HTTP/1.1"
    assert request.fields == {"host": server.host, "kept": "yes"}


def test_answers_without_a_body_leave_the_connection_in_step(ends):
    client, server = ends.open("rest")
    accepted = None

    for method, reply, status in [
        (b"HEAD", OK + b"Content-Length: 9\r\n\r\n", 200),
        (b"HEAD", OK + CHUNKED, 200),
        (b"GET", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", 304),
        (b"GET", b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", 204),
        (b"GET", EMPTY, 200),
    ]:
        client.send(method + b" / HTTP/1.1\r\n\r\n")
        accepted = accepted or server.accept()
        accepted.message()
        accepted.send(reply)
        assert client.head().status == status


def test_a_client_that_waits_for_100_continue_gets_it(ends):
    client, server = ends.open("rest")
    client.send(POST + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    assert client.head().status == 100

    client.send(b"ab")
    assert server.accept().message().body == b"ab"


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_body_that_ends_with_its_connection_passes_as_it_comes(ends, version):
    client, server = ends.open("rest")
    client.send(f"GET / HTTP/{version}\r\n\r\n".encode())
    accepted = server.accept()
    accepted.message()
    accepted.send(b"HTTP/1.0 200 OK\n\nevent")

    assert client.head().status == 200
    assert (client.chunk() if version == "1.1" else client.read(5)) == b"event"
    accepted.close()
    assert (client.chunk() if version == "1.1" else client.read()) == b""


def test_a_body_that_breaks_off_does_not_pass_for_a_whole_one(ends):
    client, server = ends.open("rest")
    client.send(GET)
    accepted = server.accept()
    accepted.message()
    accepted.send(OK + CHUNKED + b"4\r\nhalf\r\n")
    accepted.close()

    assert client.head().status == 200
    assert client.read() == b"4\r\nhalf\r\n"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "two Content-Length"),
        (b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n", "not asked for"),
        (b"", "closed the connection"),
    ],
    ids=["two lengths", "upgrade", "nothing"],
)
def test_a_bad_answer_is_a_502_that_says_why(ends, reply, words):
    client, server = ends.open("rest")
    client.send(GET)
    accepted = server.accept()
    accepted.message()
    accepted.send(reply)
    accepted.close()

    answer = client.message()
    assert (answer.status, answer.json["error"]) == (502, "upstream_failed")
    assert words in answer.json["detail"]


@pytest.mark.parametrize(("method", "repeated"), [("GET", True), ("POST", False)])
def test_only_a_safe_request_is_repeated_when_a_kept_connection_closes(ends, method, repeated):
    client, server = ends.open("rest")
    client.send(GET + f"{method} /again HTTP/1.1\r\n\r\n".encode())
    accepted = server.accept()
    accepted.message()
    accepted.send(EMPTY)
    accepted.message()
    accepted.close()
    assert client.message().status == 200

    if repeated:
        accepted = server.accept()
        assert accepted.message().first == "GET /again HTTP/1.1"
        accepted.send(EMPTY)
    assert client.message().status == (200 if repeated else 502)
    assert not server.was_dialled


def test_a_client_that_leaves_takes_the_servers_connection_with_it(ends):
    client, server = ends.open("rest", tls=True)
    client.send(GET)
    accepted = server.accept()
    accepted.message()

    client.close()
    assert accepted.read() == b""


def test_a_client_that_reads_only_after_its_large_upload_still_gets_the_denial(ends):
    code = """
        import http.client, sys
        connection = http.client.HTTPConnection(sys.argv[1])
        connection.request("POST", "/a%2fb", bytes(32 << 20))
        print(connection.getresponse().status)
    """
    assert python(ends.sandbox, code, ends.listen("rest").host) == "403\n"
