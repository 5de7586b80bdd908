"""What a sandbox can reach, as whom, and by which names."""

import json
import re

import pytest
from openshell._proto import openshell_pb2 as pb

from harness.calls import python, sh
from harness.gateway import SCOPE, wait_until
from harness.network import allowing, decisions, set_policy, status_of

pytestmark = pytest.mark.every_driver

HOST = "api.example.com"
URL = f"https://{HOST}/"
PLAIN = {"host": "plain.example.com", "port": 80}

# Prints what a request of Python's came to: its status and body.
FETCH = """
import sys, urllib.error, urllib.request
try:
    answer = urllib.request.urlopen(sys.argv[1])
except urllib.error.HTTPError as error:
    answer = error
print(answer.status, answer.read().decode())
"""


@pytest.fixture(scope="module")
def server(network):
    return network.serve(HOST)


@pytest.fixture(scope="module")
def plain(network):
    return network.serve(PLAIN["host"], port=80, tls=False)


@pytest.fixture(scope="module")
def sandbox(network_gateway, server, plain):
    return network_gateway.create(spec=allowing(HOST, PLAIN))


def logged(gateway, sandbox, pattern):
    def find():
        return [line for line in decisions(gateway, sandbox) if re.search(pattern, line)]

    return wait_until(find, f"the log has {pattern}")


def test_with_no_rules_everything_is_denied(network, network_gateway, server, plain):
    sandbox = network_gateway.create()
    before = server.connections, plain.connections, len(network.lookups)

    assert status_of(sandbox, URL) == 403
    assert status_of(sandbox, "http://plain.example.com/") == 403
    assert status_of(sandbox, f"http://{plain.address}/") == 403
    assert status_of(sandbox, f"http://{plain.address}/", "--noproxy", "*") == 403
    assert sandbox.exec(["curl", "--noproxy", "*", URL]).exit_code == 6

    assert (server.connections, plain.connections, len(network.lookups)) == before


@pytest.mark.parametrize(
    ("pattern", "allowed", "denied"),
    [
        ("*-api.example.com", ["eu-api"], ["eu", "a.eu-api"]),
        ("*.example.com", ["us"], ["a.us"]),
        ("**.example.com", ["asia", "a.b.asia"], []),
    ],
)
def test_a_star_in_a_host_crosses_no_dot(network, network_gateway, pattern, allowed, denied):
    sandbox = network_gateway.create(spec=allowing(pattern))

    for label in allowed + denied:
        host = f"{label}.example.com"
        server = network.serve(host)
        assert status_of(sandbox, f"https://{host}/") == (200 if label in allowed else 403)
        direct = sandbox.exec(["curl", "--noproxy", "*", f"https://{host}/"])
        assert direct.exit_code == (0 if label in allowed else 6)
        assert len(server.requests) == (2 if label in allowed else 0)

    network.address("example.com")
    assert status_of(sandbox, "https://example.com/") == 403


@pytest.mark.parametrize("pattern", ["*", "*.com"])
def test_a_pattern_for_much_of_the_internet_is_refused(network_gateway, pattern):
    with pytest.raises(Exception, match="host") as caught:
        network_gateway.create(spec=allowing(pattern))
    assert caught.value.code().name == "INVALID_ARGUMENT"


def test_a_link_allows_its_target_and_a_denial_names_the_binary_seen(network_gateway, plain):
    sandbox = network_gateway.create(spec=allowing(PLAIN, binaries=["/usr/bin/python3"]))
    target = sh(sandbox, "readlink -f /usr/bin/python3").strip()
    url = "http://plain.example.com/"
    assert target != "/usr/bin/python3"

    assert sandbox.exec(["/usr/bin/python3", "-c", FETCH, url]).stdout.startswith("200 ")
    assert "/usr/bin/curl" in sandbox.exec(["curl", "-s", url]).stdout

    # After a reload the links are those of the new policy.
    sh(sandbox, "ln -s /usr/bin/curl /tmp/fetch")
    set_policy(network_gateway, sandbox, allowing(PLAIN, binaries=["/tmp/fetch"]))
    assert status_of(sandbox, url) == 200
    denial = sandbox.exec(["/usr/bin/python3", "-c", FETCH, url]).stdout
    assert denial.startswith("403 ")
    assert target in denial


