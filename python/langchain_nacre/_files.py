"""The client of nacre.v1.Files. It takes any number of paths, each of which `is_sendable`."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any

from langchain_nacre._gateway import Gateway
from langchain_nacre._messages import CLASSES, REQUESTS, Entry

MAX_PATH_BYTES = 4095

# So many of the longest paths still fit in one request.
PATHS_PER_CALL = 250

PIECE_BYTES = 512 << 10
ENTRY_OVERHEAD_BYTES = 256

Entries = Generator[Entry, None, None]


def is_sendable(path: str) -> bool:
    """False for a path that would fail the whole call, and not only itself."""
    try:
        return "\0" not in path and 0 < len(path.encode()) <= MAX_PATH_BYTES
    except UnicodeEncodeError:
        return False


def _in_batches(files: Mapping[str, bytes]) -> Iterator[dict[str, Any]]:
    """Large files are cut up, and small ones share a message."""
    batch: list[dict[str, Any]] = []
    size = 0

    for path, content in files.items():
        for start in range(0, len(content) or 1, PIECE_BYTES):
            end = start + PIECE_BYTES
            piece = content[start:end]
            batch.append({"path": path, "data": piece, "more": end < len(content)})

            size += len(path) + len(piece) + ENTRY_OVERHEAD_BYTES
            if size >= PIECE_BYTES:
                yield {"entries": batch}
                batch, size = [], 0
    if batch:
        yield {"entries": batch}


class Files:
    """The calls on one sandbox. Closing an answer cancels its call."""

    def __init__(self, gateway: Gateway, sandbox: str) -> None:
        self._gateway = gateway
        self._target = {
            "workspace_scope": {"workspace": gateway.scope.workspace},
            "sandbox": sandbox,
        }

    def _call(self, method: str, requests: Iterable[dict[str, Any]]) -> Entries:
        request = CLASSES[REQUESTS[method]]
        with self._gateway.calling():
            start = self._gateway.channel.stream_stream(
                f"/nacre.v1.Files/{method}",
                request.SerializeToString,
                CLASSES["FileBatch"].FromString,
            )
            batches = start(request(**self._target, **fields) for fields in requests)
            try:
                for batch in batches:
                    yield from batch.entries
            finally:
                batches.cancel()

    def _call_on(self, method: str, paths: list[str], **fields: Any) -> Entries:
        for start in range(0, len(paths), PATHS_PER_CALL):
            yield from self._call(
                method, [{"paths": paths[start : start + PATHS_PER_CALL], **fields}]
            )

    def stat(self, paths: list[str]) -> Entries:
        return self._call_on("Stat", paths)

    def listing(self, folders: list[str]) -> Entries:
        return self._call_on("List", folders)

    def pieces(self, paths: list[str]) -> Entries:
        return self._call_on("Read", paths)

    def read(self, paths: list[str]) -> Generator[tuple[Entry, bytes], None, None]:
        """Each file's last entry, which has its error if any, and its content."""
        pieces = []
        for entry in self.pieces(paths):
            pieces.append(entry.data)
            if entry.error or not entry.more:
                yield entry, b"" if entry.error else b"".join(pieces)
                pieces = []

    def write(self, files: Mapping[str, bytes]) -> dict[str, Entry]:
        """The failures, by path."""
        failures = self._call("Write", _in_batches(files)) if files else ()
        return {failure.path: failure for failure in failures}

    def remove(self, path: str) -> list[Entry]:
        """Takes a folder with all that it holds. Gives the failures."""
        return list(self._call_on("Remove", [path], recursive=True))
