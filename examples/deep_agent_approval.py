"""The gateway holds each command until an admin decides, whatever the agent's program does.

This needs a configured gateway. While it waits, in another terminal:

    openshell approval list
    openshell approval approve ID
    openshell approval reject ID --reason "keep the notes"
"""

from deepagents import create_deep_agent
from langchain_core.messages import HumanMessage

from langchain_nacre import NacreSandbox
from scripted_model import ScriptedModel, show_results

model = ScriptedModel(
    calls=[
        ("execute", {"command": "echo precious > notes.txt"}),
        ("execute", {"command": "rm notes.txt"}),
        ("execute", {"command": "cat notes.txt"}),
    ]
)
approval = {"nacre/require-approval": "true", "nacre/auto-approve": "cat *"}

with NacreSandbox(annotations=approval) as backend:
    print(f"Decide on the commands of {backend.name}: see `openshell approval list`")

    agent = create_deep_agent(model=model, backend=backend)
    state = agent.invoke({"messages": [HumanMessage("Take notes, and tidy up.")]})
    show_results(state["messages"])
