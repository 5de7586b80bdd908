"""One port serves the older generations of the SDK too."""

import pytest


@pytest.mark.parametrize("release", ["0.0.72", "0.0.111"])
def test_the_sandbox_calls_work(gateway, release):
    assert gateway.pytest(release, "older_sdk.py") == {"passed": 8}
