"""A sandbox uses a provider's secret at that provider's endpoints, and never has it."""

import base64
import itertools
import json

import pytest

from harness.calls import Interactive, exec_request, sh
from harness.network import Handler, allowing
from harness.providers import (
    PLACEHOLDER,
    create_provider,
    every_command_line,
    files_holding,
    memory_of,
    new_secret,
    rotate,
    sandbox_files_holding,
)

pytestmark = pytest.mark.local_and_docker

OWN, OTHER = "own.example.com", "other.example.com"
BEARER = '-H "Authorization: Bearer $TOKEN"'

# Sends one request for each line of its input, on one connection for as long as that lasts.
CALLER = f"""
import http.client, os, sys

connection = http.client.HTTPSConnection("{OWN}")
for line in sys.stdin:
    connection.request("GET", "/", headers={{"Authorization": "Bearer " + os.environ["TOKEN"]}})
    response = connection.getresponse()
    response.read()
    print(line.strip(), response.status, end=";", flush=True)
"""

numbers = itertools.count()


@pytest.fixture(scope="module")
def gateway(network, driver):
    return network.gateway(driver, "--log-level", "trace")


@pytest.fixture(scope="module")
def servers(network):
    return {
        "own": network.serve(OWN),
        "plain": network.serve(OWN, port=80, tls=False),
        "other": network.serve(OTHER),
        "github": network.serve("api.github.com"),
    }


class Setting:
    """A sandbox that may reach every server, with a provider for one of them."""

    def __init__(self, gateway, servers):
        self.gateway, self.servers = gateway, servers
        self.name, self.secret = f"p{next(numbers)}", new_secret()
        create_provider(gateway, self.name, config=[f"endpoints={OWN}"], TOKEN=self.secret)

        spec = allowing("*.example.com", "api.github.com", {"host": OWN, "port": 80})
        spec.providers.append(self.name)
        self.sandbox = gateway.create(self.name, spec=spec)

    def curl(self, arguments):
        """The status, and what reached any server."""
        for server in self.servers.values():
            server.requests.clear()

        output = sh(self.sandbox, f"curl -sS -w '\\n%{{http_code}}' {arguments}")
        self.body, _, status = output.rpartition("\n")
        return int(status), [r for server in self.servers.values() for r in server.requests]

    def bearer(self, url=f"https://{OWN}/", flag=BEARER):
        status, [request] = self.curl(f"{flag} {url}")
        assert status == 200
        return request.headers["Authorization"].removeprefix("Bearer ")

    def assert_refused(self, arguments):
        status, requests = self.curl(arguments)
        assert (status, requests) == (403, [])
        assert json.loads(self.body.splitlines()[-1])["error"] == "credential_denied"
        assert self.secret not in self.body

    def update(self, *flags, **options):
        self.gateway.cli("provider", "update", self.name, *flags, **options)


@pytest.fixture
def setting(gateway, servers):
    yield Setting(gateway, servers)
    gateway.delete_sandboxes()


def test_a_placeholder_is_replaced_in_a_header_in_basic_auth_and_in_a_query(setting):
    assert setting.bearer() == setting.secret

    _, [request] = setting.curl(f'-u "me:$TOKEN" https://{OWN}/')
    assert base64.b64decode(request.headers["Authorization"][6:]) == f"me:{setting.secret}".encode()

    setting.update("--credential-file=TOKEN=-", input="a&b c+d")
    for query in ('--url-query "+key=$TOKEN"', '-G --data-urlencode "key=$TOKEN"'):
        _, [request] = setting.curl(f"{query} -o /dev/null https://{OWN}/find")
        assert request.path == "/find?key=a%26b%20c%2Bd"


def test_a_placeholder_anywhere_else_is_refused_and_no_server_sees_it(setting):
    assert setting.curl(f"https://{OTHER}/")[0] == 200

    setting.assert_refused(f"{BEARER} https://{OTHER}/")
    setting.assert_refused(f'-u "me:$TOKEN" https://{OTHER}/')
    setting.assert_refused(f'"https://{OTHER}/?key=$TOKEN"')
    setting.assert_refused(f"{BEARER} http://{OWN}/")
    setting.assert_refused(f'-H "X-Key: {PLACEHOLDER}UNKNOWN" https://{OWN}/')


def test_a_placeholder_is_worth_nothing_in_another_sandbox(gateway, setting):
    assert setting.bearer() == setting.secret

    setting.sandbox = gateway.create(spec=allowing(OWN))
    setting.assert_refused(f'-H "Authorization: Bearer {PLACEHOLDER}TOKEN" https://{OWN}/')


def test_a_secret_goes_in_no_body_path_or_trace(setting):
    _, [request] = setting.curl(f'-d "$TOKEN" https://{OWN}/')
    assert request.body.decode() == PLACEHOLDER + "TOKEN"

    setting.assert_refused(f'"https://{OWN}/$TOKEN"')
    setting.assert_refused(f"{BEARER} -X TRACE https://{OWN}/")


def test_a_redirect_that_repeats_the_secret_shows_the_placeholder(network, setting):
    class Redirect(Handler):
        def answer(self):
            self.send_response(308)
            self.send_header("Location", f"https://{OTHER}{self.path}")
            self.send_header("Content-Length", "0")
            self.end_headers()

    server = network.serve("moved.example.com", Redirect)
    setting.update("--config", "endpoints=moved.example.com")
    setting.assert_refused('--location --include "https://moved.example.com/?key=$TOKEN"')

    assert server.requests[0].path == f"/?key={setting.secret}"
    assert f"https://{OTHER}/?key={PLACEHOLDER}TOKEN" in setting.body


