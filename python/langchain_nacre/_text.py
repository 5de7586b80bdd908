"""Reading a window of a file's lines, and replacing text in a file."""

import base64
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from deepagents.backends.protocol import FileData, ReadResult
from deepagents.backends.sandbox import MAX_BINARY_BYTES, MAX_OUTPUT_BYTES, TRUNCATION_MSG
from deepagents.backends.utils import EMPTY_CONTENT_WARNING, EMPTY_OLD_STRING_ERROR

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_PAGE_CHARACTERS = MAX_OUTPUT_BYTES

# A larger file is not read to its end only to count its lines.
MAX_COUNTED_BYTES = 1 << 20


class TextError(Exception):
    """What was asked does not fit the file's content."""


class Stream(io.RawIOBase):
    """Pieces of a file, read as they come."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        self._rest = self._rest or memoryview(next(self._pieces, b""))

        count = min(len(target), len(self._rest))
        target[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count


def is_binary(start: bytes) -> bool:
    return b"\0" in start[:8192]


def read_binary(pieces: Iterator[bytes]) -> ReadResult:
    content = io.BufferedReader(Stream(pieces)).read(MAX_BINARY_BYTES + 1)
    if len(content) > MAX_BINARY_BYTES:
        raise TextError(f"Binary file exceeds maximum preview size of {MAX_BINARY_BYTES} bytes")

    encoded = base64.b64encode(content).decode()
    return ReadResult(file_data=FileData(content=encoded, encoding="base64"))


def _lines(pieces: Iterator[bytes]) -> Iterator[str]:
    """Without their ends. Of one that is longer than a page, only enough to show that is kept."""
    text = io.TextIOWrapper(io.BufferedReader(Stream(pieces)), "utf-8-sig", errors="replace")

    while line := text.readline(MAX_PAGE_CHARACTERS + 1):
        yield line.removesuffix("\n")
        while line and not line.endswith("\n"):
            line = text.readline(MAX_PAGE_CHARACTERS)


def _text(content: str) -> FileData:
    return FileData(content=content, encoding="utf-8")


def read_lines(pieces: Iterator[bytes], size: int, offset: int, limit: int) -> ReadResult:
    """At most `limit` lines after the first `offset`, and fewer if a page would not hold them."""
    if limit <= 0:
        return ReadResult(file_data=_text(""), no_lines_requested=True)

    offset, lines = max(offset, 0), _lines(pieces)
    page: list[str] = []
    seen, room, is_cut = 0, MAX_PAGE_CHARACTERS, False

    for seen, line in enumerate(lines, 1):
        if seen <= offset:
            continue
        if len(page) == limit or (page and len(line) > room):
            break
        is_cut = len(line) > room
        page.append(line[:room])
        room -= len(line) + 1

    if seen == 0:
        return ReadResult(file_data=_text(EMPTY_CONTENT_WARNING))
    if not page:
        raise TextError(f"Line offset {offset} exceeds file length ({seen} lines)")

    end = offset + len(page)
    can_count = seen == end or size <= MAX_COUNTED_BYTES
    return ReadResult(
        file_data=_text("\n".join(page) + (TRUNCATION_MSG if is_cut else "")),
        total_lines=seen + sum(1 for _ in lines) if can_count else None,
        start_line=offset + 1,
        end_line=end,
        next_offset=end if seen > end else None,
    )


def replace(content: bytes, old: str, new: str, replace_all: bool) -> tuple[bytes, int]:
    """The new content, and the number of replacements. All other bytes stay as they are.

    An agent reads every line as ending in LF, so its text is also tried with CRLF.
    """
    if not old:
        raise TextError(EMPTY_OLD_STRING_ERROR.removeprefix("Error: "))

    is_crlf = 0 < content.count(b"\r\n") == content.count(b"\n")
    for ending in (b"\r\n",) if is_crlf else (None, b"\n", b"\r\n"):
        before, after = _encode(old, ending), _encode(new, ending)
        if count := content.count(before):
            break
    else:
        raise TextError(f"String not found in file: '{old}'")

    if count > 1 and not replace_all:
        raise TextError(
            f"String '{old}' appears multiple times ({count}). "
            "Give more of the text around it, or set replace_all=True."
        )
    return content.replace(before, after), count


def _encode(text: str, ending: bytes | None) -> bytes:
    encoded = text.encode()
    return encoded.replace(b"\r\n", b"\n").replace(b"\n", ending) if ending else encoded
