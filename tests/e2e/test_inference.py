"""https://inference.local, from a sandbox and with the models' real clients."""

import json
import subprocess
import time

import pytest

from harness.calls import Interactive, exec_request, sh
from harness.gateway import WORKSPACE, wait_until
from harness.models import LOCAL, local_provider, serve_models, set_route
from harness.network import allowing, decisions, status_of
from harness.programs import client_environment
from harness.providers import create_provider, files_holding, memory_of, rotate

pytestmark = pytest.mark.local_and_docker

BASE = "https://inference.local/v1"
CHAT = f"{BASE}/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]

OPENAI_CLIENT = f"""
import openai

client = openai.OpenAI(base_url="{BASE}", api_key="unused", max_retries=0)
for chunk in client.chat.completions.create(model="any", messages={HELLO}, stream=True):
    print(chunk.choices[0].delta.content, end=";", flush=True)
"""

ANTHROPIC_CLIENT = f"""
import anthropic

client = anthropic.Anthropic(base_url="https://inference.local", api_key="unused", max_retries=0)
with client.messages.stream(model="any", messages={HELLO}, max_tokens=9) as stream:
    for text in stream.text_stream:
        print(text, end=";", flush=True)
"""


@pytest.fixture(scope="module")
def gateway(network_gateway):
    return network_gateway


@pytest.fixture(scope="module")
def servers(network):
    return serve_models(network, "api.anthropic.com", "api.deepinfra.com")


@pytest.fixture
def key(gateway, servers):
    with local_provider(gateway, servers) as secret:
        yield secret


@pytest.fixture(scope="module")
def agent(gateway):
    """A sandbox with the default policy, and the packages openai and anthropic."""
    [packages] = client_environment("models").glob("lib/python3*/site-packages")
    archive = subprocess.check_output(["tar", "-cC", packages, "--exclude=__pycache__", "."])
    sandbox = gateway.create("agent")

    sh(sandbox, "mkdir /tmp/packages && tar -xC /tmp/packages", stdin=archive)
    return sandbox


def chat(sandbox):
    return status_of(sandbox, CHAT, "--json", json.dumps({"model": "any", "messages": HELLO}))


def start(gateway, sandbox, code):
    request = exec_request(
        sandbox, "python3", "-c", code, environment={"PYTHONPATH": "/tmp/packages"}
    )
    return Interactive(gateway.stub, request)


def stream(gateway, sandbox, server, code):
    """Runs a client, which must show the first word before the server has sent the second."""
    with start(gateway, sandbox, code) as client:
        client.expect(b"first;")
        memory = b"".join(memory_of(sandbox).values())
        server.proceed.set()
        client.finish()

    assert (client.stdout, client.exit_code) == (b"first;second;", 0), client.stderr
    assert json.loads(server.requests[-1].body)["model"] == "chosen"
    assert json.loads(server.requests[-1].body)["messages"] == HELLO
    assert "unused" not in str(server.requests[-1].headers)
    return server.requests[-1], memory


@pytest.mark.slow
def test_the_openai_package_streams_from_a_server_on_the_gateways_loopback(
    gateway, agent, servers, key
):
    set_route(gateway)
    request, memory = stream(gateway, agent, servers["local"], OPENAI_CLIENT)

    assert request.path == "/v1/chat/completions"
    assert request.headers["Authorization"] == f"Bearer {key}"
    assert b"inference.local" in memory
    assert key.encode() not in memory
    assert files_holding(key, gateway.folder) == []


@pytest.mark.slow
def test_the_anthropic_package_streams_from_the_usual_server(gateway, agent, servers, key):
    create_provider(gateway, "ai", "anthropic", ANTHROPIC_API_KEY=key)
    set_route(gateway, "chosen", "ai")
    request, memory = stream(gateway, agent, servers["api.anthropic.com"], ANTHROPIC_CLIENT)

    assert (request.path, request.headers["X-Api-Key"]) == ("/v1/messages", key)
    assert request.headers["Anthropic-Version"]
    assert key.encode() not in memory


@pytest.mark.parametrize("pause", [1.5, pytest.param(45, marks=pytest.mark.long)])
def test_a_stream_outlasts_a_pause_that_is_longer_than_the_timeout(
    gateway, agent, servers, key, pause
):
    set_route(gateway, "chosen", "local", "--timeout", "1")
    command = ["curl", "-fsSN", "--json", '{"stream": true}', CHAT]

    with Interactive(gateway.stub, exec_request(agent, *command)) as client:
        client.expect(b"first")
        time.sleep(pause)
        servers["local"].proceed.set()
        assert client.expect(b"[DONE]").finish().exit_code == 0


def test_a_stream_that_dies_half_way_ends_in_an_error(gateway, agent, servers, key):
    set_route(gateway, "dying")

    with start(gateway, agent, OPENAI_CLIENT) as client:
        client.expect(b"first;")
        servers["local"].proceed.set()
        client.finish()

    assert (client.stdout, client.exit_code) == (b"first;", 1)
    assert b"openai.APIError: 127.0.0.1 port 11434" in client.stderr

    for version, broken in (("--http1.1", 18), ("--http2", 92)):
        result = agent.exec(["curl", "-fsS", version, "--json", '{"stream": true}', CHAT])
        assert result.exit_code == broken
    wait_until(lambda: "FAILED" in "".join(decisions(gateway, agent)), "the failure is logged")


