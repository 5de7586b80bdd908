"""A sandbox as tools, for agents that are not Deep Agents."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from deepagents.backends.protocol import ExecuteResponse, SandboxBackendProtocol
from langchain_core.tools import BaseTool, StructuredTool, ToolException

MAX_RESULT_CHARACTERS = 100_000

Command = Annotated[str, "A shell command line, which may have several lines"]
Path = Annotated[str, "Absolute, or relative to the working folder"]


def _report(response: ExecuteResponse) -> str:
    """Of a long output, the start and the end say most."""
    output, half = response.output.rstrip("\n"), MAX_RESULT_CHARACTERS // 2
    if (excess := len(output) - MAX_RESULT_CHARACTERS) > 0:
        output = f"{output[:half]}\n[{excess} characters left out]\n{output[-half:]}"

    cut = "; the output was cut short" if response.truncated else ""
    return f"{output}\n[Exit code {response.exit_code}{cut}]".lstrip("\n")


def _check(error: str | None) -> None:
    if error:
        raise ToolException(error)


def _tool(
    function: Callable[..., str], coroutine: Callable[..., Awaitable[str]] | None = None
) -> BaseTool:
    return StructuredTool.from_function(function, coroutine, handle_tool_error=True)


def sandbox_tools(sandbox: SandboxBackendProtocol) -> list[BaseTool]:
    """`sandbox_exec`, `sandbox_read`, `sandbox_write` and `sandbox_list`, sync and async.

    A path that fails gives the model a message with the status "error".
    """

    def sandbox_exec(command: Command) -> str:
        """Run a shell command in the sandbox. Gives its output and exit code."""
        return _report(sandbox.execute(command))

    async def exec_async(command: str) -> str:
        return _report(await sandbox.aexecute(command))

    def sandbox_read(
        path: Path,
        offset: Annotated[int, "How many lines to skip"] = 0,
        limit: Annotated[int, "The most lines to give"] = 2000,
    ) -> str:
        """Read a text file in the sandbox."""
        result = sandbox.read(path, offset, limit)
        _check(result.error)
        if not result.file_data or result.file_data["encoding"] != "utf-8":
            raise ToolException(f"File '{path}' is not text")

        more = f"\n[More follows from offset {result.next_offset}]" if result.next_offset else ""
        return result.file_data["content"] + more

    def sandbox_write(path: Path, content: Annotated[str, "All of the file's text"]) -> str:
        """Create or replace a text file in the sandbox. Missing folders are made."""
        _check(sandbox.write(path, content).error)
        return f"Wrote {path}"

    def sandbox_list(path: Path = ".") -> str:
        """List a folder in the sandbox. The names of folders end in a slash."""
        result = sandbox.ls(path)
        _check(result.error)

        names = (
            each["path"] + ("/" if each.get("is_dir") else "") for each in result.entries or ()
        )
        return "\n".join(names) or "[The folder is empty]"

    return [
        _tool(sandbox_exec, exec_async),
        _tool(sandbox_read),
        _tool(sandbox_write),
        _tool(sandbox_list),
    ]
