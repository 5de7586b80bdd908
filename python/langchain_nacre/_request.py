"""The create request that NacreSandbox's options stand for."""

import os
from collections.abc import Mapping
from pathlib import Path

from openshell._proto import openshell_pb2 as pb

from langchain_nacre.errors import NacreError

# As in proto/annotations.h.
REQUIRE_APPROVAL = "nacre/require-approval"
AUTO_APPROVE = "nacre/auto-approve"
MOUNTS = "nacre/mounts"


def prepare_folder(root_dir: str | os.PathLike[str]) -> str:
    """Its real path. It is made if it is missing."""
    folder = Path(root_dir).expanduser().resolve()
    if "\n" in str(folder):
        raise ValueError(f"root_dir may not hold a line break: {root_dir!r}")
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"root_dir must be a folder: {folder}")

    folder.mkdir(parents=True, exist_ok=True)
    return str(folder)


def build(
    name: str | None, image: str | None, spec: pb.SandboxSpec | None, annotations: Mapping[str, str]
) -> pb.CreateSandboxRequest:
    request = pb.CreateSandboxRequest(
        name=name, spec=spec or pb.SandboxSpec(), annotations=annotations
    )
    if image:
        request.spec.template.image = image
    return request


def share(request: pb.CreateSandboxRequest, folder: str, place: str) -> None:
    """Adds to the folders that the request shares already."""
    others = request.annotations.get(MOUNTS, "")
    request.annotations[MOUNTS] = f"{others}\n{folder}:{place}:rw".lstrip("\n")


def check_fits(request: pb.CreateSandboxRequest, sandbox: pb.Sandbox) -> None:
    """Attaching changes nothing, so a sandbox that lacks what was asked for will not do."""
    annotations, image = sandbox.metadata.annotations, request.spec.template.image
    differing = [key for key, value in request.annotations.items() if annotations.get(key) != value]

    if image and image != sandbox.spec.template.image:
        differing.append("image")
    if differing:
        raise NacreError(
            f'sandbox "{sandbox.metadata.name}" exists, and was not created with this '
            f"{' and '.join(sorted(differing))}"
        )
