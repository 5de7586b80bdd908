"""Exposed services: their RPCs and commands, and HTTP on the plain port."""

import contextlib
import http.client
import json
import os
import random
import re
import resource
import signal
import socket
import sqlite3

import openshell
import pytest
import websockets
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.calls import refused
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.lifecycle import await_ready, start, status_of, stop
from harness.ports import free_port, free_ports
from harness.processes import helpers, resident_bytes, status
from harness.services import Site, ask, expose, start_web

MIB = 1 << 20


@pytest.fixture(scope="module")
def port(shared):
    return start_web(shared)


@pytest.fixture(scope="module")
def site(gateway, shared, port):
    return Site(expose(gateway.stub, shared, port).url)


def delete(stub, sandbox, name="", **fields):
    fields |= {"workspace_scope": SCOPE, "sandbox": sandbox.sandbox.name, "name": name}
    return stub.DeleteService(pb.DeleteServiceRequest(**fields)).outcome


def listed(stub, **fields):
    return stub.ListServices(pb.ListServicesRequest(workspace_scope=SCOPE, **fields))


@pytest.mark.every_driver
def test_requests_bodies_and_websockets_pass(site, shared, port):
    assert site.url.startswith(f"http://default--{shared.sandbox.name}.openshell.localhost:")
    seen = site.seen("/a%2fb/../c?d=e")
    assert (seen["path"], seen["headers"]["Host"]) == ("/a%2fb/../c?d=e", f"127.0.0.1:{port}")

    data = random.Random(1).randbytes(4 * MIB)
    with site.connect() as connection:
        assert ask(connection, "/echo", data) == (200, data)
        assert ask(connection, "/echo", iter([data[:5], data[5:]])) == (200, data)

    with site.websocket(origin=site.url.rstrip("/")) as peer:
        peer.send("again")
        assert peer.recv(60) == "again"


@pytest.mark.parametrize("release", [None, "0.0.72", "0.0.111"])
def test_each_cli_prints_a_url_that_curl_can_fetch(gateway, shared, port, release):
    name = shared.sandbox.name

    def service(*words, **options):
        result = gateway.cli("service", *words, release=release, **options)
        return re.sub(r"\x1b\[[0-9;]*m", "", result.stdout + result.stderr)

    printed = service("expose", name, str(port), "web")
    assert f"Exposed service web on sandbox {name} -> 127.0.0.1:{port}" in printed
    url = re.search(r"URL: (\S+)", printed)[1]
    assert json.loads(programs.run(["curl", "-qsS4", "--noproxy", "*", url]).stdout)["port"] == port

    row = [name, "web", f"127.0.0.1:{port}", url]
    assert [line.split() for line in service("get", name, "web").splitlines()][1:] == [row]
    assert row in [line.split() for line in service("list", name).splitlines()]
    assert f"No services exposed for sandbox {name}" in service("list", name, "--offset", "9")
    if release != "0.0.72":
        everywhere = service("list", "--all-workspaces").splitlines()
        assert [WORKSPACE, *row] in [line.split() for line in everywhere]

    assert "Deleted service web" in service("delete", name, "web")
    again = service("delete", name, "web", check=False)
    assert ("not found" if release else 'no service "web"') in again


def test_the_sdk_creates_a_sandbox_with_services(gateway):
    port, passes = free_port(), openshell.ServiceAuthorizationMode.BEARER_PASSTHROUGH
    wanted = [openshell.ServiceExposure(port), openshell.ServiceExposure(port, "api", passes)]
    created = gateway.client.create(workspace=WORKSPACE, service_exposures=wanted)
    plain, api = Site(created.service_urls[""]), Site(created.service_urls["api"])
    start_web(await_ready(gateway, created.name), port)

    token = {"Authorization": "Bearer for-the-app"}
    assert "Authorization" not in plain.seen(headers=token)["headers"]
    assert api.seen(headers=token)["headers"]["Authorization"] == "Bearer for-the-app"
    assert api.fetch(headers={"Authorization": "Basic YTpi"})[0] == 400

    shown = json.loads(gateway.cli("service", "get", created.name, "api", "-o", "json").stdout)
    assert (shown["url"], shown["authorization_mode"]) == (api.url, "bearer_passthrough")

    with refused(StatusCode.INVALID_ARGUMENT, "two have the name"):
        gateway.client.create(workspace=WORKSPACE, service_exposures=wanted[:1] * 2)


