"""A real Deep Agent works in a sandbox. Only the model is scripted."""

import os

import pytest
from deepagents import create_deep_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_nvidia_openshell import OpenShellSandbox

from harness.calls import sh

pytestmark = pytest.mark.every_driver

FILE = "/sandbox/app/greet.py"

# A tool, its arguments, and something that its result must hold.
SCRIPT = [
    ("write_file", {"file_path": FILE, "content": "print('hello', 6 * 7)\n"}, FILE),
    ("ls", {"path": "/sandbox/app"}, "greet.py"),
    ("edit_file", {"file_path": FILE, "old_string": "hello", "new_string": "hej då"}, FILE),
    ("read_file", {"file_path": FILE}, "print('hej då', 6 * 7)"),
    ("glob", {"pattern": "**/*.py", "path": "/sandbox"}, "app/greet.py"),
    ("grep", {"pattern": "6 * 7", "path": "/sandbox", "output_mode": "content"}, "hej då"),
    ("execute", {"command": "cd app\npython3 greet.py | tee said"}, "hej då 42"),
    ("delete", {"file_path": FILE}, FILE),
]


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def test_the_agent_uses_each_file_tool_and_execute(sandbox):
    turns = [
        AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": tool}])
        for tool, arguments, _ in SCRIPT
    ]
    model = ScriptedModel(messages=iter([*turns, AIMessage("Done.")]))
    agent = create_deep_agent(model=model, backend=OpenShellSandbox(sandbox=sandbox))

    messages = agent.invoke({"messages": [("user", "Greet me.")]})["messages"]

    results = [message for message in messages if isinstance(message, ToolMessage)]
    for result, (tool, _, expected) in zip(results, SCRIPT, strict=True):
        assert (result.name, result.status) == (tool, "success"), result.text
        assert expected in result.text
    assert sh(sandbox, "cd /sandbox/app; ls; cat said") == "said\nhej då 42\n"


def test_a_file_of_several_chunks_goes_up_and_comes_back(sandbox):
    backend, content = OpenShellSandbox(sandbox=sandbox), os.urandom(3 * 512 * 1024 + 1)

    [upload] = backend.upload_files([("/sandbox/blob", content)])
    [download] = backend.download_files(["/sandbox/blob"])

    assert (upload.error, download.error) == (None, None)
    assert download.content == content