def test_a_link_that_is_made_later_comes_to_count(network_gateway, server):
    sandbox = network_gateway.create(spec=allowing(HOST, binaries=["/tmp/fetch"]))
    assert status_of(sandbox, URL) == 403

    sh(sandbox, "ln -s /usr/bin/curl /tmp/fetch")
    wait_until(lambda: status_of(sandbox, URL) == 200, "the link counts")


def test_an_allowed_binary_lends_its_rule_to_its_descendants(network_gateway, server):
    sandbox = network_gateway.create(spec=allowing(HOST, binaries=["/usr/bin/timeout"]))

    assert sandbox.exec(["timeout", "60", "sh", "-c", f"curl -fs {URL}; exit"]).exit_code == 0
    assert status_of(sandbox, URL) == 403


def test_a_caller_is_its_file_whatever_it_calls_itself(network_gateway, server):
    sandbox = network_gateway.create(spec=allowing(HOST, binaries=["/tmp/good"]))
    sh(
        sandbox,
        "for name in good bad 'good (deleted)' $'\\xff'; do cp /usr/bin/curl \"/tmp/$name\"; done",
    )

    def reaches(command):
        return sandbox.exec(["bash", "-c", f"{command} -fs {URL}"]).exit_code == 0

    assert not reaches("exec -a /tmp/good /tmp/bad")
    assert not reaches("'/tmp/good (deleted)'")
    assert not reaches("/tmp/$'\\xff'")
    assert reaches("/tmp/good")
    assert reaches("exec 9</tmp/good; rm /tmp/good; exec /proc/self/fd/9")


def test_a_caller_that_cannot_be_named_is_denied_but_keeps_loopback(sandbox, plain):
    before = plain.connections
    hide = """
import ctypes, socket
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
with socket.create_server(("127.0.0.1", 0)) as listener:
    socket.create_connection(listener.getsockname())
"""
    assert python(sandbox, hide + FETCH, "http://plain.example.com/").startswith("403 ")
    assert plain.connections == before


def test_a_client_that_ignores_the_proxy_works_under_the_policy(network_gateway, server, plain):
    rules = {"host": HOST, "port": 443, "protocol": "rest"}
    rules |= {"enforcement": "NETWORK_ENFORCEMENT_MODE_ENFORCE"}
    rules |= {"rules": [{"allow": {"method": "GET", "path": "/open"}}]}
    sandbox = network_gateway.create(spec=allowing(rules, PLAIN))

    assert sh(sandbox, f"curl -sS --noproxy '*' {URL}open") == f"{HOST}/open"
    assert status_of(sandbox, f"{URL}closed", "--noproxy", "*") == 403
    assert status_of(sandbox, "http://plain.example.com/", "--noproxy", "*") == 200
    assert status_of(sandbox, "http://plain.example.com:81/", "--noproxy", "*") == 403
    assert sh(sandbox, f"getent hosts {HOST}").startswith("198.19.")


def test_a_denied_name_fails_at_once_is_logged_and_reaches_no_resolver(
    network, network_gateway, sandbox
):
    network.address("secret.example.net")
    code = """
        import socket
        try:
            socket.getaddrinfo("secret.example.net", 443)
        except socket.gaierror as error:
            print("answered" if error.errno != socket.EAI_AGAIN else "timed out")
    """
    assert python(sandbox, code) == "answered\n"
    logged(network_gateway, sandbox, r"^NET:LOOKUP \[MED\] DENIED secret.example.net ")
    assert not [name for name in network.lookups if "secret" in name]


def test_a_flood_of_look_ups_is_summed_up(network_gateway):
    sandbox = network_gateway.create()
    python(
        sandbox,
        """
        import contextlib, socket
        for number in range(2000):
            with contextlib.suppress(socket.gaierror):
                socket.gethostbyname(f"n{number}.example.net")
        """,
    )

    def accounted_for():
        lines = "\n".join(decisions(network_gateway, sandbox))
        omitted = sum(map(int, re.findall(r"OMITTED (\d+)", lines)))
        return omitted > 0 and omitted + lines.count("NET:LOOKUP") == 2000

    wait_until(accounted_for, "every look-up is logged or counted")


