"""The agent's own program asks before each command, with `interrupt_on`."""

from deepagents import create_deep_agent
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_nacre import NacreSandbox
from scripted_model import ScriptedModel, show_results

model = ScriptedModel(
    calls=[
        ("execute", {"command": "echo precious > notes.txt"}),
        ("execute", {"command": "rm notes.txt"}),
        ("read_file", {"file_path": "/sandbox/notes.txt"}),
    ]
)
thread: RunnableConfig = {"configurable": {"thread_id": "1"}}

with NacreSandbox() as backend:
    agent = create_deep_agent(
        model=model, backend=backend, interrupt_on={"execute": True}, checkpointer=InMemorySaver()
    )
    state = agent.invoke({"messages": [HumanMessage("Take notes, and tidy up.")]}, thread)

    while interrupts := state.get("__interrupt__"):
        [action] = interrupts[0].value["action_requests"]
        command = action["args"]["command"]

        decision = "reject" if command.startswith("rm ") else "approve"
        print(f"{decision}: {command}")
        state = agent.invoke(Command(resume={"decisions": [{"type": decision}]}), thread)

    show_results(state["messages"])
