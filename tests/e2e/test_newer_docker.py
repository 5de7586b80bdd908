"""Docker 26, with its images in containerd. `--drivers=docker26` runs all engine tests on it."""

import contextlib

import pytest

from harness.engines import running_engine
from harness.gateway import Gateway
from harness.lifecycle import limited, start, stop


@pytest.mark.slow
@pytest.mark.usefixtures("docker_driver")  # For its rules on when Docker is tested.
def test_it_is_spoken_to_in_a_newer_version_and_keeps_a_sandbox():
    with (
        running_engine("docker26", image="musl") as engine,
        contextlib.closing(Gateway(*engine.flags, env=engine.env)) as gateway,
    ):
        sandbox = gateway.start().create(spec=limited(cpu="1", memory="64Mi"))
        assert "API 1.44" in gateway.cli("doctor", "check").stdout

        sandbox.exec(["touch", "file"])
        stop(gateway, sandbox)
        start(gateway, sandbox)
        assert sandbox.exec(["ls"]).stdout == "file\n"