def test_a_private_address_needs_allowed_ips(network, network_gateway):
    inner = network.serve("inner.example.com", private=True)
    other = network.serve("other.example.com", private=True)
    wide = {"host": "*.example.com", "port": 443}
    sandbox = network_gateway.create(spec=allowing(wide))
    assert status_of(sandbox, "https://inner.example.com/") == 403

    set_policy(network_gateway, sandbox, allowing(wide | {"allowed_ips": [inner.address]}))
    assert status_of(sandbox, "https://inner.example.com/") == 200
    assert status_of(sandbox, "https://inner.example.com/", "--noproxy", "*") == 200
    assert status_of(sandbox, "https://other.example.com/") == 403
    assert other.connections == 0


def test_a_name_is_resolved_once_and_never_leads_to_the_gateways_loopback(network, network_gateway):
    host = "moving.example.com"
    network.serve(host, port=8081, tls=False)
    own = network.serve("localhost", port=8081, tls=False)
    sandbox = network_gateway.create(spec=allowing({"host": host, "port": 8081}))

    # One question is for IPv4, and one may be for IPv6.
    assert status_of(sandbox, f"http://{host}:8081/") == 200
    assert network.lookups.count(host) in (1, 2)

    network.hosts[host] = own.address
    assert status_of(sandbox, f"http://{host}:8081/") == 403
    assert own.connections == 0


def test_an_address_can_be_dialled_without_a_name(network, network_gateway):
    server = network.serve("numbered.example.com", port=8080, tls=False, private=True)
    sandbox = network_gateway.create(spec=allowing({"host": server.address, "port": 8080}))

    assert status_of(sandbox, f"http://{server.address}:8080/", "--noproxy", "*") == 200


def test_sockets_of_every_sort_connect(sandbox):
    code = """
        import concurrent.futures, os, select, socket

        def fetch(family, blocking):
            address = socket.gethostbyname("plain.example.com")
            mapped = "::ffff:" if family == socket.AF_INET6 else ""
            with socket.socket(family) as client:
                client.setblocking(blocking)
                client.connect_ex((mapped + address, 80))
                assert os.get_blocking(client.fileno()) == blocking
                assert not client.get_inheritable()
                select.select([], [client], [])
                assert client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0

                client.setblocking(True)
                client.sendall(b"GET / HTTP/1.1\\r\\nHost: plain.example.com\\r\\n\\r\\n")
                return client.recv(12).decode()

        sorts = [(f, b) for f in (socket.AF_INET, socket.AF_INET6) for b in (True, False)]
        with concurrent.futures.ThreadPoolExecutor(32) as threads:
            print(*set(threads.map(lambda sort: fetch(*sort), sorts * 50)))
    """
    assert python(sandbox, code) == "HTTP/1.1 200\n"


def test_a_socket_keeps_what_was_done_to_it_before_it_connected(sandbox):
    code = """
        import select, socket
        client, events = socket.socket(), select.epoll()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        events.register(client, select.EPOLLOUT)
        client.connect(("plain.example.com", 80))
        print(client.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE), len(events.poll(0)))
    """
    assert python(sandbox, code) == "1 1\n"


@pytest.mark.parametrize("blocking", [True, False])
def test_a_socket_that_cannot_be_used_is_replaced_with_the_same_flags(sandbox, blocking):
    code = f"""
        import os, socket
        client = socket.socket(socket.AF_INET6)
        client.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        client.bind(("::", 0))
        client.setblocking({blocking})
        client.set_inheritable({blocking})
        before = os.fstat(client.fileno()).st_ino

        client.connect(("::ffff:" + socket.gethostbyname("plain.example.com"), 80))
        assert os.fstat(client.fileno()).st_ino != before
        assert os.get_blocking(client.fileno()) == client.get_inheritable() == {blocking}
        client.setblocking(True)
        client.sendall(b"GET / HTTP/1.1\\r\\nHost: plain.example.com\\r\\n\\r\\n")
        print(client.recv(12).decode())
    """
    assert python(sandbox, code) == "HTTP/1.1 200\n"


def test_an_ipv6_address_is_judged_too(network, network_gateway, sandbox):
    network.run("ip", "address", "add", "2001:db8::1", "dev", "lo")

    assert status_of(sandbox, "http://[2001:db8::1]/", "--noproxy", "*") == 403
    logged(network_gateway, sandbox, r"DENIED .* \[2001:db8::1\]:80")


