"""Logging in through a real OpenID provider, with our CLI and NVIDIA's."""

import base64
import contextlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import openshell
import pytest

from harness import programs
from harness.calls import sh
from harness.gateway import WORKSPACE, Gateway
from harness.openid import SECRET, Person, Provider, browser, token_endpoint
from langchain_nacre import NacreError, NacreSandbox

EITHER_CLI = pytest.mark.parametrize("release", [None, "0.0.111"])


@pytest.fixture(scope="module")
def provider():
    with contextlib.closing(Provider()) as provider:
        yield provider.start()


@pytest.fixture(scope="module")
def gateway(provider):
    with contextlib.closing(Gateway(*provider.flags)) as gateway:
        yield gateway.start()


@pytest.fixture
def person(gateway, provider):
    return lambda name="boss", release=None: Person(gateway, provider, name, release)


@pytest.mark.parametrize("release", [None, *programs.RELEASES_WITH_CLI])
def test_a_member_logs_in_with_a_browser_and_works(gateway, person, release):
    ada = person(f"ada-{uuid.uuid4().hex}", release).join()
    assert (ada.registration / "oidc_token.json").stat().st_mode & 0o777 == 0o600
    subject = f"--subject=oidc:{ada.name}"
    gateway.cli("workspace", "member", "add", "--workspace", WORKSPACE, subject, "--role=user")

    # NVIDIA's CLI runs this command through SSH, on a connection of its own.
    assert "42" in ada.cli("sandbox", "create", "--no-keep", "--", "expr", "6", "*", "7").stdout
    assert "Connected" in ada.cli("status").stdout


@EITHER_CLI
def test_a_machine_with_no_browser_shows_a_code(person, release):
    boss = person(release=release)
    boss.env["OPENSHELL_NO_BROWSER"] = "1"
    assert boss.join().whoami()["subject"] == "oidc:boss"


@EITHER_CLI
def test_a_program_logs_in_with_its_secret(person, release):
    robot = person(release=release)
    robot.env["OPENSHELL_OIDC_CLIENT_SECRET"] = SECRET
    robot.cli(*robot.adding("--oidc-client-id", "robot", "--oidc-scopes", "sandbox:read"))
    assert robot.whoami()["subject"] == "oidc:robot"

    claims = robot.tokens["access_token"].split(".")[1]
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["scope"] == "sandbox:read"


def test_a_wrong_secret_registers_nothing(person):
    robot = person()
    robot.env["OPENSHELL_OIDC_CLIENT_SECRET"] = "guess"
    result = robot.cli(*robot.adding("--oidc-client-id", "robot"), check=False)
    assert (result.returncode, "invalid_client" in result.stderr) == (1, True)
    assert [path.name for path in robot.registration.rglob("*.*")] == ["ca.crt"]


def test_after_a_logout_the_provider_asks_again(person):
    someone = person().join()
    assert "prompt=login" not in someone.page
    someone.cli("gateway", "logout")
    assert "openshell gateway login work" in someone.cli("whoami", check=False).stderr

    someone.name = "grace"
    status, output = someone.log_in("gateway", "login")
    assert (status, "as GRACE" in output) == (0, True)
    assert "prompt=login" in someone.page


def test_only_the_providers_answer_ends_a_login(person):
    def decline(page, _name):
        query = {name: values[0] for name, values in parse_qs(urlsplit(page).query).items()}
        back = query["redirect_uri"]
        with browser() as session:
            assert session.get(back, params={"state": "other", "code": "x"}).status_code == 404
            session.get(back, params={"state": query["state"], "error": "denied\x1b[2J"})

    boss = person().join()
    before = boss.tokens
    status, output = boss.log_in("gateway", "login", visit=decline)
    assert (status, "the provider answered: denied" in output, "\x1b" in output) == (1, True, False)
    assert boss.tokens == before


def test_commands_at_once_renew_a_login_in_turn(person):
    boss = person().join("--oidc-client-id", "hasty")
    before = boss.tokens
    with ThreadPoolExecutor(4) as pool:
        users = list(pool.map(lambda _: boss.whoami(), range(4)))
    assert {user["subject"] for user in users} == {"oidc:boss"}

    # The provider ends a login whose refresh token it has seen twice.
    last = boss.tokens
    boss.whoami()
    assert len({tokens["refresh_token"] for tokens in (before, last, boss.tokens)}) == 3


def test_a_login_that_cannot_be_renewed_lasts_until_it_expires(person):
    boss = person().join()
    file, tokens = boss.registration / "oidc_token.json", boss.tokens | {"refresh_token": "spent"}

    file.write_text(json.dumps(tokens | {"expires_at": tokens["expires_at"] - 3600 + 30}))
    assert boss.whoami()["subject"] == "oidc:boss"

    file.write_text(json.dumps(tokens | {"expires_at": 1}))
    error = boss.cli("whoami", check=False).stderr
    assert "invalid_grant" in error
    assert "openshell gateway login work" in error


def test_nvidias_sdk_and_cli_use_and_renew_our_login(person, shared, monkeypatch):
    boss = person().join("--oidc-client-id", "hasty")
    monkeypatch.setenv("XDG_CONFIG_HOME", boss.env["XDG_CONFIG_HOME"])
    monkeypatch.delenv("OPENSHELL_GATEWAY", raising=False)
    seen = [boss.tokens]

    with openshell.SandboxClient.from_active_cluster() as sdk:
        assert sh(sdk.get_session(shared.sandbox.name, workspace=WORKSPACE), "echo hi") == "hi\n"
    seen.append(boss.tokens)
    programs.run([programs.nvidia_cli("0.0.111"), "sandbox", "list"], env=boss.env)
    seen.append(boss.tokens)
    boss.whoami()
    assert len({tokens["refresh_token"] for tokens in [*seen, boss.tokens]}) == 4


def test_langchain_nacre_uses_a_login(person, shared, monkeypatch):
    boss = person().join("--oidc-client-id", "hasty")
    monkeypatch.setenv("XDG_CONFIG_HOME", boss.env["XDG_CONFIG_HOME"])

    with NacreSandbox(gateway="work", sandbox_id=shared.id) as backend:
        assert backend.execute("echo hi").output == "hi\n"
    boss.cli("gateway", "logout")
    with pytest.raises(NacreError, match="gateway login"):
        NacreSandbox(gateway="work", sandbox_id=shared.id)


def test_the_wrong_port_or_gateway_is_explained(gateway, person):
    assert "has no login" in gateway.cli("gateway", "login", check=False).stderr

    boss = person().join()
    elsewhere = f"--gateway-endpoint=https://{gateway.endpoint}"
    assert "no gateway is registered at" in boss.cli("whoami", elsewhere, check=False).stderr
    assert "--oidc-port" in boss.cli("whoami", elsewhere, "-g", "work", check=False).stderr
    boss.cli("whoami", f"--gateway-endpoint=https://{token_endpoint(gateway)}")
