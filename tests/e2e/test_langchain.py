"""LangChain's SandboxIntegrationTests. It can skip itself, so the passes are counted."""

import pytest

pytestmark = [pytest.mark.every_driver, pytest.mark.timeout(600)]


@pytest.mark.parametrize(
    ("release", "outcomes"),
    [("0.0.72", {"passed": 86}), ("0.1.7", {"passed": 79, "xfailed": 7})],
    ids=["0.0.72", "0.1.7"],
)
def test_the_standard_suite_passes(gateway, release, outcomes):
    assert gateway.pytest(release, "langchain_standard.py", "-p", "asyncio") == outcomes
