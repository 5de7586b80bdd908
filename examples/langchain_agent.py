"""A LangChain agent gets a sandbox as four tools."""

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from langchain_nacre import NacreSandbox, sandbox_tools
from scripted_model import ScriptedModel, show_results

model = ScriptedModel(
    calls=[
        ("sandbox_write", {"path": "words.txt", "content": "pearl\nnacre\nshell\n"}),
        ("sandbox_exec", {"command": "sort words.txt > sorted.txt"}),
        ("sandbox_list", {}),
        ("sandbox_read", {"path": "sorted.txt"}),
    ]
)

with NacreSandbox() as sandbox:
    agent = create_agent(model, sandbox_tools(sandbox))
    state = agent.invoke({"messages": [HumanMessage("Sort the words.")]})
    show_results(state["messages"])
