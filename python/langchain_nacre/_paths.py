"""From the paths that an agent uses to those of its sandbox.

This is for the agent's convenience. What confines it is the sandbox.
"""

import posixpath
from dataclasses import dataclass

from langchain_nacre._files import is_sendable
from langchain_nacre._messages import Entry

# Deep Agents puts long results and old messages in these folders at the top, where a sandbox's
# user cannot write. If that fails, all of the text goes to the model.
ARTIFACT_FOLDERS = ("large_tool_results", "conversation_history")
ARTIFACT_HOME = "/tmp/.deepagents"


class PathError(Exception):
    """Why one path failed. `code` is one of the errors of the Files service."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(f"{code} ({cause})")
        self.code = code


def check(entry: Entry) -> Entry:
    if entry.error:
        raise PathError(entry.error, entry.message)
    return entry


@dataclass(frozen=True)
class Paths:
    """A relative path starts in `workdir`. If `is_virtual`, so does an absolute one."""

    workdir: str
    is_virtual: bool

    def shown(self, path: str) -> str:
        """The absolute form of an agent's path, as results name it."""
        whole = posixpath.join("/" if self.is_virtual else self.workdir, path)
        return "/" + "/".join(name for name in whole.split("/") if name not in ("", "."))

    def inside(self, path: str) -> str:
        shown = self.shown(path)
        names = shown.split("/")

        if self.is_virtual and ".." in names:
            raise PathError("invalid_path", 'a virtual path may not hold ".."')
        if self.is_virtual:
            inside = posixpath.normpath(self.workdir.rstrip("/") + shown)
        else:
            inside = ARTIFACT_HOME + shown if names[1] in ARTIFACT_FOLDERS else shown

        if not path or not is_sendable(inside):
            raise PathError("invalid_path", "it is empty, too long or not text")
        return inside
