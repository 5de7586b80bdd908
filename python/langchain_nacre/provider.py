"""Nacre for Deep Agents Code: `dcode --sandbox nacre [--sandbox-id ID]`."""

import contextlib
from pathlib import Path
from typing import Any

from deepagents_code.integrations import sandbox_provider

from langchain_nacre import _lifecycle, _private
from langchain_nacre._gateway import Gateway, choose_gateway
from langchain_nacre.errors import SandboxNotFoundError
from langchain_nacre.sandbox import NacreSandbox

# dcode tells its model where it works before there is a sandbox to ask.
WORKDIR = "/sandbox"


def _gateway_name(options: dict[str, Any]) -> str:
    return choose_gateway(options.get("gateway"), options.get("private", False))


def _check(options: dict[str, Any]) -> None:
    # dcode would take a sandbox that has the name already for a new one, and delete it.
    if "name" in options:
        raise ValueError("NacreProvider takes no name; attach to a sandbox with --sandbox-id")

    # Its agent runs in a temporary folder.
    if "root_dir" in options and not Path(options["root_dir"]).expanduser().is_absolute():
        raise ValueError(f"root_dir must start with / or ~, not {options['root_dir']!r}")


class NacreProvider(sandbox_provider.SandboxProvider):
    """Other keywords, such as the `params` of dcode's configuration, are NacreSandbox's."""

    def __init__(self) -> None:
        self._open: dict[str, NacreSandbox] = {}

    @property
    def metadata(self) -> sandbox_provider.SandboxProviderMetadata:
        return sandbox_provider.SandboxProviderMetadata(name="nacre", working_dir=WORKDIR)

    def get_or_create(self, *, sandbox_id: str | None = None, **kwargs: Any) -> NacreSandbox:
        """What this creates lasts until `delete`."""
        _check(kwargs)

        # dcode may create a sandbox in one process, and attach to it in another that it starts.
        if not _gateway_name(kwargs):
            _private.share()

        options: dict[str, Any] = {"workdir": WORKDIR, "virtual_mode": False, "keep": True}
        try:
            sandbox = NacreSandbox(sandbox_id=sandbox_id, **options | kwargs)
        except SandboxNotFoundError as error:
            raise sandbox_provider.SandboxNotFoundError(str(error)) from error

        self._open[sandbox.id] = sandbox
        return sandbox

    def delete(self, *, sandbox_id: str, **kwargs: Any) -> None:
        """A sandbox that is gone already is no error."""
        if sandbox := self._open.pop(sandbox_id, None):
            sandbox.delete_sandbox()
            return

        gateway = Gateway(_gateway_name(kwargs), kwargs.get("workspace", "default"))
        with contextlib.closing(gateway), contextlib.suppress(SandboxNotFoundError):
            _lifecycle.delete(gateway, _lifecycle.find(gateway, sandbox_id))