def test_the_callers_model_and_key_never_reach_the_server(gateway, agent, servers, key):
    set_route(gateway)
    body = '{"Model": "a", "mod\\u0065l": "b", "models": ["c"], "seed": 1e400, "x": {"model": 1}}'
    headers = ["-H", "X-Api-Key: mine", "-H", "OpenAI-Organization: mine", "-u", "me:mine"]

    assert status_of(agent, CHAT, "--json", body, *headers) == 200
    request = servers["local"].requests[-1]
    assert request.body == b'{"model":"chosen","seed": 1e400,"x": {"model": 1}}'
    assert request.headers.get_all("Authorization") == [f"Bearer {key}"]
    assert "mine" not in str(request.headers)


def test_a_key_that_comes_back_in_a_header_is_hidden(gateway, agent, key):
    set_route(gateway, "echoing")
    shown = sh(agent, f"curl -sS --include --json {{}} {CHAT}")

    assert "x-key: bearer redacted" in shown.lower()
    assert key not in shown


def test_a_key_that_has_expired_is_not_sent(gateway, agent, servers, key):
    set_route(gateway, "chosen", "local", "--no-verify")
    expiry = "--credential-expires-at=OPENAI_API_KEY=2001-01-01T00:00:00Z"
    gateway.cli("provider", "update", "local", expiry)

    assert "has expired" in sh(agent, f"curl -sS --json {{}} {CHAT}")
    assert servers["local"].requests == []


def test_what_is_no_call_of_a_model_is_explained_and_goes_no_further(gateway, agent, servers, key):
    set_route(gateway)
    assert status_of(agent, f"{BASE}/models") == 200
    servers["local"].requests.clear()

    for arguments, words in (
        (f"{BASE}/files", "serves only the OpenAI API"),
        (f"--path-as-is {BASE}/models/../files", "serves only the OpenAI API"),
        (f"--json {{}} {BASE}/messages", "serves only the OpenAI API"),
        (f"--json [] {CHAT}", "must be a JSON object"),
        (f"--json @<(head -c 33M /dev/zero) {CHAT}", "32 MiB"),
    ):
        assert words in json.loads(sh(agent, f"curl -sS {arguments}"))["detail"]
    assert servers["local"].requests == []


def test_a_model_that_is_late_or_down_is_explained(gateway, agent, key):
    def detail():
        return json.loads(sh(agent, f"curl -sS --json {{}} {CHAT}"))["detail"]

    set_route(gateway, "slow", "local", "--timeout", "1", "--no-verify")
    assert "--timeout" in detail()

    gateway.cli("provider", "update", "local", "--config", "OPENAI_BASE_URL=http://127.0.0.1:1")
    assert "cannot connect to 127.0.0.1 port 1" in detail()


def test_a_policy_that_names_the_host_decides(gateway, key):
    set_route(gateway)
    sandbox = gateway.create(spec=allowing("inference.local", binaries=["/usr/bin/timeout"]))

    assert chat(sandbox) == 403
    assert json.loads(sh(sandbox, f"timeout 60 curl -fsS --json {{}} {CHAT}"))["model"] == "chosen"


def test_a_sandbox_follows_each_change_at_once(gateway, agent, servers, key):
    local, hosted = servers["local"].requests, servers["api.deepinfra.com"].requests
    assert chat(agent) == 403

    set_route(gateway)
    rotate(gateway, "local", OPENAI_API_KEY="rotated")
    assert chat(agent) == 200
    assert local[-1].headers["Authorization"] == "Bearer rotated"

    gateway.cli("provider", "update", "local", "--credential", "OPENAI_API_KEY=")
    assert chat(agent) == 200
    assert "Authorization" not in local[-1].headers

    create_provider(gateway, "deep", "deepinfra", DEEPINFRA_API_KEY=key)
    set_route(gateway, "other", "deep")
    assert chat(agent) == 200
    assert [request.path for request in hosted] == ["/v1/openai/chat/completions"] * 2

    gateway.cli("provider", "delete", "deep")
    assert chat(agent) == 403
    set_route(gateway)
    assert chat(agent) == 200
    gateway.cli("inference", "delete")
    assert chat(agent) == 403


def test_the_operator_can_require_a_rule_and_the_route_survives_a_kill(network, driver, servers):
    gateway = network.gateway(driver, "--inference-access", "policy")
    create_provider(gateway, "local", "openai", config=[f"OPENAI_BASE_URL={LOCAL}"], KEY="kept")
    set_route(gateway)
    assert chat(gateway.create()) == 403

    gateway.create("allowed", spec=allowing("inference.local"))
    gateway.kill()
    gateway.start()

    assert chat(gateway.client.get_session("allowed", workspace=WORKSPACE)) == 200
    assert servers["local"].requests[-1].headers["Authorization"] == "Bearer kept"
