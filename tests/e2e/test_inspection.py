"""Rules and secrets inside WebSocket, GraphQL, JSON-RPC and MCP, with their usual libraries."""

import contextlib
import gzip
import json
import socket
import subprocess
import textwrap
import urllib.parse

import pytest

from harness.calls import Interactive, exec_request, sh
from harness.gateway import wait_until
from harness.network import allowing, decisions
from harness.programs import ROOT, client_environment
from harness.providers import PLACEHOLDER, create_provider, new_secret

HOST, FORMS = "api.example.com", "forms.example.com"
GRAPHQL, ECHO = f"https://{HOST}/graphql", f"wss://{HOST}:8443"
JSON = ("-H", "Content-Type: application/json")

# With all that JSON and a form must escape.
SECRET = new_secret() + '"\\&= +'

POLICY = f"""
version: 1
network_policies:
  api:
    binaries: [{{path: /**}}]
    endpoints:
      - &api {{host: {HOST}, port: 443, enforcement: enforce, protocol: rest, access: full}}
      - host: {HOST}
        port: 443
        path: /graphql
        protocol: graphql
        enforcement: enforce
        graphql_max_body_bytes: 400000
        rules:
          - allow: {{operation_type: query}}
          - allow: {{operation_type: mutation, fields: [star]}}
        deny_rules:
          - {{operation_type: query, fields: [secret*]}}
      - host: {HOST}
        port: 443
        path: /graphql
        protocol: websocket
        enforcement: enforce
        rules:
          - allow: {{method: GET, path: /graphql}}
          - allow: {{operation_type: subscription, fields: [ticks]}}
      - host: {HOST}
        port: 443
        path: /mcp
        protocol: mcp
        enforcement: enforce
        mcp: {{max_body_bytes: 131072}}
        rules:
          - allow: {{method: initialize}}
          - allow: {{method: notifications/initialized}}
          - allow: {{method: tools/list}}
          - allow: {{method: tools/call, tool: search}}
      - host: {HOST}
        port: 80
        protocol: json-rpc
        enforcement: enforce
        rules:
          - allow: {{method: reports.search}}
      - host: {HOST}
        port: 8443
        protocol: websocket
        enforcement: enforce
        access: read-write
        deny_rules:
          - {{method: WEBSOCKET_TEXT, path: /listen}}
      - {{<<: *api, port: 8443, path: /secret*, websocket_credential_rewrite: true}}
      - {{<<: *api, host: {FORMS}, path: /fill/**, request_body_credential_rewrite: true}}
      - {{<<: *api, host: {FORMS}}}
"""

GQL = f"""
from gql import Client, gql
from gql.transport.httpx import HTTPXTransport
from gql.transport.websockets import WebsocketsTransport

over_http = Client(transport=HTTPXTransport("{GRAPHQL}", timeout=60), execute_timeout=60)
over_websocket = Client(transport=WebsocketsTransport("wss://{HOST}/graphql", ack_timeout=60))
"""

WEBSOCKETS = f"""
import json, os, sys
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

def talk(path, *messages):
    with connect("{ECHO}" + path, max_size=None, open_timeout=60) as connection:
        try:
            for message in messages:
                connection.send(message() if callable(message) else message)
                print(len(connection.recv(60)), end=" ", flush=True)
        except ConnectionClosed as closed:
            print("closed", closed.rcvd and closed.rcvd.code, end=" ")
"""


@pytest.fixture(scope="module")
def journal(network):
    """Starts the servers. The function gives what they have done since it was last called."""
    path, address = network.folder / "journal", network.address(HOST)
    path.touch()
    python = client_environment("protocols") / "bin/python"
    command = [
        python,
        ROOT / "tests/rigs/protocol_servers.py",
        address,
        network.certificate(HOST),
        path,
    ]

    def listening():
        assert process.poll() is None
        with contextlib.suppress(OSError), network.inside(socket.create_connection, (address, 443)):
            return True

    with network.inside(subprocess.Popen, command) as process, path.open() as file:
        try:
            wait_until(listening, "the servers listen", timeout=120)
            yield lambda: [json.loads(line) for line in file.readlines()]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def forms(network):
    return network.serve(FORMS)


