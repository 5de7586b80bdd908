"""The real Deep Agents Code, with langchain-nacre installed beside it and a scripted model.

It runs in a network namespace, so that neither it nor its libraries can call home.
"""

import json

import pytest

from harness import programs
from harness.calls import sh
from harness.gateway import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CONFIG = """
[models.providers.scripted]
class_path = "scripted_model:ScriptedModel"
models = ["model"]
"""

# As in docs/langchain.md.
PROVIDER = """
[sandboxes.providers.nacre]
class_path = "langchain_nacre:NacreProvider"
working_dir = "/sandbox"
params = { root_dir = "~/project", annotations = { "nacre/lease" = "8h" } }
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """That of a new environment on top of dcode's, into which pip has installed the package."""
    base, folder = programs.client_environment("dcode"), tmp_path_factory.mktemp("dcode")
    programs.run([base / "bin/python", "-m", "venv", "--without-pip", folder])

    [theirs], [ours] = (each.glob("lib/python*.*/site-packages") for each in (base, folder))
    (ours / "more.pth").write_text(f"{theirs}\n{programs.ROOT / 'examples'}\n")

    pip = [folder / "bin/python", "-m", "pip", "--disable-pip-version-check"]
    programs.run([*pip, "install", "--no-index", "--no-build-isolation", programs.ROOT / "python"])
    programs.run([*pip, "check"])
    return folder / "bin/python"


@pytest.fixture
def dcode(python, network, network_gateway, tmp_path):
    """Runs a task in which the model makes these calls, and gives its answer: the last result."""
    (tmp_path / "home/.deepagents").mkdir(parents=True)
    (tmp_path / "home/.deepagents/config.toml").write_text(CONFIG)
    (tmp_path / "project").mkdir()

    env = network_gateway.env | {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    env |= {"DEEPAGENTS_CODE_OFFLINE": "1", "DEEPAGENTS_CODE_NO_UPDATE_CHECK": "1"}

    def run(calls, *flags, **variables):
        command = [python, "-m", "deepagents_code", "--sandbox", "nacre", *flags]
        command += ["--model", "scripted:model", "--model-params", json.dumps({"calls": calls})]
        command += ["--no-mcp", "--shell-allow-list", "all", "--quiet", "-n", "Work."]
        options = {"env": env | variables, "cwd": tmp_path / "project", "timeout": 300}
        return network.inside(programs.run, command, **options).stdout

    return run


def test_it_finds_the_provider_works_in_a_new_sandbox_and_deletes_it(dcode, network_gateway):
    answer = dcode(
        [
            ("write_file", {"file_path": "/sandbox/hello.py", "content": "print(6 * 7)\n"}),
            ("execute", {"command": "echo $(python hello.py) in $PWD"}),
        ]
    )

    assert "42 in /sandbox" in answer
    assert network_gateway.client.list_all_for_all_workspaces() == []


def test_it_attaches_by_id_and_leaves_the_sandbox_running(dcode, network_gateway):
    sandbox = network_gateway.create()
    sh(sandbox, "echo pearl > notes")

    answer = dcode([("execute", {"command": "tee copy < notes"})], "--sandbox-id", sandbox.id)

    assert "pearl" in answer
    assert sh(sandbox, "cat copy").strip() == "pearl"
    sandbox.delete()


def test_it_works_on_a_folder_with_no_gateway_but_a_private_one(dcode, tmp_path):
    (tmp_path / "home/.deepagents/config.toml").write_text(CONFIG + PROVIDER)
    variables = {"NACRE_BIN": str(programs.BIN), "XDG_CONFIG_HOME": str(tmp_path / "empty")}

    dcode([("execute", {"command": "pwd > where"})], **variables)

    assert (tmp_path / "home/project/where").read_text() == "/sandbox\n"
    wait_until(lambda: not any(tmp_path.glob("nacre-private-*")), "the gateway is gone")


def test_a_provider_deletes_what_another_made_and_refuses_risky_options(python, gateway):
    program = """
import sys
from langchain_nacre import NacreProvider

for options in ({"name": "precious"}, {"root_dir": "."}, {"sandbox_id": "nothing"}):
    try:
        NacreProvider().get_or_create(**options)
    except Exception as error:
        print(type(error).__name__)
for _ in range(2):
    NacreProvider().delete(sandbox_id=sys.argv[1])
"""
    said = programs.run([python, "-c", program, gateway.create().id], env=gateway.env).stdout

    assert said.split() == ["ValueError", "ValueError", "SandboxNotFoundError"]
    assert gateway.client.list_all_for_all_workspaces() == []
