"""The commands of the README and the guides work as they are written. .ci/run has the rest."""

import contextlib
import functools
import json
import re
import subprocess
import sys

import pytest

from harness import programs
from harness.doors import within
from harness.gateway import IMAGE_VARIABLE, NETWORK_VARIABLE, Driver, Gateway
from harness.machines import emulated
from harness.manual import Reader, section

pytestmark = pytest.mark.slow

TOKEN = "ghp_of_the_guide"


def page(name):
    return (programs.ROOT / name).read_text()


def settings(driver):
    """Its flags as a configuration, which the flags on a page override."""
    words = [word for flag in driver.flags for word in flag.split("=", 1)]
    pairs = zip(words[::2], words[1::2], strict=True)
    return json.dumps({flag[2:].replace("-", "_"): value for flag, value in pairs})


@pytest.fixture
def new_reader(network, tmp_path):
    """The pages use the usual ports, so the shells are in a namespace: the cluster's, or ours."""

    def make(driver):
        # It has the reader's folders, and at the end deletes what a page that failed has left.
        gateway = stack.enter_context(contextlib.closing(Gateway(*driver.flags, env=driver.env)))
        if IMAGE_VARIABLE in driver.env:
            gateway.start().stop()
        stack.callback(gateway.start)

        (tmp_path / "rig.yaml").write_text(settings(driver))
        env = gateway.env | {
            "PATH": f"{programs.BIN}:{sys.prefix}/bin:{gateway.env['PATH']}",
            "OPENSHELL_GATEWAY_CONFIG": str(tmp_path / "rig.yaml"),
            "SSL_CERT_FILE": str(network.authority),
            "GITHUB_TOKEN": TOKEN,
        }
        start = functools.partial(network.inside, subprocess.Popen)
        if NETWORK_VARIABLE in env:
            start = functools.partial(within, env[NETWORK_VARIABLE], subprocess.Popen)
        return stack.enter_context(contextlib.closing(Reader(tmp_path, env, start)))

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def reader(new_reader):
    return new_reader(Driver("local"))


def test_the_readme(reader):
    readme = page("README.md")
    model = """ScriptedModel(calls=[("execute", {"command": "python -c 'print(6 * 7)'"})])"""
    agent = re.search(r"```python\n(.*?)```", readme, re.S)[1].replace("...", model)
    (reader.folder / "agent.py").write_text(f"from scripted_model import ScriptedModel\n{agent}")
    (reader.folder / "build").symlink_to(programs.BIN.parent)

    reader.follow(readme)
    reader.type("", f"PYTHONPATH={programs.ROOT}/examples python -B agent.py", "42")


def test_ci_runs_the_readmes_first_commands():
    commands = re.findall(r"^\S+", re.search(r"```sh\n(.*?)```", page("README.md"), re.S)[1], re.M)

    assert page(".ci/run").splitlines()[-len(commands) :] == commands


def test_remote_agents(reader, network):
    network.address("gw.example.com")

    reader.follow(page("docs/guides/remote-agents.md"))


def test_policies(reader, network):
    github = network.serve("api.github.com")

    reader.follow(page("docs/guides/policies.md"))

    assert [request.path for request in github.requests] == ["/zen", "/user"]
    assert github.requests[1].headers["Authorization"] == f"Bearer {TOKEN}"


def test_operations(reader):
    reader.follow(page("docs/guides/operations.md"))


def test_the_local_driver(reader):
    reader.follow(section("docs/guides/drivers.md", "local"))


def test_docker(new_reader, docker_driver):
    new_reader(docker_driver).follow(section("docs/guides/drivers.md", "Docker"))


def test_podman(new_reader, podman_driver):
    new_reader(podman_driver).follow(section("docs/guides/drivers.md", "Podman"))


def test_kubernetes(new_reader, kubernetes_driver):
    new_reader(kubernetes_driver).follow(section("docs/guides/drivers.md", "Kubernetes"))


@pytest.mark.usefixtures("vm_driver")
def test_microvms(new_reader):
    new_reader(emulated("musl")).follow(section("docs/guides/drivers.md", "MicroVMs"))


def headings(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for source in [*programs.ROOT.glob("*.md"), *programs.ROOT.glob("docs/**/*.md")]:
        for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text()):
            target = source.parent / file if file else source
            if not target.exists() or (heading and heading not in headings(target)):
                broken.append(f"{source.name}: {file}#{heading}")

    assert broken == []