class Agent:
    """A sandbox with POLICY, the clients' packages, and $TOKEN for two of the paths."""

    def __init__(self, gateway, folder):
        self.gateway, self.folder = gateway, folder
        endpoints = f"endpoints={FORMS}/fill/own,{HOST}:8443/secret"
        create_provider(gateway, "keys", config=[endpoints], TOKEN=SECRET)

        spec = allowing(HOST)
        spec.providers.append("keys")
        self.sandbox = gateway.create("agent", spec=spec)
        self.set_policy(POLICY)

        [packages] = client_environment("protocols").glob("lib/python3*/site-packages")
        archive = subprocess.check_output(["tar", "-cC", packages, "."])
        sh(self.sandbox, "mkdir /tmp/packages && tar -xC /tmp/packages", stdin=archive)

    def set_policy(self, text):
        (self.folder / "policy.yaml").write_text(text)
        self.gateway.cli(
            "policy", "set", "agent", "--policy", self.folder / "policy.yaml", "--wait"
        )

    def command(self, *parts):
        script = "\n".join(map(textwrap.dedent, parts))
        return ["env", "PYTHONPATH=/tmp/packages", "python3", "-c", script]

    def python(self, *parts):
        result = self.sandbox.exec(self.command(*parts))
        assert result.exit_code == 0, result.stderr
        return result.stdout.strip()

    def post(self, url, body, *options):
        """The status, and the answer."""
        command = ["curl", "-sS", "-w", "\n%{http_code}", "--data-binary", "@-", *options, url]
        result = self.sandbox.exec(command, stdin=body.encode() if isinstance(body, str) else body)
        answer, _, status = result.stdout.rpartition("\n")
        return int(status), answer

    def logs(self, *words):
        def logged():
            lines = decisions(self.gateway, self.sandbox)
            return any(all(word in line for word in words) for line in lines)

        wait_until(logged, f"the log has {words}")


@pytest.fixture(scope="module")
def agent(network_gateway, tmp_path_factory, journal):
    return Agent(network_gateway, tmp_path_factory.mktemp("policy"))


def test_gql_may_run_only_the_allowed_operations(agent, journal):
    script = """
    for document in (
        "query Me { viewer }",
        "mutation { star }",
        "mutation { star: drop }",
        "{ viewer ...More } fragment More on Query { ... { secrets } }",
    ):
        try:
            print(*over_http.execute(gql(document)))
        except Exception as error:
            print(error.code)
    """

    assert agent.python(GQL, script).split() == ["viewer", "star", "403", "403"]
    assert journal() == ["viewer", "star"]
    agent.logs("ALLOWED", "graphql query Me { viewer }")
    agent.logs("DENIED", "rule api does not allow graphql mutation { drop }")


def test_gql_may_subscribe_only_to_the_allowed_fields(agent, journal):
    script = """
    print(*(each["ticks"] for each in over_websocket.subscribe(gql("subscription { ticks }"))))
    try:
        print(*over_websocket.subscribe(gql("subscription { ticks: wiretap }")))
    except Exception as error:
        print(repr(error), repr(error.__cause__))
    """
    ticks, refusal = agent.python(GQL, script).splitlines()

    assert ticks == "0 1 2"
    assert "1008" in refusal
    assert journal() == ["ticks"]
    agent.logs("DENIED", "WEBSOCKET_TEXT", "subscription { wiretap }")


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        ('{"query": "{ viewer }", "query": "mutation { drop }"}', JSON, "second time"),
        ('{"query": "mutation { drop }"}'.encode("utf-16"), JSON, "UTF-8"),
        ('{"query": "{ viewer }", "x": "&query=mutation{drop}&"}', (), "Content-Type"),
        ('{"query": "{ viewer }"}', (*JSON, "-H", "Content-Type: text/xml"), "Content-Type"),
        (gzip.compress(b"{}", mtime=0), (*JSON, "-H", "Content-Encoding: gzip"), "compressed"),
    ],
    ids=["key twice", "utf-16", "form", "type twice", "gzip"],
)
def test_a_body_that_a_server_could_read_otherwise_is_denied(agent, journal, body, options, words):
    status, answer = agent.post(GRAPHQL, body, *options)

    assert (status, journal()) == (403, [])
    assert words in json.loads(answer)["detail"]


