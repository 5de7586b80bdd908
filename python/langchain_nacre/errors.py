"""What is raised when the gateway or a sandbox fails. A path or a command fails in its result."""

import grpc


class NacreError(Exception):
    """`code` is the status of the call that failed, if one did."""

    def __init__(self, message: str, code: grpc.StatusCode | None = None) -> None:
        super().__init__(message)
        self.code = code


class SandboxNotFoundError(NacreError):
    """No sandbox has that id or name."""