def test_what_makes_no_url_is_refused(gateway, stub, shared):
    for name in ("a--b", "Web", "a.b", "-a", "a\r\nb"):
        with refused(StatusCode.INVALID_ARGUMENT, "host name"):
            expose(stub, shared, 80, name)
    with refused(StatusCode.INVALID_ARGUMENT, "room for 63"):
        expose(stub, shared, 80, "a" * 60)
    for port in (0, 65536):
        with refused(StatusCode.INVALID_ARGUMENT, "target_port"):
            expose(stub, shared, port, "web")
    with refused(StatusCode.INVALID_ARGUMENT, "authorization_mode"):
        expose(stub, shared, 80, "web", authorization_mode=7)
    with refused(StatusCode.NOT_FOUND, '"nothing"'):
        delete(stub, shared, "nothing")
    absent = delete(stub, shared, "nothing", allow_missing=True)
    assert absent == pb.DELETION_OUTCOME_ALREADY_ABSENT


def test_a_sandbox_has_so_many_services_and_they_come_in_pages(stub, sandbox):
    names = [f"s{number}" for number in range(32)]
    first, *_ = [expose(stub, sandbox, 80, name).endpoint for name in names]
    with refused(StatusCode.RESOURCE_EXHAUSTED, "32"):
        expose(stub, sandbox, 80, "more")

    changed = expose(stub, sandbox, 81, "s0").endpoint
    assert (changed.metadata.id, changed.target_port) == (first.metadata.id, 81)

    one = listed(stub, sandbox=sandbox.sandbox.name, page_size=20)
    two = listed(stub, sandbox=sandbox.sandbox.name, page_token=one.next_page_token)
    assert [service.endpoint.name for service in [*one.services, *two.services]] == names


def test_each_request_on_a_connection_goes_where_its_host_says(stub, site, port, sandbox):
    other_port = start_web(sandbox)
    other = Site(expose(stub, sandbox, other_port).url).parts.netloc

    with site.connect() as connection:
        for host, expected in [(other.upper(), other_port), (site.parts.netloc, port)] * 2:
            assert json.loads(ask(connection, headers={"Host": host})[1])["port"] == expected

    requests = b"HEAD / HTTP/1.1\r\nHost: HOST\r\n\r\nGET /last HTTP/1.0\r\nHost: HOST\r\n\r\n"
    head, second, body = site.raw(requests).split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200") and second.startswith(b"HTTP/1.1 200")
    assert json.loads(body)["path"] == "/last"


def test_other_host_names_and_other_origins_reach_nothing(site):
    label, own = site.parts.hostname.split(".")[0], site.url.rstrip("/")
    for host in ("127.0.0.1", "localhost", f"{label}.example", f"{site.parts.hostname}.example"):
        assert site.fetch(headers={"Host": host})[0] == 404

    sibling = own.replace(label, f"{label}--other")
    for origin in ("null", "http://page.example", sibling, own + "0", own.replace(":/", "s:/")):
        assert site.fetch(headers={"Origin": origin})[0] == 403
    for headers in ({"Referer": sibling + "/"}, {"Sec-Fetch-Site": "same-site"}):
        assert site.fetch(headers=headers)[0] == 403
    with pytest.raises(websockets.InvalidStatus, match="403"), site.websocket(origin=sibling):
        pass

    assert site.seen(headers={"Referer": site.url + "page", "Sec-Fetch-Site": "same-origin"})


def test_a_server_sees_its_own_origin_and_its_redirects_lead_back_to_it(site, port):
    inside = f"http://127.0.0.1:{port}"
    sent = {"Origin": site.url.rstrip("/"), "Referer": site.url + "page?a"}
    seen = site.seen(headers=sent)["headers"]
    assert (seen["Origin"], seen["Referer"]) == (inside, inside + "/page?a")

    kept = ["/login", inside + "0/", "https://page.example/?next=" + inside]
    for given, expected in [(inside + "/a?b", site.url + "a?b"), *zip(kept, kept, strict=True)]:
        with site.connect() as connection:
            connection.request("POST", "/raw", f"HTTP/1.1 302 Found\r\nLocation: {given}\r\n\r\n")
            assert connection.getresponse().headers["Location"] == expected