def test_a_query_in_a_url_is_judged(agent, journal):
    assert agent.post(GRAPHQL, "query=%7Bviewer%7D", "-G")[0] == 200
    assert agent.post(GRAPHQL, "query=%7Bsecrets%7D", "-G")[0] == 403
    assert journal() == ["viewer"]


@pytest.mark.parametrize(
    "way",
    [["--http1.1"], ["--http1.1", "-H", "Transfer-Encoding: chunked"], ["--http2"]],
    ids=["length", "chunks", "http2"],
)
def test_a_body_too_large_to_inspect_is_denied(agent, journal, way):
    fitting = '{"query": "{ viewer }"}'.ljust(400_000)

    assert agent.post(GRAPHQL, fitting, *JSON, *way)[0] == 200
    assert agent.post(GRAPHQL, fitting + " ", *JSON, *way)[0] == 413
    assert journal() == ["viewer"]
    agent.logs("DENIED", "too large to inspect", "400000", "graphql_max_body_bytes")


def test_jsonrpclib_may_call_only_the_allowed_methods(agent, journal):
    script = f"""
    import jsonrpclib

    server = jsonrpclib.ServerProxy("http://{HOST}/")
    print(server.reports.search(2**70))

    for last in ("reports.search", "reports.delete"):
        batch = jsonrpclib.MultiCall(server)
        batch.reports.search()
        getattr(batch, last)()
        try:
            print(*batch())
        except jsonrpclib.TransportError as error:
            print(error.errcode)
    """

    assert agent.python(script).split() == ["reports.search"] * 3 + ["403"]
    assert journal() == ["reports.search"] * 3
    agent.logs("DENIED", "does not allow json-rpc reports.delete")


MCP = f"""
import asyncio, mcp

async def main(mode):
    async with mcp.Client("https://{HOST}/mcp", mode=mode) as client:
        print(len((await client.list_tools()).tools))
        for tool in ("send_email", "search"):
            try:
                print((await client.call_tool(tool)).content[0].text)
            except mcp.MCPError:
                print("refused")
"""


def test_the_mcp_sdk_may_call_only_the_allowed_tools(agent, journal):
    output = agent.python(
        MCP, "for mode in 'legacy', 'auto', '2026-07-28': asyncio.run(main(mode))"
    )

    assert output.split() == ["2", "refused", "search"] * 3
    assert journal() == ["search"] * 3
    agent.logs("DENIED", "does not allow mcp tools/call send_email")
    agent.logs("ALLOWED", "DELETE", "/mcp")


def test_websockets_may_send_only_where_messages_are_allowed(agent, journal):
    script = """
    talk("/talk", "hello", ["in ", "pieces"], bytes(5_000_000))
    talk("/listen", "hello")
    talk("/listen", b"hello")
    """

    assert agent.python(WEBSOCKETS, script) == "5 9 5000000 closed 1008 closed 1008"
    assert journal() == ["hello", "in pieces", "5000000 bytes"]
    agent.logs("DENIED", "WEBSOCKET_TEXT /listen matches the deny rule")


def test_a_secret_is_put_into_text_messages_where_it_belongs(agent, journal):
    script = """
    token = os.environ["TOKEN"]
    talk("/secret", json.dumps({"token": token}), ["A\\0" + token[:5], token[5:]], token.encode())
    talk("/talk", token)
    print(end="|")
    talk("/secretive", token)
    talk("/secret", "x" * 5_000_000)
    """

    assert agent.python(WEBSOCKETS, script).endswith("|closed 1008 closed 1009")
    as_json, as_text, as_bytes, elsewhere = journal()
    assert (json.loads(as_json), as_text) == ({"token": SECRET}, "A\0" + SECRET)
    assert elsewhere.startswith(PLACEHOLDER) and as_bytes == f"{len(elsewhere)} bytes"
    agent.logs("DENIED", "/secretive", "is not meant for")
    agent.logs("DENIED", "the message is too large to inspect")


