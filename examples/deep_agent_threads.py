"""Each of a user's conversations attaches to the same sandbox, and finds the files of the last."""

from deepagents import create_deep_agent
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from langchain_nacre import NacreSandbox
from scripted_model import ScriptedModel, show_results

checkpointer = InMemorySaver()


def converse(user: str, thread: str, model: ScriptedModel, request: str) -> None:
    with NacreSandbox(name=f"example-{user}", keep=True) as backend:
        agent = create_deep_agent(model=model, backend=backend, checkpointer=checkpointer)
        config = RunnableConfig(configurable={"thread_id": thread})
        state = agent.invoke({"messages": [HumanMessage(request)]}, config)
        show_results(state["messages"])


plan = {"file_path": "/sandbox/plan.md", "content": "Find the pearl.\n"}
converse("ada", "monday", ScriptedModel(calls=[("write_file", plan)]), "Write down a plan.")

look = ScriptedModel(calls=[("glob", {"pattern": "*.md"}), ("execute", {"command": "cat plan.md"})])
converse("ada", "tuesday", look, "What was the plan?")

NacreSandbox(sandbox_id="example-ada").delete_sandbox()