def test_credentials_do_not_reach_the_sandbox(site):
    names = ["Authorization", "Proxy-Authorization", "CF-Access-Jwt-Assertion", "X-Client-Cert"]
    headers = dict.fromkeys(names, "secret") | {"Cookie": "a=1; CF_Authorization=secret; b=2"}
    seen = site.seen(headers=headers)
    assert seen["headers"]["Cookie"] == "a=1; b=2" and "secret" not in str(seen)

    answer = site.raw(
        b"POST / HTTP/1.1\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n"
        b"Expect: 100-continue\r\n\r\n1\r\nx\r\n0\r\nAuthorization: secret\r\nSum: 7\r\n\r\n"
    )
    assert answer.startswith(b"HTTP/1.1 100 ") and b"Sum: 7" in answer and b"secret" not in answer


@pytest.mark.parametrize(
    "request_",
    [
        b"POST / HTTP/1.1\r\nHost: HOST\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"GET / HTTP/1.1\r\nHost: HOST\r\nHost: HOST\r\n\r\n",
        b"GET http://HOST/ HTTP/1.1\r\nHost: HOST\r\n\r\n",
        b"CONNECT HOST HTTP/1.1\r\nHost: HOST\r\n\r\n",
        b"GET / HTTP/1.0\r\n\r\n",
        b"GET /" + b"a" * 200_000,
    ],
    ids=range(7),
)
def test_a_malformed_request_is_refused(site, request_):
    assert site.raw(request_).startswith(b"HTTP/1.1 400 ")


def test_a_server_that_fails_is_seen_to(stub, site, shared):
    closed = free_port()
    status_, reason = Site(expose(stub, shared, closed, "closed").url).fetch()
    assert status_ == 502 and f"port {closed}" in reason.decode()

    for response in (b"", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n"):
        assert site.fetch("/raw", response)[0] == 502
    for framing in (b"Content-Length: 9\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n9\r\n"):
        with pytest.raises(http.client.IncompleteRead):
            site.fetch("/raw", b"HTTP/1.1 200 OK\r\n" + framing + b"half")

    with site.connect() as connection:
        two = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\noneHTTP/1.1 404 Two\r\n\r\n"
        assert ask(connection, "/raw", two) == (200, b"one")
        assert ask(connection, "/raw", b"HTTP/1.0 200 OK\r\n\r\nall") == (200, b"all")


def test_an_end_that_does_not_read_holds_the_other_back(gateway, site):
    with site.connect() as download, site.dial() as upload:
        download.request("GET", "/flood")
        assert download.getresponse().read(MIB) == bytes(MIB)
        [ingress] = helpers(gateway, "nacre-ingress")
        before = resident_bytes(ingress)

        head = f"POST /deaf HTTP/1.1\r\nHost: {site.parts.netloc}\r\nContent-Length: {1 << 40}"
        upload.sendall(head.encode() + b"\r\n\r\n")
        upload.settimeout(0.3)
        with pytest.raises(TimeoutError):
            for _ in range(256):
                upload.sendall(bytes(MIB))

        assert site.seen()
        assert resident_bytes(ingress) - before < 64 * MIB


def test_a_trailer_takes_no_more_memory_as_the_response_goes_on(gateway, site):
    body = b"0\r\nCookie: a=" + b"x" * 100_000 + b"\r\n\r\n"
    with site.connect() as download:
        download.request("POST", "/flood", body, {"Transfer-Encoding": "chunked"})
        response = download.getresponse()
        assert response.read(MIB) == bytes(MIB)
        [ingress] = helpers(gateway, "nacre-ingress")
        before = resident_bytes(ingress)

        for _ in range(64):
            assert len(response.read(MIB)) == MIB

        # ASan holds on to what is freed.
        if "sanitize" not in str(gateway.bin):
            assert resident_bytes(ingress) - before < 16 * MIB


def test_requests_have_a_limit_and_idle_connections_make_room(stub, sandbox):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    site = Site(expose(stub, sandbox, start_web(sandbox)).url)
    with contextlib.ExitStack() as held:
        streams = []
        for _ in range(256):
            connection = held.enter_context(site.connect())
            connection.request("GET", "/events")
            streams.append(connection.getresponse())
        assert all(stream.readline() == b"first\n" for stream in streams)

        idle = [held.enter_context(site.dial()) for _ in range(1024 - 256)]
        status_, reason = site.fetch()
        assert status_ == 429 and b"256" in reason
        assert idle[0].recv(1) == b""


@pytest.mark.parametrize("how", ["delete", "move", "stop"])
def test_open_connections_end_with_their_service(gateway, stub, sandbox, how):
    port = start_web(sandbox)
    site = Site(expose(stub, sandbox, port).url)

    with site.websocket() as peer:
        if how == "delete":
            assert delete(stub, sandbox) == pb.DELETION_OUTCOME_COMPLETED
        elif how == "move":
            expose(stub, sandbox, free_port())
        else:
            stop(gateway, sandbox)
        with pytest.raises(websockets.ConnectionClosedError):
            peer.recv(60)
    assert site.fetch()[0] == {"delete": 404, "move": 502, "stop": 412}[how]

    if how == "stop":
        start(gateway, sandbox)
        start_web(await_ready(gateway, sandbox.sandbox.name), port)
        assert site.seen()


def test_a_suspended_sandbox_takes_no_request_and_its_websockets_wait(stub, sandbox):
    site = Site(expose(stub, sandbox, start_web(sandbox)).url)

    with site.websocket() as peer:
        sandbox.suspend()
        peer.send("meanwhile")
        assert site.fetch()[0] == 412
        sandbox.resume()
        assert peer.recv(60) == "meanwhile"
    assert site.seen()


def test_a_request_wakes_a_sandbox_and_an_idle_connection_lets_it_sleep(gateway, stub):
    annotations = {"nacre/idle-sleep": "100ms"}
    request = pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={}, annotations=annotations)
    name = stub.CreateSandbox(request).sandbox.metadata.name
    sandbox = await_ready(gateway, name)
    site = Site(expose(stub, sandbox, start_web(sandbox)).url)

    def is_asleep():
        return any(each.type == "Asleep" for each in status_of(gateway, name).conditions)

    with site.connect() as connection:
        for _ in range(2):
            wait_until(is_asleep, "it sleeps")
            assert ask(connection)[0] == 200
    with site.websocket():
        assert not is_asleep()
    wait_until(is_asleep, "it sleeps")