def test_a_secret_is_put_into_bodies_where_it_belongs(agent, forms):
    token, alias = PLACEHOLDER + "TOKEN", "xoxb-OPENSHELL-RESOLVE-ENV-TOKEN"

    def received(path, body, *options):
        forms.requests.clear()
        status, _ = agent.post(f"https://{FORMS}{path}", body, *options)
        return forms.requests[0].body.decode() if forms.requests else status

    as_json = received("/fill/own", json.dumps([token, "a\n" + alias]), *JSON)
    assert json.loads(as_json) == [SECRET, "a\n" + SECRET]
    as_form = received("/fill/own", urllib.parse.urlencode({"a": token, "b": alias}))
    assert urllib.parse.parse_qs(as_form) == {"a": [SECRET], "b": [SECRET]}
    chunks = ("--http1.1", "-H", "Transfer-Encoding: chunked")
    assert received("/fill/own", token, "-H", "Content-Type: text/plain", *chunks) == SECRET

    assert received("/fill/own", token, "-H", "Content-Type: image/png") == token
    assert received("/plain", token) == token
    assert received("/fill/other", token) == 403
    assert received("/fill/own", "x" * 5_000_000) == 413
    assert not any(SECRET[:20] in line for line in decisions(agent.gateway, agent.sandbox))


@pytest.mark.parametrize("unread", ["tls: skip", "protocol: tcp"])
def test_unread_traffic_gets_no_secret_even_if_the_policy_allows_it(agent, forms, unread):
    endpoint = f"{{host: {FORMS}, port: 443, {unread}, allow_uninspected_credentials: true}}"
    others = [line for line in POLICY.splitlines() if FORMS not in line]

    agent.set_policy("\n".join([*others, f"      - {endpoint}"]))
    try:
        sh(agent.sandbox, f'curl -fsSk -H "X-Token: $TOKEN" https://{FORMS}/fill/own')
    finally:
        agent.set_policy(POLICY)

    assert forms.requests.pop().headers["X-Token"] == PLACEHOLDER + "TOKEN"


def test_a_new_policy_binds_websockets_that_are_open(agent, journal):
    stricter = POLICY.replace("path: /listen", "path: /talk")
    stricter = stricter.replace("protocol: rest, access: full", "protocol: websocket, access: full")
    script = """
    with connect("wss://api.example.com:8443/unread") as unread:
        talk("/talk", "before", input)
        try:
            unread.recv(60)
        except ConnectionClosed:
            print("cut")
    """
    unread = "      - {<<: *api, port: 8443, path: /unread}\n"
    agent.set_policy(POLICY + unread)

    request = exec_request(agent.sandbox, *agent.command(WEBSOCKETS, script))
    try:
        with Interactive(agent.gateway.stub, request) as call:
            call.expect(b"6 ")
            agent.set_policy(stricter + unread)
            call.send(stdin=b"after\n")
            call.expect(b"closed 1008 cut")
    finally:
        agent.set_policy(POLICY)

    assert journal() == ["before"]
    agent.logs("DENIED", "/unread", "must now be read")


@pytest.mark.parametrize(
    ("url", "flags", "status", "words"),
    [
        (GRAPHQL, ["--body", '{"query": "{ viewer }"}'], 0, "allows graphql query { viewer }"),
        (GRAPHQL, ["--body", '{"query": "mutation { drop }"}'], 3, "mutation { drop }"),
        (f"{HOST}/mcp", ["--body", '{"method": "ping"}'], 3, "does not allow mcp ping"),
        (f"http://{HOST}/", ["--body", "{}".ljust(70_000)], 3, "too large to inspect"),
        (f"{ECHO}/listen", [], 0, "allows GET /listen"),
        (f"{ECHO}/listen", ["--body", "hello"], 3, "deny rule WEBSOCKET_TEXT"),
    ],
    ids=["query", "mutation", "mcp", "large", "upgrade", "message"],
)
def test_explain_judges_a_body_or_a_message(agent, url, flags, status, words):
    command = ["policy", "explain", "agent", url, "--binary", "/usr/bin/curl", *flags]
    result = agent.gateway.cli(*command, check=False)

    assert result.returncode == status, result.stderr
    assert words in result.stdout


@pytest.mark.parametrize("release", ["0.0.72", "0.0.111"])
def test_nvidias_cli_sets_and_shows_the_same_policy(agent, release):
    def shown(**options):
        return agent.gateway.cli("policy", "get", "agent", "--full", **options).stdout

    before = shown()
    (agent.folder / "theirs.yaml").write_text(shown(release=release).partition("---\n")[2])
    agent.gateway.cli(
        "policy", "set", "agent", "--policy", agent.folder / "theirs.yaml", release=release
    )

    assert "tool: search" in before
    assert shown().partition("---\n")[2] == before.partition("---\n")[2]
