"""LangChain's SandboxIntegrationTests. It can skip itself, so the passes are counted."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SUITE = ("langchain_standard.py", "-p", "asyncio")


@pytest.mark.every_driver
def test_the_standard_suite_passes(gateway):
    assert gateway.pytest("0.0.72", *SUITE) == {"passed": 86}


def test_the_standard_suite_passes_with_the_newest_sdk(gateway):
    """A driver cannot tell which SDK called, so one is enough."""
    assert gateway.pytest("0.1.7", *SUITE) == {"passed": 79, "xfailed": 7}
