"""A Deep Agent works on ./workspace, and can reach nothing else of yours."""

from pathlib import Path

from deepagents import create_deep_agent
from langchain_core.messages import HumanMessage

from langchain_nacre import NacreSandbox
from scripted_model import ScriptedModel, show_results

model = ScriptedModel(
    calls=[
        ("write_file", {"file_path": "/scripts/hello.py", "content": "print('Hello,', 6 * 7)\n"}),
        ("execute", {"command": "python scripts/hello.py"}),
    ]
)

# In place of LocalShellBackend(root_dir="./workspace").
with NacreSandbox(root_dir="./workspace") as backend:
    agent = create_deep_agent(model=model, backend=backend)
    state = agent.invoke({"messages": [HumanMessage("Write a greeting, and run it.")]})
    show_results(state["messages"])

print("On the host:", Path("workspace/scripts/hello.py").read_text())
