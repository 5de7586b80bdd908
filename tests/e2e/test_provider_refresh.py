"""The gateway renews OAuth 2 tokens, and gives them out only where that is turned on."""

import contextlib
import datetime
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb
from openshell.providers import ProviderClient

from harness import audit
from harness.calls import refused, sh
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.network import Server, allowing
from harness.profiles import HOST, KEY, Issuer
from harness.providers import PLACEHOLDER, failure, files_holding
from harness.replicas import Replicas

Code = grpc.StatusCode
BY_SECRET, BY_TOKEN = "oauth2_client_credentials", "oauth2_refresh_token"
numbers = itertools.count()


@pytest.fixture(scope="module")
def gateway(network, driver):
    return network.gateway(driver, "--export-credentials", "--log-level", "trace")


@pytest.fixture(scope="module")
def crm(network):
    return network.serve(HOST)


def status_of(gateway, name):
    request = pb.GetProviderRefreshStatusRequest(workspace_scope=SCOPE, provider=name)
    return gateway.stub.GetProviderRefreshStatus(request).credentials[0]


def rotate(gateway, name):
    target = {"workspace_scope": SCOPE, "provider": name, "credential_key": KEY}
    return gateway.stub.RotateProviderCredential(pb.RotateProviderCredentialRequest(**target))


def wait_for_token(gateway, name):
    wait_until(lambda: status_of(gateway, name).status == "refreshed", "there is a token")


def refreshed(network, gateway, issuer, strategy, **options):
    """The name of a new provider that has its first token."""
    name = f"crm{next(numbers)}"
    network.serve(f"{name}.example.com", issuer.handler)
    issuer.configure(gateway, name, f"https://{name}.example.com/token", strategy, **options)
    wait_for_token(gateway, name)
    return name


def holding(gateway, name):
    spec = allowing(HOST)
    spec.providers.append(name)
    return gateway.create(spec=spec)


def token_sent(sandbox, crm):
    sh(sandbox, f'curl -fsS -H "Authorization: ${KEY}" https://{HOST}/v1/people')
    return crm.requests[-1].headers["Authorization"]


def token_of(gateway, name, **options):
    with gateway.channel() as channel:
        found = ProviderClient(channel).get_credentials(name, [KEY], workspace=WORKSPACE, **options)
    return found[KEY].value


@pytest.mark.parametrize(
    ("strategy", "release"), [(BY_SECRET, None), (BY_TOKEN, None), (BY_TOKEN, "0.0.111")]
)
def test_a_sandbox_uses_each_new_token(network, gateway, crm, strategy, release):
    def refresh(verb):
        arguments = ("provider", "refresh", verb, name, "--credential-key", KEY)
        return gateway.cli(*arguments, release=release).stdout

    issuer = Issuer()
    name = refreshed(network, gateway, issuer, strategy, release=release)
    sandbox = holding(gateway, name)
    assert sh(sandbox, f"printenv {KEY}").strip() == PLACEHOLDER + KEY
    assert [token_sent(sandbox, crm)] == issuer.tokens
    assert issuer.scopes == ["crm.read", "crm.write"]

    refresh("rotate")
    assert (token_sent(sandbox, crm), issuer.reused) == (issuer.tokens[1], 0)
    status = status_of(gateway, name)
    assert status.expiration_time.seconds - status.next_refresh_time.seconds == 300
    expiry = status.expiration_time.ToDatetime().strftime("%Y-%m-%d %H:%M")
    assert {strategy, "refreshed", *expiry[:10].split()} <= set(refresh("status").split())
    [shown] = json.loads(gateway.cli("provider", "refresh", "status", name, "-ojson").stdout)
    assert (shown["strategy"], shown["last_error"]) == (strategy, None)
    assert shown["expires_at"].startswith(expiry)

    by_hand = ("provider", "update", name, "--credential", f"{KEY}=mine")
    assert "refresh delete" in failure(gateway, *by_hand)
    assert "Deleted" in refresh("delete")
    assert "No refresh config" in refresh("delete")
    gateway.cli(*by_hand)
    assert token_sent(sandbox, crm) == "mine"


def test_a_short_token_is_renewed_unasked(network, gateway):
    issuer = Issuer(lifetime=2)
    name = refreshed(network, gateway, issuer, BY_TOKEN)
    issuer.lifetime = 3600

    wait_until(
        lambda: status_of(gateway, name).expiration_time.seconds > time.time() + 60, "renewal"
    )
    assert (token_of(gateway, name), issuer.reused) == (issuer.tokens[-1], 0)


