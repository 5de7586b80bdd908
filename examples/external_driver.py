"""An external driver that puts each sandbox in bubblewrap, on the host's /usr.

    python examples/external_driver.py driver.sock /var/tmp/bubblewrap-sandboxes &
    openshell-gateway --drivers external --compute-driver-socket driver.sock

It needs grpcio and protobuf, and the programs protoc and bwrap. All that it knows is in its
folder, so its sandboxes outlive it. docs/external.md has the rules that it follows.
"""

import contextlib
import json
import os
import queue
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

PROTO = Path(__file__).resolve().parents[1] / "proto"
SERVICE = "openshell.compute.v1.ComputeDriver"

# Whom a sandbox runs as on the host. It is never root.
USER, GROUP = (65534, 65534) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
LEAVE_ROOT = ["setpriv", f"--reuid={USER}", f"--regid={GROUP}", "--clear-groups"]
AS_USER = LEAVE_ROOT if os.geteuid() == 0 else []

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl/certs"]
MADE_UP = {
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "/etc/resolv.conf": "nameserver 127.0.0.1\n",
    # The supervisor answers name lookups on port 53.
    "/proc/sys/net/ipv4/ip_unprivileged_port_start": "0\n",
}

Reply = dict[str, Any]


def start_time(pid: int) -> str:
    """Tells a process from a later one with the same id."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]


def pipe_with(text: str) -> int:
    reader, writer = os.pipe()
    with open(writer, "w") as file:
        file.write(text)
    return reader


class Sandbox:
    """A folder with the request, the files, the link's socket, and the id of its PID 1."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.request = json.loads((folder / "request.json").read_text())

    def open_process(self) -> int | None:
        """A pidfd for the supervisor, if it runs."""
        with contextlib.suppress(OSError, ValueError):
            pid, started = (self.folder / "process").read_text().split()
            if start_time(int(pid)) == started:
                process = os.pidfd_open(int(pid))
                if not select.select([process], [], [], 0)[0]:
                    return process
                os.close(process)
        return None

    def is_running(self) -> bool:
        if (process := self.open_process()) is not None:
            os.close(process)
        return process is not None

    def wait(self, *, kill: bool = False) -> None:
        """The end of PID 1 is the end of every process in the sandbox."""
        if (process := self.open_process()) is not None:
            if kill:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(process, signal.SIGKILL)
            select.select([process], [], [])
            os.close(process)

    def listen(self) -> int:
        """The socket is outside the sandbox's root, where no command can find it."""
        (self.folder / "link.sock").unlink(missing_ok=True)
        folder = os.open(self.folder, os.O_PATH)
        with socket.socket(socket.AF_UNIX) as link:
            link.bind(f"/proc/self/fd/{folder}/link.sock")  # The real path may be too long.
            os.close(folder)
            link.listen()
            return link.detach()

    def command(self, link: int, supervisor: int, report: int, texts: dict[str, int]) -> list[str]:
        shared_memory = self.request["spec"]["template"]["resources"]["sharedMemoryBytes"]
        return [
            *AS_USER,
            *("bwrap", "--unshare-all", "--unshare-user", "--as-pid-1", "--clearenv"),
            *("--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--info-fd", str(report)),
            *("--proc", "/proc", "--dev", "/dev", "--size", shared_memory, "--tmpfs", "/dev/shm"),
            *(word for path in SYSTEM for word in ("--ro-bind-try", path, path)),
            *(word for path, text in texts.items() for word in ("--file", str(text), path)),
            *("--bind", str(self.folder / "files/sandbox"), "/sandbox"),
            *("--bind", str(self.folder / "files/tmp"), "/tmp"),
            *("--perms", "0555", "--ro-bind-data", str(supervisor), "/nacre-supervisor"),
            *("/nacre-supervisor", "--link-fd", str(link)),
        ]

    def start(self) -> None:
        link, supervisor = self.listen(), os.open(self.request["spec"]["supervisor"], os.O_RDONLY)
        texts = {path: pipe_with(text) for path, text in MADE_UP.items()}
        reader, report = os.pipe()
        passed = [link, supervisor, report, *texts.values()]

        with (self.folder / "log").open("w") as log:
            bwrap = subprocess.Popen(
                self.command(link, supervisor, report, texts),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=passed,
                start_new_session=True,
            )
        threading.Thread(target=bwrap.wait, daemon=True).start()
        for descriptor in passed:
            os.close(descriptor)

        # If bubblewrap has failed already, its log says why.
        with open(reader) as info, contextlib.suppress(OSError, ValueError):
            pid = json.load(info)["child-pid"]
            (self.folder / "process").write_text(f"{pid} {start_time(pid)}")

    def describe(self) -> Reply:
        ready = {"type": "Ready", "status": "True"}
        if not self.is_running():
            words = (self.folder / "log").read_text(errors="replace")[-500:].strip()
            ready |= {"status": "False", "reason": "Exited", "message": words or "PID 1 has ended"}

        status = {"sandbox_fd": str(self.folder / "link.sock"), "conditions": [ready]}
        return {"id": self.folder.name, "namespace": self.request["namespace"], "status": status}


