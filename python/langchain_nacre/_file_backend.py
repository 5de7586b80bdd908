"""The file operations of a Deep Agents backend. The protocol's own async forms run these in
threads."""

import contextlib
import itertools
import posixpath
import threading
from collections.abc import Iterable
from datetime import UTC, datetime

from deepagents.backends.protocol import (
    BackendProtocol,
    DeleteResult,
    EditResult,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    WriteResult,
)
from deepagents.backends.utils import (
    InvalidGlobPatternError,
    _get_backend_read_file_type,
    compile_grep_include_glob,
)

from langchain_nacre import _search, _text
from langchain_nacre._files import Files
from langchain_nacre._messages import FOLDER, Entry
from langchain_nacre._paths import PathError, Paths, check
from langchain_nacre._text import TextError

MAX_EDIT_BYTES = 64 << 20


def _describe(path: str, entry: Entry) -> FileInfo:
    modified = datetime.fromtimestamp(entry.modified_ns / 1e9, UTC).isoformat()
    return FileInfo(path=path, is_dir=entry.kind == FOLDER, size=entry.size, modified_at=modified)


class FileBackend(BackendProtocol):
    """With `absolute_transfers`, uploads and downloads refuse a relative path, as LangChain's
    standard suite demands of a sandbox."""

    def __init__(self, files: Files, paths: Paths, *, absolute_transfers: bool) -> None:
        self._files = files
        self._paths = paths
        self._absolute_transfers = absolute_transfers

        # A model's edits to one file often run at the same time, and each rewrites all of it.
        self._editing = threading.Lock()

    def _join(self, path: str, below: str) -> str:
        shown = self._paths.shown(path)
        return posixpath.join(shown, below) if below else shown

    def ls(self, path: str) -> LsResult:
        try:
            folder = self._paths.inside(path)
            entries = list(self._files.listing([folder]))
            for entry in entries:
                if entry.path == folder:
                    check(entry)
        except PathError as error:
            return LsResult(error=f"Path '{path}': {error}")

        entries = _search.follow_links(self._files, [each for each in entries if not each.error])
        return LsResult(
            entries=[
                _describe(self._join(path, posixpath.basename(entry.path)), entry)
                for entry in sorted(entries, key=lambda entry: entry.path)
            ]
        )

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        try:
            with contextlib.closing(self._files.pieces([self._paths.inside(file_path)])) as entries:
                first = check(next(entries))
                pieces = (check(entry).data for entry in itertools.chain([first], entries))

                is_media = first.data and _get_backend_read_file_type(file_path) != "text"
                if is_media or _text.is_binary(first.data):
                    return _text.read_binary(pieces)
                return _text.read_lines(pieces, first.size, offset, limit)
        except (PathError, TextError) as error:
            return ReadResult(error=f"File '{file_path}': {error}")

    def _store(self, path: str, content: bytes) -> None:
        for failure in self._files.write({path: content}).values():
            check(failure)

    def write(self, file_path: str, content: str) -> WriteResult:
        try:
            self._store(self._paths.inside(file_path), content.encode())
        except (PathError, UnicodeEncodeError) as error:
            return WriteResult(error=f"Failed to write file '{file_path}': {error}")
        return WriteResult(path=file_path)

    def _load(self, path: str) -> bytes:
        content = bytearray()
        for entry in self._files.pieces([path]):
            content += check(entry).data
            if max(entry.size, len(content)) > MAX_EDIT_BYTES:
                raise TextError(f"it is over {MAX_EDIT_BYTES >> 20} MiB; change it with a command")
        return bytes(content)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        try:
            path = self._paths.inside(file_path)
            with self._editing:
                edited, count = _text.replace(self._load(path), old_string, new_string, replace_all)
                self._store(path, edited)
        except (PathError, TextError, UnicodeEncodeError) as error:
            return EditResult(error=f"Error editing file '{file_path}': {error}")
        return EditResult(path=file_path, occurrences=count)

    def delete(self, file_path: str) -> DeleteResult:
        try:
            path = self._paths.inside(file_path)
            if posixpath.normpath(path) in ("/", self._paths.workdir):
                raise PathError("invalid_path", "it is the root or the working folder")
            for failure in self._files.remove(path):
                check(failure)
        except PathError as error:
            return DeleteResult(error=f"Error deleting '{file_path}': {error}")
        return DeleteResult(path=file_path)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        path = path or "."
        try:
            search = _search.Search(self._files, self._paths.inside(path), _search.GLOB_SECONDS)
            files = search.files(compile_grep_include_glob(pattern))
            found = list(itertools.islice(files, _search.MAX_MATCHES + 1))
        except (PathError, InvalidGlobPatternError) as error:
            return GlobResult(error=f"Path '{path}': {error}")

        reason = "budget" if len(found) > _search.MAX_MATCHES else search.cut_by
        matches = [
            _describe(self._join(path, search.below(entry)), entry)
            for entry in sorted(found[: _search.MAX_MATCHES], key=lambda entry: entry.path)
        ]
        return GlobResult(matches=matches, truncated=bool(reason), truncation_reason=reason)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        path = path or "."
        most = _search.MAX_MATCHES if max_count is None else max(max_count, 0)
        try:
            search = _search.Search(self._files, self._paths.inside(path), _search.GREP_SECONDS)
            lines = search.lines(pattern, compile_grep_include_glob(glob) if glob else bool)
            matches = [
                GrepMatch(path=self._join(path, search.below(entry)), line=number, text=text)
                for entry, number, text in itertools.islice(lines, most + 1)
            ]
        except (PathError, InvalidGlobPatternError) as error:
            return GrepResult(error=f"Path '{path}': {error}")

        is_cut = len(matches) > most or search.cut_by == "budget"
        return GrepResult(matches=matches[:most], truncated=is_cut)

    def _valid_for_transfer(self, paths: Iterable[str]) -> dict[str, str]:
        """From each path that may be used to its place in the sandbox."""
        places = {}
        for path in paths:
            if path.startswith("/") or not self._absolute_transfers:
                with contextlib.suppress(PathError):
                    places[path] = self._paths.inside(path)
        return places

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        places = self._valid_for_transfer(path for path, _ in files)
        contents = {places[path]: bytes(content) for path, content in files if path in places}
        errors = {place: entry.error for place, entry in self._files.write(contents).items()}

        return [
            FileUploadResponse(path, errors.get(places[path]) if path in places else "invalid_path")
            for path, _ in files
        ]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        places = self._valid_for_transfer(paths)
        outcomes: dict[str | None, tuple[bytes | None, str | None]] = {None: (None, "invalid_path")}
        for entry, content in self._files.read(list(dict.fromkeys(places.values()))):
            outcomes[entry.path] = (None, entry.error) if entry.error else (content, None)

        return [FileDownloadResponse(path, *outcomes[places.get(path)]) for path in paths]
