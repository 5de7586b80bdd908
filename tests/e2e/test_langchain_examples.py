"""The examples of langchain-nacre: real agents in real sandboxes, with a scripted model.

They run in this process, since importing LangChain takes longer than all of them.
"""

import runpy

import pytest

from harness.approvals import decide, later
from harness.gateway import wait_until
from harness.programs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("configured")]


@pytest.fixture
def example(gateway, capsys):
    """Runs one and gives what it printed. It must leave no sandbox."""

    def run(name):
        runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
        assert gateway.client.list_all_for_all_workspaces() == []
        return capsys.readouterr().out

    return run


def test_an_agent_writes_and_runs_a_script_in_the_users_folder(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert "execute: Hello, 42\n" in example("deep_agent_folder")
    assert (tmp_path / "workspace/scripts/hello.py").read_text() == "print('Hello,', 6 * 7)\n"


def test_a_command_that_is_rejected_at_an_interrupt_does_not_run(example):
    output = example("deep_agent_interrupt")

    assert output.startswith("approve: echo precious > notes.txt\nreject: rm notes.txt\n")
    assert "precious" in output.partition("read_file:")[2]


def test_the_gateway_holds_an_agents_commands_and_tells_it_why_one_is_rejected(example, gateway):
    running = later(example, "deep_agent_approval")
    [sandbox] = wait_until(gateway.client.list_all_for_all_workspaces, "it has a sandbox")

    decide(gateway, sandbox.name, "approve")
    decide(gateway, sandbox.name, "reject", "--reason", "keep the notes")
    _, _, rejected, freed = running.result(timeout=60).split("execute: ")

    assert "keep the notes" in rejected
    assert "exit code 126" in rejected
    assert freed.startswith("precious\n")


def test_a_second_thread_finds_the_files_of_the_first(example):
    output = example("deep_agent_threads")

    assert "/sandbox/plan.md" in output.partition("glob:")[2]
    assert "execute: Find the pearl.\n" in output


def test_a_langchain_agent_uses_all_four_tools(example):
    assert example("langchain_agent").splitlines() == [
        "sandbox_write: Wrote words.txt",
        "sandbox_exec: [Exit code 0]",
        "sandbox_list: /sandbox/sorted.txt",
        "/sandbox/words.txt",
        "sandbox_read: nacre",
        "pearl",
        "shell",
    ]


def test_a_tool_node_passes_on_an_error_and_goes_on(example):
    output = example("langgraph_tool_node")

    assert output.startswith("sandbox_read: File 'answer.sh': file_not_found")
    assert output.endswith("sandbox_exec: 42\n[Exit code 0]\n")