def test_a_failure_keeps_the_token_and_says_why_without_a_secret(network, gateway, crm):
    issuer = Issuer()
    name = refreshed(network, gateway, issuer, BY_TOKEN)
    sandbox = holding(gateway, name)

    issuer.fault = 503
    with refused(Code.UNAVAILABLE, f"https://{name}.example.com/token", "503"):
        rotate(gateway, name)
    assert [token_sent(sandbox, crm)] == issuer.tokens
    assert f"cannot refresh {KEY} of provider default/{name}" in gateway.log
    issuer.fault = None
    wait_for_token(gateway, name)

    issuer.refresh_token = "revoked"
    with refused(Code.FAILED_PRECONDITION, "invalid_grant"):
        rotate(gateway, name)
    status = status_of(gateway, name)
    assert (status.status, status.failure_code) == ("error", "invalid_grant")
    assert status.recovery_action == pb.PROVIDER_CREDENTIAL_REFRESH_RECOVERY_ACTION_REAUTHORIZE
    assert token_sent(sandbox, crm) == issuer.tokens[-1]

    issuer.reconfigure(gateway, name, BY_TOKEN)
    wait_for_token(gateway, name)
    records = json.dumps(audit.records(gateway))
    assert "RefreshProviderCredential" in records
    for secret in (each[:30] for each in issuer.secrets):
        assert secret not in records + gateway.log
        assert files_holding(secret, gateway.folder) == []


@pytest.mark.parametrize("strategy", ["google-service-account-jwt", "aws-sts-assume-role"])
def test_a_clouds_own_strategy_is_refused_by_name(gateway, strategy):
    gateway.cli("provider", "create", "--name", strategy, "--type", "aws", "--credential", "A=b")
    configure = ("provider", "refresh", "configure", strategy, "--credential-key", "A")

    assert strategy.replace("-", "_") in failure(gateway, *configure, "--strategy", strategy)


def test_an_export_renews_what_would_not_last_and_is_recorded(network, gateway):
    issuer = Issuer()
    name = refreshed(network, gateway, issuer, BY_SECRET)
    longer = {"minimum_remaining_lifetime": datetime.timedelta(hours=2)}

    assert [token_of(gateway, name)] == issuer.tokens
    with refused(Code.FAILED_PRECONDITION, "lasts as long"):
        token_of(gateway, name, **longer)
    issuer.lifetime = 3 * 3600
    assert token_of(gateway, name, **longer) == issuer.tokens[2]

    with refused(Code.FAILED_PRECONDITION, "no credential"):
        gateway.stub.GetProviderCredentials(
            pb.GetProviderCredentialsRequest(name=name, credential_keys=["client_secret"])
        )
    records = [r for r in audit.records(gateway) if f"name={name}" in r["arguments"]]
    assert [r["action"] for r in records].count("GetProviderCredentials") == 4


@contextlib.contextmanager
def on_loopback(issuer):
    with Server(("127.0.0.1", 0), issuer.handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.port}/token"
        finally:
            server.shutdown()


def test_a_rotated_refresh_token_outlasts_a_stop_and_a_crash(new_gateway):
    gateway, issuer = new_gateway().start(), Issuer()

    with on_loopback(issuer) as url:
        issuer.delay = 0.5
        issuer.configure(gateway, "crm", url, BY_TOKEN)
        wait_until(lambda: issuer.tokens, "the answer is on its way")
        gateway.restart()

        issuer.delay = 0
        rotate(gateway, "crm")
        gateway.kill()
        rotate(gateway.start(), "crm")

    assert (len(issuer.tokens), issuer.reused) == (3, 0)
    with refused(Code.FAILED_PRECONDITION, "--export-credentials"):
        token_of(gateway, "crm")


def test_of_several_gateways_only_one_spends_a_refresh_token(postgres):
    def try_to_rotate(gateway):
        try:
            rotate(gateway, "crm")
        except grpc.RpcError as error:
            return error.code()
        return Code.OK

    issuer = Issuer(lifetime=2)
    issuer.delay = 0.2
    with (
        on_loopback(issuer) as url,
        contextlib.closing(Replicas(postgres, "--export-credentials")) as replicas,
        ThreadPoolExecutor() as pool,
    ):
        gateways = [replicas.add(), replicas.add()]
        issuer.configure(gateways[0], "crm", url, BY_TOKEN)
        wait_until(lambda: len(issuer.tokens) >= 3, "both have had tokens come due", timeout=60)

        issuer.lifetime = 3600
        wait_until(
            lambda: try_to_rotate(gateways[0]) == Code.OK == try_to_rotate(gateways[0]), "calm"
        )
        for _ in range(3):
            assert set(pool.map(try_to_rotate, gateways)) - {Code.ABORTED} == {Code.OK}

        assert {token_of(gateway, "crm") for gateway in gateways} == {issuer.tokens[-1]}
        assert issuer.reused == 0
