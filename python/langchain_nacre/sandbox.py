"""A Nacre sandbox as a Deep Agents backend."""

import asyncio
import atexit
import contextlib
import os
import posixpath
import sys
from collections.abc import Mapping
from typing import Any, Self

from deepagents.backends.protocol import ExecuteResponse, SandboxBackendProtocol
from openshell._proto.openshell_pb2 import CreateSandboxRequest, SandboxSpec

from langchain_nacre import _lifecycle, _private, _request
from langchain_nacre._file_backend import FileBackend
from langchain_nacre._files import Files
from langchain_nacre._gateway import Gateway, choose_gateway
from langchain_nacre._paths import Paths
from langchain_nacre._shell import MAX_TIMEOUT_SECONDS, Shell, make_environment
from langchain_nacre.errors import NacreError

DEFAULT_TIMEOUT_SECONDS = 120
DEFAULT_MAX_OUTPUT_BYTES = 64 << 20


class NacreSandbox(FileBackend, SandboxBackendProtocol):
    """Creates a sandbox or attaches to one, and is ready when made. Any thread may use it.

    `close`, the end of a `with` and the end of the process delete a sandbox that it created, and
    leave running one that it attached to.

    Args:
        root_dir: A folder of this host to work in. It is at `workdir`, or at the same path.
        virtual_mode: File operations take `/` to be the working folder. On with `root_dir`.
        timeout: The seconds that a command may run, unless `execute` is given others.
        max_output_bytes: A command's further output is dropped, and its result is `truncated`.
        env: Variables for commands.
        inherit_env: Commands also get this process's variables, but for PATH and its like.
        sandbox_id: The id or name of a sandbox to attach to. It is started if need be.
        name: Attach to the sandbox of this name if there is one, or else create it.
        keep: Leave even a sandbox that was created.
        workdir: The working folder, in place of the sandbox's own.
        gateway: A registered gateway, in place of the active one. With neither, a private one runs
            until this process ends.
        private: Use the private gateway even if one is active.
        workspace: The gateway's workspace.
        image: The image, in place of the gateway's default.
        spec: The rest of a new sandbox, such as its policy, providers and resources.
        annotations: Nacre's own settings for a new sandbox, such as {"nacre/lease": "15m"}.
    """

    def __init__(
        self,
        root_dir: str | os.PathLike[str] | None = None,
        *,
        virtual_mode: bool | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        max_output_bytes: int | None = DEFAULT_MAX_OUTPUT_BYTES,
        env: Mapping[str, str] | None = None,
        inherit_env: bool = False,
        sandbox_id: str | None = None,
        name: str | None = None,
        keep: bool = False,
        workdir: str | None = None,
        gateway: str | None = None,
        private: bool = False,
        workspace: str = "default",
        image: str | None = None,
        spec: SandboxSpec | None = None,
        annotations: Mapping[str, str] | None = None,
    ) -> None:
        if not 0 < timeout <= MAX_TIMEOUT_SECONDS:
            raise ValueError(f"timeout must be positive and at most a year, not {timeout}")
        if max_output_bytes is not None and max_output_bytes <= 0:
            raise ValueError(f"max_output_bytes must be positive or None, not {max_output_bytes}")
        if sandbox_id is not None and (not sandbox_id or name or spec):
            raise ValueError("sandbox_id must name a sandbox, and goes with neither name nor spec")
        if workdir and (not posixpath.isabs(workdir) or "\n" in workdir):
            raise ValueError(f"workdir must be an absolute path on one line, not {workdir!r}")

        environment = make_environment(env or {}, inherit_env)
        gateway, annotations = choose_gateway(gateway, private), dict(annotations or {})
        if not gateway and annotations.get(_request.REQUIRE_APPROVAL) == "true":
            raise NacreError("approval needs a configured gateway, on which an admin can decide")

        folder = None if root_dir is None else _request.prepare_folder(root_dir)
        request = _request.build(name, image, spec, annotations)
        if folder:
            _request.share(request, folder, workdir or folder)
        if not gateway:
            _private.check_mounts(request.annotations.get(_request.MOUNTS, ""))

        # Variables travel with each command, and so are not stored. But no pattern frees such a
        # command.
        if has_patterns := _request.AUTO_APPROVE in annotations:
            request.spec.environment.update(environment)

        with contextlib.ExitStack() as undo:
            self._gateway = Gateway(gateway, workspace)
            undo.callback(self._gateway.close)
            if folder and not self._gateway.is_here:
                raise NacreError(
                    f"root_dir needs a gateway on this host, not {self._gateway.address}; "
                    "private=True starts one"
                )

            is_new = self._acquire(sandbox_id, request, undo)
            most = max_output_bytes or sys.maxsize
            self._shell = Shell(self._gateway, self._sandbox, workdir or folder, environment, most)
            if has_patterns and self.workdir != self._shell.own_folder:
                raise NacreError(
                    f"{_request.AUTO_APPROVE} frees only commands in the sandbox's own folder; "
                    f'pass workdir="{self._shell.own_folder}"'
                )
            undo.pop_all()

        files = Files(self._gateway, self.name)
        is_virtual = bool(folder) if virtual_mode is None else virtual_mode
        paths = Paths(self._shell.workdir, is_virtual)
        super().__init__(files, paths, absolute_transfers=not (folder or is_virtual))

        self._timeout = timeout
        self._deleting_process = os.getpid() if is_new and not keep else None
        if self._deleting_process:
            atexit.register(self.close)

    def _acquire(
        self, sandbox_id: str | None, request: CreateSandboxRequest, undo: contextlib.ExitStack
    ) -> bool:
        """Makes `_sandbox` ready, and says whether it is new."""
        if sandbox_id:
            self._sandbox, is_new = _lifecycle.find(self._gateway, sandbox_id), False
        else:
            self._sandbox, is_new = _lifecycle.find_or_create(self._gateway, request)

        if is_new:
            undo.callback(self._try_to_delete)
            _lifecycle.wait_until_ready(self._gateway, self._sandbox)
        else:
            _request.check_fits(request, self._sandbox)
            _lifecycle.start(self._gateway, self._sandbox)
        return is_new

    @property
    def id(self) -> str:
        return self._sandbox.metadata.id

    @property
    def name(self) -> str:
        """What the CLI calls it."""
        return self._sandbox.metadata.name

    @property
    def workdir(self) -> str:
        return self._shell.workdir

    def execute(self, command: str, *, timeout: float | None = None) -> ExecuteResponse:
        """Runs a command line with bash, or else sh. A `timeout` of 0 is none."""
        return self._shell.run(command, self._timeout if timeout is None else timeout)

    async def aexecute(self, command: str, *, timeout: float | None = None) -> ExecuteResponse:
        """Cancelling it ends the command."""
        return await self._shell.arun(command, self._timeout if timeout is None else timeout)

    def _try_to_delete(self) -> None:
        with contextlib.suppress(NacreError):
            _lifecycle.delete(self._gateway, self._sandbox)

    def delete_sandbox(self) -> None:
        """Deletes the sandbox, whoever created it, and closes."""
        self._deleting_process = os.getpid()
        self.close()

    def close(self) -> None:
        """If the sandbox cannot be deleted this raises, and may be called again."""
        # A forked child that ends must leave its parent's sandbox.
        if self._deleting_process == os.getpid():
            _lifecycle.delete(self._gateway, self._sandbox)

        self._deleting_process = None
        self._gateway.close()
        atexit.unregister(self.close)

    @classmethod
    async def acreate(cls, **options: Any) -> Self:
        """The constructor, without holding up the event loop."""
        return await asyncio.to_thread(cls, **options)

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
