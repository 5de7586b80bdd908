"""LangChain's SandboxIntegrationTests. It can skip itself, so the passes are counted."""

import pytest

from harness.programs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ADAPTER = ("langchain_standard.py::TestAdapter", "-p", "asyncio")
NACRE = ("langchain_standard.py::TestNacre", "-p", "asyncio", "-o", f"pythonpath='{ROOT}/python'")


@pytest.mark.every_driver
@pytest.mark.both_podmans
@pytest.mark.kubernetes
def test_the_standard_suite_passes(gateway):
    assert gateway.pytest("0.0.72", *ADAPTER) == {"passed": 86}


@pytest.mark.long
@pytest.mark.vm
@pytest.mark.timeout(1800)
def test_the_standard_suite_passes_in_an_emulated_guest(gateway):
    assert gateway.pytest("0.0.72", *ADAPTER, timeout=1800) == {"passed": 86}


def test_the_standard_suite_passes_with_the_newest_sdk(gateway):
    """A driver cannot tell which SDK called, so one is enough."""
    assert gateway.pytest("0.1.7", *ADAPTER) == {"passed": 79, "xfailed": 7}


def test_the_standard_suite_passes_through_langchain_nacre(gateway):
    assert gateway.pytest("0.1.7", *NACRE) == {"passed": 79, "xfailed": 7}