def test_servers_in_the_sandbox_are_reached_directly(network_gateway):
    sandbox = network_gateway.create()
    code = """
        import http.server, socket, threading, urllib.request
        server = http.server.HTTPServer(("", 8000), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for host in ("localhost", "127.0.0.1", "0.0.0.0"):
            assert urllib.request.urlopen(f"http://{host}:8000/").status == 200

        addresses = {socket.AF_UNIX: "/tmp/socket", socket.AF_INET: ("127.0.0.9", 0)}
        for family, address in addresses.items():
            with socket.create_server(address, family=family) as listener:
                socket.socket(family).connect(listener.getsockname())
        print(socket.socket().connect_ex(("127.0.0.1", 1)))
    """
    assert python(sandbox, code) == "111\n"
    assert decisions(network_gateway, sandbox) == []


def test_datagrams_have_no_way_out(sandbox, plain):
    code = """
        import socket, sys
        print(socket.socket(type=socket.SOCK_DGRAM).connect_ex((sys.argv[1], 80)))
    """
    assert python(sandbox, code, plain.address) == "101\n"


def test_a_setting_has_decisions_written_as_ocsf_records(network_gateway, server):
    folder = network_gateway.state / "ocsf"
    folder.mkdir(exist_ok=True)
    old = folder / "openshell-ocsf.2020-01-01.log"
    old.touch()

    gets = [{"allow": {"method": "GET", "path": "/**"}}]
    spec = allowing({"host": HOST, "port": 443, "protocol": "rest", "rules": gets})
    quiet, sandbox = network_gateway.create(), network_gateway.create(spec=spec)
    setting = ["--key", "ocsf_json_enabled", "--value", "true"]
    network_gateway.cli("settings", "set", sandbox.sandbox.name, *setting, release="0.0.111")

    assert status_of(quiet, URL) == 403
    logged(network_gateway, quiet, "DENIED")
    assert status_of(sandbox, URL) == 200
    assert status_of(sandbox, "https://denied.example.com/") == 403
    sandbox.exec(["getent", "hosts", "hidden.example.com"])

    def records():
        lines = "".join(path.read_text() for path in folder.glob("*.log") if path != old)
        found = [json.loads(line) for line in lines.split("\n")[:-1]]
        by_kind = {(record["class_uid"], record["action"]): record for record in found}
        return by_kind.keys() >= set(kinds) and (found, by_kind)

    kinds = [(4002, "Allowed"), (4001, "Denied"), (4003, "Denied")]
    found, by_kind = wait_until(records, "all are written")
    request, connection, lookup = (by_kind[kind] for kind in kinds)

    assert {record["container"]["uid"] for record in found} == {sandbox.id}
    assert (request["type_uid"], request["firewall_rule"]) == (400203, {"name": "test"})
    assert request["http_request"]["url"]["hostname"] == HOST
    assert connection["dst_endpoint"] == {"domain": "denied.example.com", "port": 443}
    assert connection["actor"]["process"]["name"] == "/usr/bin/curl"
    assert connection["status_detail"] in connection["message"]
    assert lookup["query"]["hostname"].startswith("hidden.example.com")
    assert not old.exists()


def test_decisions_reach_watchers_and_nvidias_cli(network_gateway, server):
    sandbox = network_gateway.create(spec=allowing(HOST))
    name = sandbox.sandbox.name
    request = pb.WatchSandboxRequest(
        workspace_scope=SCOPE, sandbox=name, follow_logs=True, log_sources=["sandbox"]
    )
    watch = network_gateway.stub.WatchSandbox(request, timeout=60)
    next(watch)

    assert status_of(sandbox, URL) == 200
    assert status_of(sandbox, "https://denied.example.com/") == 403
    assert any("DENIED" in event.log.message for event in watch)
    watch.cancel()

    shown = network_gateway.cli("logs", name, "--source", "sandbox", release="0.0.111").stdout
    start = r"\[sandbox\] \[OCSF \] \[ocsf\] NET:OPEN "
    caller = r" /usr/bin/curl\(\d+\) -> "
    assert re.search(rf"{start}\[INFO\] ALLOWED{caller}{HOST}:443 \[policy:test\]", shown)
    assert re.search(rf"{start}\[MED\] DENIED{caller}denied.example.com:443 .*\[reason:", shown)
