"""A LangGraph graph runs the sandbox's tools in a ToolNode, asynchronously."""

import asyncio

from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from langchain_nacre import NacreSandbox, sandbox_tools
from scripted_model import ScriptedModel, show_results

model = ScriptedModel(
    calls=[
        ("sandbox_read", {"path": "answer.sh"}),
        ("sandbox_write", {"path": "answer.sh", "content": "echo $((6 * 7))\n"}),
        ("sandbox_exec", {"command": "sh answer.sh"}),
    ]
)


async def main() -> None:
    async with await NacreSandbox.acreate() as sandbox:
        tools = sandbox_tools(sandbox)

        async def think(state: MessagesState) -> MessagesState:
            return {"messages": [await model.bind_tools(tools).ainvoke(state["messages"])]}

        graph = StateGraph(MessagesState)
        graph.add_node("think", think)
        graph.add_node("tools", ToolNode(tools))
        graph.add_edge(START, "think")
        graph.add_conditional_edges("think", tools_condition)
        graph.add_edge("tools", "think")

        question = MessagesState(messages=[HumanMessage("What is the answer?")])
        show_results((await graph.compile().ainvoke(question))["messages"])


asyncio.run(main())