def test_http_is_read_by_a_confined_program_that_may_die(gateway, site):
    assert site.seen()
    [ingress] = helpers(gateway, "nacre-ingress")
    assert (status(ingress)["Seccomp"], int(status(ingress)["CapEff"][0], 16)) == (["2"], 0)

    os.kill(ingress, signal.SIGKILL)
    wait_until(lambda: "nacre-ingress has ended" in gateway.log, "the gateway has noticed")
    assert site.seen()


def test_a_url_outlasts_a_crash_but_not_its_sandbox(new_gateway):
    gateway = new_gateway("--service-port", str(free_port())).start()
    sandbox = gateway.create("site")
    site = Site(expose(gateway.stub, sandbox, start_web(sandbox)).url)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", site.parts.port), timeout=20)
    assert "--service-port" in new_gateway(*gateway.flags[2:]).fail_to_start()

    with site.websocket() as peer:
        gateway.kill()
        with pytest.raises(websockets.ConnectionClosedError):
            peer.recv(60)
    await_ready(gateway.start(), "site")
    assert site.seen()

    gateway.delete_sandboxes()
    gateway.create("site")
    assert site.fetch()[0] == 404 and not listed(gateway.stub).services

    gateway.stop()
    with contextlib.closing(sqlite3.connect(gateway.state / "gateway.db")) as database:
        assert not database.execute("SELECT name FROM objects WHERE kind = 'services'").fetchall()


def test_the_port_is_ten_above_the_gateways_unless_that_is_taken(new_gateway):
    ports = free_ports(32)
    own = next(port for port in ports if port + 10 in ports)
    # As Kubernetes sets it beside a Service named openshell.
    gateway = new_gateway(port=own, env={"OPENSHELL_SERVICE_PORT": str(own)}).start()

    with socket.create_server(("127.0.0.1", own + 10)):
        sandbox = gateway.create("site")
        site = Site(expose(gateway.stub, sandbox, start_web(sandbox)).url)
        assert site.parts.port != own + 10 and site.seen()

    gateway.kill()
    await_ready(gateway.start(), "site")
    site = Site(listed(gateway.stub).services[0].url)
    assert site.parts.port == own + 10 and site.seen()
