"""Fixtures for the end-to-end tests, which run with SDK 0.1.7 against the built programs.

    gateway        a running Gateway (harness/gateway.py) that a file's tests share
    client, stub   the SDK's client and the raw stub for it
    sandbox        a fresh sandbox on it, as the SDK's SandboxSession
    new_gateway    makes Gateways for one test: new_gateway("--flag", env={...}).start()
    driver         the Driver of `gateway`: local, or each of DRIVERS under the every_driver mark

Every gateway and sandbox is removed afterwards. $NACRE_BUILD names another build folder.
"""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("harness")

from harness.gateway import Driver, Gateway  # noqa: E402

# Each has a fixture NAME_driver, which brings up what it needs and gives a Driver.
DRIVERS = ["local"]


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that take minutes")
    parser.addoption("--drivers", default=",".join(DRIVERS), help="the drivers to test")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("every_driver"):
        names = metafunc.config.getoption("--drivers").split(",")
        metafunc.parametrize("driver", names, indirect=True, scope="module")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


def forbid_skip_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return forbid_skip_in_ci((yield))


@pytest.fixture(scope="session")
def local_driver():
    return Driver("local")


@pytest.fixture(scope="module")
def driver(request):
    return request.getfixturevalue(getattr(request, "param", "local") + "_driver")


@pytest.fixture(scope="module")
def gateway(driver):
    with contextlib.closing(Gateway(*driver.flags, env=driver.env)) as gateway:
        yield gateway.start()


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
def stub(gateway):
    return gateway.stub


@pytest.fixture
def sandbox(gateway):
    session = gateway.create()
    yield session
    try:
        gateway.check_sanitizers()
    finally:
        session.delete(allow_missing=True)