def test_endpoints_can_name_a_path_and_plain_http(setting):
    setting.update("--config", f"endpoints={OTHER}/v1,http://{OWN}")

    assert setting.bearer(f"https://{OTHER}/v1") == setting.secret
    assert setting.bearer(f"https://{OTHER}/v1/a") == setting.secret
    assert setting.bearer(f"http://{OWN}/") == setting.secret
    setting.assert_refused(f"{BEARER} https://{OTHER}/v11")
    setting.assert_refused(f"{BEARER} --path-as-is https://{OTHER}/v1/../v2")
    setting.assert_refused(f"{BEARER} https://{OWN}/")


def test_a_built_in_type_works_as_soon_as_it_is_attached(gateway, setting):
    secret, flag = new_secret(), '-H "Authorization: Bearer $GH_TOKEN"'
    assert setting.bearer() == setting.secret

    create_provider(gateway, "hub", "github", GH_TOKEN=secret)
    gateway.cli("sandbox", "provider", "attach", setting.name, "hub")

    assert setting.bearer("https://api.github.com/user", flag) == secret
    setting.assert_refused(f"{flag} https://{OWN}/")


def test_a_provider_opens_no_host_unless_the_operator_says_so(gateway, network, setting):
    server, secret = network.serve("integrate.api.nvidia.com"), new_secret()
    setting_flags = ["--global", "--key=providers_v2_enabled", "--yes"]
    curl = ["sh", "-c", 'curl -f -u ":$NVIDIA_API_KEY" https://integrate.api.nvidia.com/']
    create_provider(gateway, "nvidia", "nvidia", NVIDIA_API_KEY=secret)
    gateway.cli("sandbox", "provider", "attach", setting.name, "nvidia")
    assert setting.sandbox.exec(curl).exit_code != 0

    gateway.cli("settings", "set", *setting_flags, "--value=true")
    result = setting.sandbox.exec(curl)
    gateway.cli("settings", "delete", *setting_flags)

    assert result.exit_code == 0, result.stderr
    [request] = server.requests
    assert base64.b64decode(request.headers["Authorization"][6:]) == f":{secret}".encode()


def test_a_secret_as_an_editor_saves_it_is_the_clean_one_until_it_expires(gateway, setting):
    path, secret = gateway.folder.parent / f"{gateway.folder.name}.txt", new_secret()
    path.write_text(f"\ufeff{secret} \r\n")
    setting.update(f"--credential-file=TOKEN={path}")
    path.unlink()
    assert setting.bearer() == secret

    setting.update("--credential-expires-at=TOKEN=2001-01-01T00:00:00Z")
    setting.assert_refused(f"{BEARER} https://{OWN}/")


def test_one_process_always_has_the_current_secret_and_then_none(gateway, servers, setting):
    server = servers["own"]
    connections = server.connections
    request = exec_request(setting.sandbox, "python3", "-c", CALLER)

    with Interactive(gateway.stub, request) as caller:
        for turn in range(20):
            rotate(gateway, setting.name, TOKEN=(secret := new_secret()))
            caller.send(stdin=f"{turn}\n".encode())
            caller.expect(f"{turn} 200;".encode())
            assert server.requests[-1].headers["Authorization"] == f"Bearer {secret}"
        assert server.connections == connections + 1

        gateway.cli("sandbox", "provider", "detach", setting.name, setting.name)
        server.requests.clear()
        caller.send(stdin=b"detached\n")
        caller.expect(b"detached 403;")
        assert server.requests == []


def test_the_secret_is_nowhere_but_at_the_server(gateway, servers, setting):
    secret, sandbox = setting.secret, setting.sandbox
    setting.assert_refused(f"{BEARER} https://{OTHER}/")
    assert secret in setting.curl(f'-o /dev/null "https://{OWN}/?key=$TOKEN"')[1][0].path

    with Interactive(gateway.stub, exec_request(sandbox, "python3", "-c", CALLER)) as caller:
        caller.send(stdin=b"once\n")
        caller.expect(b"once 200;")
        assert servers["own"].requests[-1].headers["Authorization"] == f"Bearer {secret}"

        memory = b"".join(memory_of(sandbox).values())
        assert f"TOKEN={PLACEHOLDER}TOKEN".encode() in memory
        assert secret.encode() not in memory
        assert secret.encode() not in every_command_line()

    sh(sandbox, "env > /tmp/seen")
    assert "seen" in [path.name for path in sandbox_files_holding(PLACEHOLDER + "TOKEN", sandbox)]
    assert sandbox_files_holding(secret, sandbox) == []

    logs = gateway.cli("logs", setting.name).stdout
    assert OWN in logs
    assert secret not in logs
    assert secret not in gateway.cli("sandbox", "get", setting.name, "-o", "json").stdout
    assert files_holding(secret, gateway.folder) == []


def test_secrets_work_on_after_the_gateway_is_killed(gateway, setting):
    assert setting.bearer() == setting.secret
    rotate(gateway, setting.name, TOKEN=(secret := new_secret()))
    gateway.kill()
    gateway.start()

    setting.sandbox = gateway.client.get_session(setting.name, workspace="default")
    assert setting.bearer() == secret
