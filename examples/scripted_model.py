"""What stands in for a model in these examples, so that they need no key and no network.

To use a real one, pass its name in place of the ScriptedModel: model="anthropic:claude-...".
"""

import uuid
from collections.abc import Iterable
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class ScriptedModel(BaseChatModel):
    """In each conversation it makes these tool calls, one a turn, then repeats the last result."""

    calls: list[tuple[str, dict[str, Any]]]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        results = [message for message in messages if isinstance(message, ToolMessage)]

        if len(results) < len(self.calls):
            name, arguments = self.calls[len(results)]
            call = {"name": name, "args": arguments, "id": uuid.uuid4().hex}
            answer = AIMessage("", tool_calls=[call])
        else:
            answer = AIMessage(results[-1].text)
        return ChatResult(generations=[ChatGeneration(message=answer)])


def show_results(messages: Iterable[BaseMessage]) -> None:
    for message in messages:
        if isinstance(message, ToolMessage):
            print(f"{message.name}: {message.text}")
