"""Nacre sandboxes for Deep Agents, LangChain and LangGraph."""

from typing import TYPE_CHECKING

from langchain_nacre.errors import NacreError, SandboxNotFoundError
from langchain_nacre.sandbox import NacreSandbox
from langchain_nacre.tools import sandbox_tools

if TYPE_CHECKING:
    from langchain_nacre.provider import NacreProvider as NacreProvider

__all__ = ["NacreError", "NacreSandbox", "SandboxNotFoundError", "sandbox_tools"]


def __getattr__(name: str) -> object:
    """NacreProvider needs deepagents-code, which nothing else here does."""
    if name != "NacreProvider":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    from langchain_nacre.provider import NacreProvider

    return NacreProvider
