"""Searching a tree by name or content. It runs no command, so it needs no program or approval."""

import time
from collections.abc import Callable, Iterator

from deepagents.backends.protocol import DEFAULT_GREP_TIMEOUT, GlobTruncationReason

from langchain_nacre._files import Files, is_sendable
from langchain_nacre._messages import FILE, FOLDER, LINK, Entry
from langchain_nacre._paths import check
from langchain_nacre._text import is_binary

# Deep Agents gives up on a glob after 10 seconds, and would lose what was found.
GLOB_SECONDS = 8
GREP_SECONDS = DEFAULT_GREP_TIMEOUT

MAX_MATCHES = 100_000
MAX_GREP_FILE_BYTES = 10 << 20
KERNEL_FOLDERS = {"/proc", "/sys", "/dev"}


class Search:
    """One search below `root`. Afterwards, `cut_by` says why something may have been missed."""

    def __init__(self, files: Files, root: str, seconds: float) -> None:
        self.cut_by: GlobTruncationReason | None = None
        self._files = files
        self._root = root
        self._deadline = time.monotonic() + seconds

    def below(self, entry: Entry) -> str:
        """Its path from the root, which is "" for the root itself."""
        return entry.path.removeprefix(self._root).lstrip("/")

    def _is_late(self) -> bool:
        if time.monotonic() > self._deadline:
            self.cut_by = "budget"
        return self.cut_by == "budget"

    def _levels(self, passed_over: str = "") -> Iterator[list[Entry]]:
        """The files and links at each depth. Links to folders are not followed."""
        [root] = self._files.stat([self._root])
        if check(root).kind != FOLDER:
            yield [root]
            return

        folders = [self._root]
        while folders and not self._is_late():
            listing, folders, found = self._files.listing(folders), [], []
            for entry in listing:
                if self._is_late():
                    break
                if entry.error or not is_sendable(entry.path):
                    self.cut_by = "unreadable"
                elif entry.kind != FOLDER or entry.link_target:
                    found.append(entry)
                elif entry.path not in KERNEL_FOLDERS and _name(entry) != passed_over:
                    folders.append(entry.path)
            yield found

    def _wanted(self, level: list[Entry], matches: Callable[[str], bool]) -> list[Entry]:
        return [entry for entry in level if matches(self.below(entry) or _name(entry))]

    def files(self, matches: Callable[[str], bool]) -> Iterator[Entry]:
        """The files, and links to files, whose paths from the root match."""
        for level in self._levels():
            yield from (
                entry
                for entry in follow_links(self._files, self._wanted(level, matches))
                if entry.kind == FILE
            )

    def lines(self, text: str, matches: Callable[[str], bool]) -> Iterator[tuple[Entry, int, str]]:
        """Each line that holds the text, with its file and number. As `grep -r`, skips links."""
        needle = text.encode(errors="replace")

        for level in self._levels(passed_over=".git"):
            paths = [
                entry.path
                for entry in self._wanted(level, matches)
                if entry.kind == FILE and entry.size <= MAX_GREP_FILE_BYTES
            ]
            for entry, content in self._files.read(sorted(paths)):
                if self._is_late():
                    return
                if needle not in content or is_binary(content):
                    continue
                for number, line in enumerate(content.splitlines(), 1):
                    if needle in line:
                        yield entry, number, line.decode("utf-8-sig", errors="replace")


def _name(entry: Entry) -> str:
    return entry.path.rpartition("/")[2]


def follow_links(files: Files, entries: list[Entry]) -> list[Entry]:
    """The same entries, with each link described by what it leads to."""
    links = [entry.path for entry in entries if entry.kind == LINK]
    targets = {entry.path: entry for entry in files.stat(links) if not entry.error}
    return [targets.get(entry.path, entry) for entry in entries]
