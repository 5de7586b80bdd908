"""Fixtures for the end-to-end tests, which run with SDK 0.1.7 against the built programs.

    gateway        a running Gateway (harness/gateway.py) that a file's tests share
    client, stub   the SDK's client and the raw stub for it
    configured     makes it the active gateway of clients in the test's own process
    sandbox        a fresh sandbox on it, as the SDK's SandboxSession
    shared, ssh    a sandbox that a file's tests share, and OpenSSH's client for it
    new_gateway    makes Gateways for one test: new_gateway("--flag", env={...}).start()
    driver         the Driver of `gateway`: local, or each of DRIVERS under the every_driver mark
    docker_driver  and its like: a real engine, as an Engine (harness/engines.py)
    kubernetes_driver  a real cluster, as a Cluster (harness/cluster.py)
    postgres       a real PostgreSQL, for several gateways (harness/replicas.py)
    network        a namespace for servers and a gateway (harness/network.py), shared by a file
    network_gateway  the running Gateway in it, on `driver`
    ends           both ends of connections from a sandbox of that gateway (harness/ends.py)

Every gateway and sandbox is removed afterwards. $NACRE_BUILD names another build folder.
"""

import contextlib
import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness.cluster import plan_cluster, running_cluster  # noqa: E402
from harness.ends import Ends  # noqa: E402
from harness.engines import engines_among, running_engine  # noqa: E402
from harness.external import running_example  # noqa: E402
from harness.gateway import Driver, Gateway  # noqa: E402
from harness.machines import emulated  # noqa: E402
from harness.network import Network  # noqa: E402
from harness.replicas import Postgres  # noqa: E402
from harness.tunnels import OpenSsh  # noqa: E402

# Each has a fixture NAME_driver, which brings up what it needs and gives a Driver.
DRIVERS = ["local", "docker", "podman", "podman_rootless", "external", "kubernetes", "vm"]

# These are slow, or only an example, so they run only the tests that have a mark of their name.
COSTLY_DRIVERS = ["external", "kubernetes", "vm"]


def pytest_configure(config):
    plan_cluster(config)

    # A shell's background job ignores it, and so would the programs under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that take minutes")
    parser.addoption("--drivers", default=",".join(DRIVERS), help="the drivers to test")
    parser.addoption("--once", action="store_true", help="run a test on its mark's first driver")


def marked_drivers(config, test):
    """Those of the chosen drivers that the test's marks ask for, or None if it has no such mark."""
    chosen = config.getoption("--drivers").split(",")
    quick = [name for name in chosen if name not in COSTLY_DRIVERS]
    wants_both = config.getoption("--long") or test.get_closest_marker("both_podmans")
    if "podman_rootless" in quick and not wants_both:
        quick = [name for name in quick if name != "podman"]

    by_mark = {
        "every_driver": quick,
        "every_engine": engines_among(chosen),
        "local_and_docker": [name for name in chosen if name in ("local", "docker")],
    } | {name: [name] if name in chosen else [] for name in COSTLY_DRIVERS}
    most = 1 if config.getoption("--once") else None
    marked = [names[:most] for mark, names in by_mark.items() if test.get_closest_marker(mark)]
    return list(dict.fromkeys(name for names in marked for name in names)) if marked else None


def pytest_generate_tests(metafunc):
    if names := marked_drivers(metafunc.config, metafunc.definition):
        metafunc.parametrize("driver", names, indirect=True, scope="module")


def is_wanted(config, item):
    chosen = config.getoption("--drivers").split(",")
    if item.get_closest_marker("long") and not config.getoption("--long"):
        return False
    if marked_drivers(config, item) == []:
        return False
    return all(name in chosen for name in DRIVERS if f"{name}_driver" in item.fixturenames)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(config, item)])
    items[:] = [item for item in items if is_wanted(config, item)]

    # A slow file that started last would leave the other workers idle.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


def forbid_skip_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = forbid_skip_in_ci((yield))

    gateway = getattr(item, "funcargs", {}).get("gateway")
    if report.failed and isinstance(gateway, Gateway) and gateway.folder.exists():
        report.sections.append(("The end of the gateway's log", gateway.log[-4000:]))
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return forbid_skip_in_ci((yield))


@pytest.fixture(scope="session")
def local_driver():
    return Driver("local")


def engine_fixture(kind):
    """A real engine with no route out. harness/engines.py says how to run a gateway on it."""

    @pytest.fixture(scope="session")
    def fixture():
        with running_engine(kind) as engine:
            yield engine

    return fixture


docker_driver = engine_fixture("docker")
docker26_driver = engine_fixture("docker26")
podman_driver = engine_fixture("podman")
podman_rootless_driver = engine_fixture("podman-rootless")
podman5_driver = engine_fixture("podman5")
podman5_rootless_driver = engine_fixture("podman5-rootless")


@pytest.fixture(scope="session")
def external_driver():
    with running_example() as example:
        yield example


@pytest.fixture(scope="session")
def kubernetes_driver():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def vm_driver():
    return emulated("debian")


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="module")
def driver(request):
    return request.getfixturevalue(getattr(request, "param", "local") + "_driver")


@pytest.fixture(scope="module")
def gateway(driver):
    with contextlib.closing(Gateway(*driver.flags, env=driver.env)) as gateway:
        yield gateway.start()


@pytest.fixture(scope="module")
def network(driver, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("making a network namespace needs root")
    with contextlib.closing(Network(tmp_path_factory.mktemp(driver.name))) as network:
        yield network


@pytest.fixture(scope="module")
def network_gateway(network, driver):
    return network.gateway(driver)


@pytest.fixture(scope="module")
def shared_ends(network_gateway):
    return Ends(network_gateway)


@pytest.fixture
def ends(shared_ends):
    with shared_ends.cleanup:
        yield shared_ends


@pytest.fixture
def new_gateway():
    with contextlib.ExitStack() as gateways:
        yield lambda *flags, **options: gateways.enter_context(
            contextlib.closing(Gateway(*flags, **options))
        )


@pytest.fixture
def client(gateway):
    return gateway.client


@pytest.fixture
def configured(gateway, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", gateway.env["XDG_CONFIG_HOME"])
    monkeypatch.delenv("OPENSHELL_GATEWAY", raising=False)


@pytest.fixture
def stub(gateway):
    return gateway.stub


@pytest.fixture(scope="module")
def shared(gateway):
    return gateway.create()


@pytest.fixture(scope="module")
def ssh(gateway, shared):
    return OpenSsh(gateway, shared)


@pytest.fixture
def sandbox(gateway):
    session = gateway.create()
    yield session
    try:
        gateway.check_sanitizers()
    finally:
        session.delete(allow_missing=True)
