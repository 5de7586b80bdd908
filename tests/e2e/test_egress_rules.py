"""Request rules on real traffic, by each way that a request can take to nacre-egress."""

import json

import pytest

from harness.ends import ENFORCE
from harness.gateway import wait_until
from harness.network import allowing, decisions, status_of

pytestmark = pytest.mark.local_and_docker

METHODS = ["GET", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"]
READ_ONLY = {"access": "NETWORK_ACCESS_PRESET_READ_ONLY"}
FULL = {"access": "NETWORK_ACCESS_PRESET_FULL"}
RULES = {
    "rules": [
        {"allow": {"method": "GET", "path": "/ok/**"}},
        {"allow": {"method": "POST", "path": "/items/*"}},
        {"allow": {"method": "GET", "path": "/find", "query": {"tag": {"any": ["v1.*", "v2"]}}}},
    ],
    "deny_rules": [
        {"method": "*", "path": "/ok/secret/**"},
        {"method": "GET", "path": "/ok/**", "query": {"force": {"glob": "1"}}},
    ],
}

# Each is NAME.example.com, on ports 80 and 443.
ENDPOINTS = {
    "read-only": ENFORCE | READ_ONLY,
    "read-write": ENFORCE | {"access": "NETWORK_ACCESS_PRESET_READ_WRITE"},
    "full": ENFORCE | FULL,
    "slash": ENFORCE | FULL | {"allow_encoded_slash": True},
    "rules": ENFORCE | RULES,
    "audit": {"protocol": "rest"} | READ_ONLY,
    "open": {},
}

# The scheme, and lines for curl's configuration.
WAYS = {
    "CONNECT": ("https", "--http1.1"),
    "HTTP2": ("https", "--http2"),
    "forwarded": ("http",),
    "plain in CONNECT": ("http", "--proxytunnel"),
    "direct": ("https", "--http1.1", "--noproxy *"),
}


@pytest.fixture(scope="module")
def servers(network):
    return {
        (name, scheme): network.serve(f"{name}.example.com", port=port, tls=scheme == "https")
        for name in ENDPOINTS
        for scheme, port in (("http", 80), ("https", 443))
    }


@pytest.fixture(scope="module")
def sandbox(network_gateway):
    endpoints = [
        {"host": f"{name}.example.com", "ports": [80, 443]} | settings
        for name, settings in ENDPOINTS.items()
    ]
    return network_gateway.create(spec=allowing(*endpoints))


class Caller:
    def __init__(self, sandbox, servers, way):
        self.sandbox, self.servers = sandbox, servers
        self.scheme, *self.options = WAYS[way]

    def send(self, name, *lines):
        """Sends each "METHOD TARGET" from one curl. Gives (status, body)s, and what arrived."""
        server = self.servers[name, self.scheme]
        server.requests.clear()

        script = "\nnext\n".join(self._configuration(name, *line.split()) for line in lines)
        command = ["sh", "-c", 'sed "s|AUTHORITY|$NODE_EXTRA_CA_CERTS|" | curl -sS --config -']
        result = self.sandbox.exec(command, stdin=script.encode())
        assert result.exit_code == 0, result

        parts = result.stdout.split("\t")
        answers = list(zip(map(int, parts[1::2]), parts[:-1:2], strict=True))
        return answers, [f"{request.method} {request.path}" for request in server.requests]

    def assert_judged(self, name, allowed, denied):
        answers, arrived = self.send(name, *denied, *allowed)
        assert [status for status, _ in answers] == [403] * len(denied) + [200] * len(allowed)
        assert arrived == allowed

    def _configuration(self, name, method, target):
        return "\n".join(
            [
                f"url {self.scheme}://{name}.example.com{target}",
                f"request {method}",
                'write-out "\\t%{http_code}\\t"',
                "cacert AUTHORITY",
                "path-as-is",
                *self.options,
            ]
        )


@pytest.fixture(params=WAYS)
def caller(request, sandbox, servers):
    return Caller(sandbox, servers, request.param)


def test_each_access_preset_allows_its_methods(caller):
    lines = [f"{method} /any" for method in METHODS]

    for name, count in (("read-only", 2), ("read-write", 5), ("full", 6)):
        caller.assert_judged(name, lines[:count], lines[count:])


def test_rules_and_deny_rules_bind_method_path_and_query(caller):
    allowed = ["GET /ok/a/b", "POST /items/1", "GET /find?tag=v1.5&x=y", "GET /ok/a?force=0"]
    denied = ["POST /ok/a", "GET /okay", "GET /items/1", "POST /items/1/2"]
    denied += ["GET /find", "GET /find?tag=v3", "GET /find?tag=v2&tag=v3"]
    denied += ["GET /ok/secret/a", "GET /ok/%73ecret/a", "GET /ok//secret/a"]
    denied += ["GET /ok/a?force=1", "GET /ok/a?force=0&%66orce=%31"]

    caller.assert_judged("rules", allowed, denied)


def test_the_path_that_is_sent_is_the_path_that_was_judged(caller):
    denied = ["GET /ok/../no", "GET /ok/%2e%2e/no", "GET /ok/..;/no"]
    answers, arrived = caller.send("rules", *denied, "GET /no/../ok/./a", "GET /no/%2E%2e/ok//b;c")

    assert [status for status, _ in answers] == [403, 403, 403, 200, 200]
    assert [json.loads(body)["path"] for _, body in answers[:3]] == ["/no"] * 3
    assert arrived == ["GET /ok/a", "GET /ok/b"]


def test_where_no_path_is_judged_it_is_sent_as_it_came(caller):
    caller.assert_judged("open", ["GET /bucket//key;v=1/%7e?a", "GET /web/https://a/../b"], [])


def test_an_encoded_slash_needs_its_option_and_then_passes_unchanged(caller):
    caller.assert_judged("slash", ["GET /@a%2fb"], [])

    [(status, body)], arrived = caller.send("full", "GET /@a%2fb")
    assert (status, arrived) == (403, [])
    assert "allow_encoded_slash" in json.loads(body)["detail"]


def test_a_denial_names_the_binary_the_destination_and_the_reason(caller):
    [(status, body)], _ = caller.send("read-only", "DELETE /a?token=private")
    denial = json.loads(body)

    assert status == 403
    assert "DELETE /a" in denial.pop("detail")
    assert "private" not in body
    assert denial == {
        "error": "policy_denied",
        "binary": "/usr/bin/curl",
        "host": "read-only.example.com",
        "port": 443 if caller.scheme == "https" else 80,
        "method": "DELETE",
        "path": "/a",
        "policy": "test",
    }


def test_in_audit_a_request_that_breaks_the_rules_passes_and_is_logged(
    network_gateway, sandbox, servers
):
    Caller(sandbox, servers, "CONNECT").assert_judged("audit", ["GET /a", "DELETE /b"], [])

    def verdicts():
        lines = decisions(network_gateway, sandbox)
        return [line.split()[2] for line in lines if "http://audit.example.com" in line]

    wait_until(lambda: verdicts() == ["ALLOWED", "AUDITED"], "both are logged")
    assert status_of(sandbox, "https://audit.example.com:8443/") == 403


def test_a_refused_connect_gives_its_reason_in_the_first_line(sandbox):
    shown = sandbox.exec(["curl", "-si", "https://denied.example.com/"]).stdout

    assert shown.startswith("HTTP/1.1 403 Forbidden: ")
    assert "denied.example.com" in shown.splitlines()[0]


def test_allowed_ips_bind_every_way_and_public_addresses_too(network, network_gateway):
    listed = network.serve("listed.example.net", port=80, tls=False, private=True)
    unlisted = network.serve("unlisted.example.net", port=80, tls=False)
    endpoint = {"host": "*.example.net", "port": 80, "allowed_ips": ["10.0.0.0/24"]}
    sandbox = network_gateway.create(spec=allowing(endpoint))

    for options in ([], ["--proxytunnel"], ["--noproxy", "*"]):
        assert status_of(sandbox, "http://listed.example.net/", *options) == 200
        assert status_of(sandbox, "http://unlisted.example.net/", *options) == 403
    assert "allowed_ips" in sandbox.exec(["curl", "-s", "http://unlisted.example.net/"]).stdout
    assert (len(listed.requests), unlisted.connections) == (3, 0)


def test_an_allowed_server_that_is_not_there_is_a_502_that_says_why(network, network_gateway):
    network.address("closed.example.org")
    sandbox = network_gateway.create(spec=allowing({"host": "*.example.org", "port": 80}))

    for host, words in (("closed", "Connection refused"), ("unknown", "cannot resolve")):
        url = f"http://{host}.example.org/"
        assert status_of(sandbox, url, "--proxytunnel") == 502
        assert words in json.loads(sandbox.exec(["curl", "-s", url]).stdout)["detail"]