class Driver:
    """A method for each RPC. The gateway never makes two changes to one sandbox at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.watchers: set[queue.SimpleQueue[Reply | None]] = set()
        for sandbox in self.sandboxes():
            self.report_end(sandbox)

    def sandboxes(self) -> list[Sandbox]:
        found = []
        for folder in self.folder.iterdir():
            with contextlib.suppress(OSError):
                found.append(Sandbox(folder))
        return found

    def find(self, sandbox_id: str, context: grpc.ServicerContext) -> Sandbox:
        try:
            return Sandbox(self.folder / str(uuid.UUID(sandbox_id)))
        except FileNotFoundError:
            context.abort(grpc.StatusCode.NOT_FOUND, "its folder is gone")

    def report_end(self, sandbox: Sandbox) -> None:
        def run() -> None:
            sandbox.wait()
            for watcher in list(self.watchers):
                watcher.put({"sandbox": {"sandbox": {"id": sandbox.folder.name}}})

        threading.Thread(target=run, daemon=True).start()

    def GetCapabilities(self, request: Any, context: grpc.ServicerContext) -> Reply:
        return {"driver_name": "bubblewrap", "driver_version": "1", "enforces": {}}

    def ValidateSandboxCreate(self, request: Any, context: grpc.ServicerContext) -> Reply:
        if request.sandbox.spec.template.image:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "bubblewrap runs no images")
        return {}

    def CreateSandbox(self, request: Any, context: grpc.ServicerContext) -> Reply:
        folder = self.folder / str(uuid.UUID(request.sandbox.id))
        folder.mkdir(exist_ok=True)
        folder.chmod(0o711)
        for name in ("files", "files/sandbox", "files/tmp"):
            (folder / name).mkdir(exist_ok=True)
            os.chown(folder / name, USER, GROUP, follow_symlinks=False)
        (folder / "log").touch()

        (folder / "draft").write_text(json_format.MessageToJson(request.sandbox))
        (folder / "draft").replace(folder / "request.json")
        return {}

    def StartSandbox(self, request: Any, context: grpc.ServicerContext) -> Reply:
        sandbox = self.find(request.sandbox_id, context)
        if not sandbox.is_running():
            sandbox.start()
            self.report_end(sandbox)
        return {}

    def StopSandbox(self, request: Any, context: grpc.ServicerContext) -> Reply:
        self.find(request.sandbox_id, context).wait(kill=True)
        return {}

    def DeleteSandbox(self, request: Any, context: grpc.ServicerContext) -> Reply:
        sandbox = self.find(request.sandbox_id, context)
        sandbox.wait(kill=True)

        # A command may have made folders that are closed, or deeper than Python can go.
        subprocess.run([*AS_USER, "chmod", "-fR", "u+rwX", sandbox.folder / "files"])
        subprocess.run(["rm", "-rf", sandbox.folder / "files"], check=True)
        shutil.rmtree(sandbox.folder)
        return {"deleted": True}

    def GetSandbox(self, request: Any, context: grpc.ServicerContext) -> Reply:
        return {"sandbox": self.find(request.sandbox_id, context).describe()}

    def ListSandboxes(self, request: Any, context: grpc.ServicerContext) -> Reply:
        requests = [sandbox.request for sandbox in self.sandboxes()]
        return {"sandboxes": [{"id": one["id"], "namespace": one["namespace"]} for one in requests]}

    def WatchSandboxes(self, request: Any, context: grpc.ServicerContext) -> Iterator[Reply]:
        events: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self.watchers.add(events)
        try:
            if context.add_callback(lambda: events.put(None)):
                context.send_initial_metadata(())
                yield from iter(events.get, None)
        finally:
            self.watchers.remove(events)


def load_service() -> Any:
    """Compiles the .proto, in place of generated code."""
    command = ["protoc", f"-I{PROTO}", "-I/usr/include", "--include_imports", "-o/dev/stdout"]
    compiled = subprocess.check_output([*command, "openshell/compute_driver.proto"])

    pool: Any = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool.FindServiceByName(SERVICE)


def make_handler(driver: Driver, method: Any) -> Any:
    request = message_factory.GetMessageClass(method.input_type)
    reply = message_factory.GetMessageClass(method.output_type)
    kind: Any = grpc.unary_unary_rpc_method_handler
    if method.server_streaming:
        kind = grpc.unary_stream_rpc_method_handler

    def serialize(fields: Reply) -> bytes:
        return reply(**fields).SerializeToString()

    return kind(getattr(driver, method.name), request.FromString, serialize)


def serve(driver: Driver, path: str) -> grpc.Server:
    handlers = {method.name: make_handler(driver, method) for method in load_service().methods}
    server = grpc.server(ThreadPoolExecutor(80))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
    server.add_insecure_port(f"unix:{path}")
    server.start()
    return server


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("Usage: external_driver.py SOCKET FOLDER")

    # Whoever can connect to a socket of ours commands its sandboxes.
    os.umask(0o077)
    folder = Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
        sys.exit(f"{folder} is a link, or another user's")
    folder.chmod(0o711)

    server = serve(Driver(folder.resolve()), sys.argv[1])
    print(f"serving on {sys.argv[1]}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
