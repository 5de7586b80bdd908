"""A gateway whose operator has a proxy of their own."""

import base64
import json
import socket

import pytest

from harness.calls import sh
from harness.doors import relay
from harness.models import Models, set_route
from harness.network import Handler, allowing, decisions, status_of
from harness.providers import create_provider

HOST = "api.example.com"
URL = f"https://{HOST}/"
PROXY = "proxy.example.com:3128"
LOGIN = "Basic " + base64.b64encode(b"me:p@ss word").decode()

# Only the proxy can resolve this name, as in an office whose resolver knows nothing outside.
FAR = "far.example.org"


class Proxy(Handler):
    """Tunnels to `server.hosts` and to addresses, and answers plain requests itself."""

    def answer(self):
        if self.headers["Proxy-Authorization"] != LOGIN:
            self.reply("", 407)
        elif self.command != "CONNECT":
            self.reply(f"proxied {self.path}")
        else:
            host, port = self.path.split(":")
            onward = socket.create_connection((self.server.hosts.get(host, host), int(port)))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.close_connection = True
            relay(self.connection.dup(), onward)


@pytest.fixture(scope="module")
def server(network):
    return network.serve(HOST)


@pytest.fixture(scope="module")
def proxy(network):
    proxy = network.serve("proxy.example.com", Proxy, port=3128, tls=False, private=True)
    network.serve(FAR)
    proxy.hosts = {FAR: network.hosts.pop(FAR)}
    return proxy


@pytest.fixture(scope="module")
def gateway(network, driver):
    url = f"http://me:p%40ss%20word@{PROXY}"
    variables = {"HTTPS_PROXY": url, "http_proxy": url, "NO_PROXY": "a.test, .near.example.com"}
    return network.gateway(driver, env=variables)


@pytest.fixture(autouse=True)
def no_requests_yet(proxy):
    proxy.requests.clear()


def asked(proxy):
    return [request.path for request in proxy.requests]


@pytest.mark.local_and_docker
def test_it_carries_what_is_allowed_to_the_address_that_was_judged(network, gateway, proxy, server):
    network.serve("www.near.example.com")
    denied = network.serve("denied.example.com")
    sandbox = gateway.create(spec=allowing(HOST, "www.near.example.com"))

    assert status_of(sandbox, URL) == 200
    assert status_of(sandbox, URL, "--noproxy", "*") == 200
    assert status_of(sandbox, "https://www.near.example.com/") == 200
    assert status_of(sandbox, "https://denied.example.com/") == 403

    assert asked(proxy) == [f"{server.address}:443"] * 2
    assert denied.connections == 0
    assert "Proxy-Authorization" not in server.requests[-1].headers
    assert "proxy.example.com" not in sh(sandbox, "env") + "".join(decisions(gateway, sandbox))


def test_it_resolves_a_name_only_if_the_policy_takes_any_address(gateway, proxy):
    assert status_of(gateway.create(spec=allowing("*.example.org")), f"https://{FAR}/") == 502
    assert asked(proxy) == []

    assert status_of(gateway.create(spec=allowing(FAR)), f"https://{FAR}/") == 200
    assert asked(proxy) == [f"{FAR}:443"]


def test_it_does_not_get_the_name_after_it_has_failed_at_the_address(network, gateway, proxy):
    host = "split.example.com"
    address = network.address(host)
    proxy.hosts[host] = network.serve("elsewhere.example.com").address
    sandbox = gateway.create(spec=allowing(host))

    assert status_of(sandbox, f"https://{host}/") == 502
    assert asked(proxy) == [f"{address}:443"]


def test_plain_http_goes_to_it_as_a_request(gateway):
    sandbox = gateway.create(spec=allowing({"host": FAR, "port": 80}))

    assert sh(sandbox, f"curl -fsS http://{FAR}/a") == f"proxied http://{FAR}/a"


@pytest.mark.parametrize(("host", "requests"), [("localhost", 0), ("models.example.com", 2)])
def test_a_model_is_checked_and_called_through_it_unless_on_loopback(
    network, gateway, proxy, host, requests
):
    proxy.hosts[host] = network.serve(host, Models, port=8443).address
    create_provider(gateway, host, "openai", config=[f"OPENAI_BASE_URL=https://{host}:8443"])
    set_route(gateway, "chosen", host)

    assert status_of(gateway.create(), "https://inference.local/v1/models") == 200
    assert len(asked(proxy)) == requests


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (f"http://me:hunter2@{PROXY}", "it answered 407"),
        ("http://me:hunter2@proxy.example.com:1", "cannot connect to the gateway's proxy"),
        (f"socks5://me:hunter2@{PROXY}", "HTTPS_PROXY is not of the form"),
    ],
    ids=["refusing", "down", "socks"],
)
def test_one_that_fails_is_explained_and_never_gone_round(network, driver, server, url, words):
    gateway = network.gateway(driver, env={"HTTPS_PROXY": url})
    sandbox = gateway.create(spec=allowing(HOST))
    before = server.connections

    answer = sh(sandbox, f"curl -sS --noproxy '*' {URL}")
    assert words in json.loads(answer)["detail"]
    assert "hunter2" not in answer + gateway.log + "".join(decisions(gateway, sandbox))
    assert server.connections == before
