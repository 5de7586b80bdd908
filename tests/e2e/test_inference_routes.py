"""Setting, checking and reading the route of inference.local."""

import concurrent.futures
import json

import pytest
from openshell._proto import openshell_pb2 as pb

from harness.gateway import wait_until
from harness.models import LOCAL, local_provider, serve_models, set_route
from harness.programs import RELEASES_WITH_CLI
from harness.providers import create_provider, failure, rotate


@pytest.fixture(scope="module")
def gateway(network_gateway):
    return network_gateway


@pytest.fixture(scope="module")
def servers(network):
    return serve_models(network)


@pytest.fixture
def key(gateway, servers):
    with local_provider(gateway, servers) as secret:
        yield secret


def route(gateway, *flags):
    return json.loads(gateway.cli("inference", "get", "--output", "json", *flags).stdout)


def test_a_route_is_set_changed_and_deleted(gateway, servers, key):
    assert route(gateway)["provider"] is None
    assert "Not configured" in gateway.cli("inference", "get").stdout
    assert "inference set" in failure(gateway, "inference", "update", "--model", "m")

    assert f"{LOCAL}/chat/completions" in set_route(gateway, 'a "model"')
    [probe] = servers["local"].requests
    assert json.loads(probe.body)["model"] == 'a "model"'
    assert probe.headers["Authorization"] == f"Bearer {key}"

    gateway.cli("inference", "update", "--timeout", "300", "--no-verify")
    assert len(servers["local"].requests) == 1
    assert route(gateway) == {
        "workspace": "default",
        "route": "inference.local",
        "provider": "local",
        "model": 'a "model"',
        "version": 2,
        "timeout_secs": 300,
    }
    assert route(gateway, "--system")["provider"] is None
    assert "elsewhere" in failure(gateway, "inference", "get", "--workspace", "elsewhere")

    assert "deleted" in gateway.cli("inference", "delete").stdout
    assert route(gateway)["provider"] is None


def test_a_route_that_does_not_work_is_explained_and_the_old_one_stays(gateway, key):
    create_provider(gateway, "down", "openai", config=["OPENAI_BASE_URL=http://127.0.0.1:1"])
    create_provider(gateway, "hub", "github", GH_TOKEN="x")
    assert "openai_embeddings" in set_route(gateway, "embedder")

    for provider, model, words in (
        ("local", "missing", "404: no model missing here"),
        ("local", "forbidden", "401; check the provider's key"),
        ("down", "m", "--no-verify"),
        ("hub", "m", "serves no models"),
        ("nothing", "m", "not found"),
        ("local", "a\nb", "control character"),
    ):
        said = failure(gateway, "inference", "set", "--provider", provider, "--model", model)
        assert words in said
        assert key not in said
    assert route(gateway)["model"] == "embedder"


def test_the_gateway_serves_on_while_a_model_is_slow_to_answer(gateway, servers, key):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        setting = pool.submit(set_route, gateway, "slow")
        wait_until(lambda: servers["local"].requests, "the model is asked")

        gateway.stub.Health(pb.HealthRequest(), timeout=10)
        rotate(gateway, "local", OPENAI_API_KEY="another")
        assert route(gateway)["provider"] is None

        servers["local"].proceed.set()
        assert "Validated" in setting.result()


@pytest.mark.parametrize("release", RELEASES_WITH_CLI)
def test_nvidias_clients_set_and_get_the_route(gateway, key, release):
    def cli(*arguments):
        return gateway.cli(*arguments, release=release, env=gateway.env | {"NO_COLOR": "1"}).stdout

    url = LOCAL.replace("127.0.0.1", "host.openshell.internal")
    create_provider(
        gateway,
        "ollama",
        "openai",
        config=[f"OPENAI_BASE_URL={url}"],
        release=release,
        OPENAI_API_KEY="none",
    )

    assert "Not configured" in cli("inference", "get")
    assert "openai_chat_completions" in cli("inference", "set", "--provider=ollama", "--model=one")
    cli("inference", "update", "--model=two", "--timeout=90")
    assert all(word in cli("inference", "get") for word in ("ollama", "two", "90s"))

    code = """
        import json, openshell
        client = openshell.SandboxClient.from_active_cluster()
        routes = openshell.InferenceRouteClient.from_sandbox_client(client)
        if hasattr(routes, "set_cluster"):
            routes.set_cluster(provider_name="local", model_id="three")
            route = routes.get_cluster()
        else:
            routes.set_route(workspace="default", provider_name="local", model_id="three")
            route = routes.get_route(workspace="default")
        print(json.dumps([route.provider_name, route.model_id, route.version]))
    """
    assert gateway.python(release, code) == ["local", "three", 3]
