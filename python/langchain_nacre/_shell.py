"""Running a command line in a sandbox, and making one text of its output."""

import asyncio
import codecs
import concurrent.futures
import copy
import os
import posixpath
import re
import time
from collections.abc import Mapping
from typing import Any

import grpc
from deepagents.backends.protocol import ExecuteResponse
from openshell._proto import openshell_pb2 as pb

from langchain_nacre._files import Files
from langchain_nacre._gateway import Gateway
from langchain_nacre._messages import FOLDER
from langchain_nacre.errors import NacreError

TIMED_OUT = 124
NOT_RUN = 126
CUT = 141

# The gateway's last words on a command that passed a limit of its own.
CUT_NOTICE = b"its output passed the limit"
NOT_UTF_8 = re.compile("[\ud800-\udfff]")

MAX_ARGUMENT_BYTES = 127 << 10
MAX_TIMEOUT_SECONDS = 365 * 24 * 3600

# These name the host's folders, user or way to the network. The sandbox has its own.
HOST_VARIABLES = re.compile(
    r"PATH|HOME|PWD|OLDPWD|USER|LOGNAME|SHELL|TMPDIR|XDG_\w+|OPENSHELL_\w+|(?i:\w+_proxy)"
    r"|SSL_CERT_\w+|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO|PIP_CERT|DENO_CERT"
)


def _inherited() -> dict[str, str]:
    """This process's variables, but for those that mean nothing inside or are not UTF-8."""
    return {
        name: value
        for name, value in os.environ.items()
        if not HOST_VARIABLES.fullmatch(name) and not NOT_UTF_8.search(name + value)
    }


def make_environment(given: Mapping[str, str], inherit: bool) -> dict[str, str]:
    """Refuses now what would make every command fail."""
    for name, value in given.items():
        if not isinstance(name, str) or not isinstance(value, str):
            raise TypeError(f"env: the name and the value of {name!r} must be strings")
        if not name or "=" in name or name.startswith("OPENSHELL_"):
            raise ValueError(f'env: {name!r} is empty, holds "=" or starts with OPENSHELL_')
        if "\0" in name + value or NOT_UTF_8.search(name + value):
            raise ValueError(f"env: {name!r} holds a NUL, or what is not UTF-8")

    return (_inherited() if inherit else {}) | dict(given)


class Output:
    """Both streams in the order of arrival, up to a limit. The rest is dropped."""

    def __init__(self, limit: int) -> None:
        self.is_cut = False
        self.last = b""
        self._room = limit
        self._parts: list[str] = []
        self._decoders = {
            stream: codecs.getincrementaldecoder("utf-8")("replace")
            for stream in ("stdout", "stderr")
        }

    def add(self, stream: str, data: bytes) -> None:
        self.last = data
        kept = data[: self._room]
        self.is_cut |= len(kept) < len(data)
        self._room -= len(kept)
        if kept:
            self._parts.append(self._decoders[stream].decode(kept))

    def text(self) -> str:
        # A character that the limit has split is dropped.
        decoders = () if self.is_cut else self._decoders.values()
        return "".join([*self._parts, *(decoder.decode(b"", True) for decoder in decoders)])


class Shell:
    """Making one asks the sandbox for its shell and its working folder, but runs nothing."""

    def __init__(
        self,
        gateway: Gateway,
        sandbox: pb.Sandbox,
        workdir: str | None,
        environment: Mapping[str, str],
        max_output_bytes: int,
    ) -> None:
        name = sandbox.metadata.name
        asked = ["/bin/bash", "/proc/self/cwd", workdir or "."]
        bash, own_folder, folder = Files(gateway, name).stat(asked)
        if workdir and (folder.error or folder.kind != FOLDER):
            raise NacreError(f'workdir {workdir} is not a folder in sandbox "{name}"')

        self.own_folder = own_folder.link_target or "/sandbox"
        self.workdir = posixpath.normpath(workdir or self.own_folder)
        self._gateway = gateway
        self._max_output_bytes = max_output_bytes

        # The plainer the request, the more of the gateway's patterns for approval can free it.
        self._request = pb.ExecSandboxRequest(workspace_scope=gateway.scope, sandbox=name)
        if self.workdir != self.own_folder:
            self._request.workdir = self.workdir
        for variable, value in environment.items():
            if sandbox.spec.environment.get(variable) != value:
                self._request.environment[variable] = value

        prefix = "/bin/" if "PATH" in self._request.environment else ""
        self._request.command.extend([prefix + ("sh" if bash.error else "bash"), "-c"])

    def _start(self, command: str, timeout: float) -> Any:
        if not 0 <= timeout <= MAX_TIMEOUT_SECONDS:
            raise ValueError(f"timeout must be from 0 to {MAX_TIMEOUT_SECONDS}, not {timeout}")

        request = copy.deepcopy(self._request)
        request.execution_timeout.FromNanoseconds(round(timeout * 1e9))

        # A model's JSON can hold half of a surrogate pair.
        command = NOT_UTF_8.sub("\ufffd", command)
        script = command.encode()
        if len(script) > MAX_ARGUMENT_BYTES:
            command, request.stdin = 'eval "$(cat)"', script
        request.command.append(command)

        with self._gateway.calling():
            return self._gateway.stub.ExecSandbox(request)

    def _finish(self, events: Any, timeout: float) -> ExecuteResponse:
        output, exit_code, started = Output(self._max_output_bytes), None, time.monotonic()
        try:
            with self._gateway.calling():
                for event in events:
                    kind = event.WhichOneof("payload")
                    if kind == "exit":
                        exit_code = event.exit.exit_code
                    elif kind:
                        output.add(kind, getattr(event, kind).data)
        except NacreError as error:
            # The command itself is at fault, which the model can mend.
            if error.code != grpc.StatusCode.INVALID_ARGUMENT:
                raise
            return ExecuteResponse(f"The command was refused: {error}", NOT_RUN)
        finally:
            events.cancel()

        if exit_code is None:
            raise NacreError("the gateway did not say how the command ended")

        text = output.text()
        if exit_code == TIMED_OUT and 0 < timeout <= time.monotonic() - started + 0.1:
            text += f"\n[The command timed out after {timeout:g} seconds.]"
        was_ended = exit_code == CUT and CUT_NOTICE in output.last
        return ExecuteResponse(text, exit_code, output.is_cut or was_ended)

    def run(self, command: str, timeout: float) -> ExecuteResponse:
        return self._finish(self._start(command, timeout), timeout)

    async def arun(self, command: str, timeout: float) -> ExecuteResponse:
        """Cancelling it ends the command."""
        if self._gateway.is_lost:
            await asyncio.to_thread(self._gateway.reconnect)
        events = self._start(command, timeout)

        # Not asyncio's pool: a few long commands would fill it, and stall every file operation.
        thread = concurrent.futures.ThreadPoolExecutor(1)
        try:
            return await asyncio.wrap_future(thread.submit(self._finish, events, timeout))
        finally:
            events.cancel()
            thread.shutdown(wait=False)
