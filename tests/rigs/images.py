#!/usr/bin/python3
"""The images that the tests use, made with no registry and no engine.

images.py archive NAME     prints the path of an archive as `docker save` writes it
images.py publish FOLDER   fills FOLDER as docker-registry stores the small ones
"""

import gzip
import hashlib
import io
import json
import os
import platform
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("NACRE_CACHE") or USER_CACHE / "nacre")

MACHINE = platform.machine()
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[MACHINE]
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BUSYBOX = Path("/bin/busybox")


def tar(files, mode=0o755):
    """A file is bytes, a link is its target as text, and a folder is None."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as output:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = mode
            if content is None:
                entry.type = tarfile.DIRTYPE
            elif isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
            else:
                entry.size = len(content)
            output.addfile(entry, io.BytesIO(content) if entry.size else None)
    return archive.getvalue()


def busybox(*programs):
    programs = programs or subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    links = {f"bin/{program}": "busybox" for program in programs}
    return {"bin": None} | links | {"bin/busybox": BUSYBOX.read_bytes()}


def debian():
    root = subprocess.check_output([HERE / "debian-root"], text=True).strip()
    return [Path(root).read_bytes()], {"Env": [PATH], "Cmd": ["bash"]}


def musl():
    """Like Alpine: BusyBox, no bash, and a program that needs musl's loader."""
    with tempfile.NamedTemporaryFile() as program:
        source = b'int puts(const char *); int main(void) { return puts("musl") < 0; }'
        subprocess.run(["musl-gcc", "-xc", "-", "-o", program.name], input=source, check=True)
        hello = Path(program.name).read_bytes()

    loader = f"lib/ld-musl-{MACHINE}.so.1"
    files = {"bin/hello": hello, "lib": None, loader: Path("/", loader).read_bytes()}
    files |= {"etc": None, "etc/passwd": b"root:x:0:0:root:/root:/bin/sh\n"}
    return [tar(busybox() | files)], {"Env": [PATH]}


def bare():
    """No shell, no /etc, no /tmp and no configuration."""
    return [tar(busybox("cat", "id", "pwd", "touch"))], {}


def opinionated():
    """Sets all that an image can, much of it such that it would break a supervisor."""
    files = {"etc": None, "etc/passwd": b"app:x:1234:1235::/app:/bin/sh\n"}
    files |= {"etc/group": b"app:x:1235:\n", "app": None, "data": None}
    return [tar(busybox() | files)], {
        "User": "app",
        "WorkingDir": "/app",
        "Env": ["PATH=/app/bin:/bin", "GREETING=two words", "MALLOC_PERTURB_=7"],
        "Entrypoint": ["/bin/false"],
        "Cmd": ["--unknown"],
        "Healthcheck": {"Test": ["CMD", "/bin/touch", "/app/checked"], "Interval": 1000000},
        "StopSignal": "SIGWINCH",
        "Volumes": {"/data": {}},
    }


GOVERNING = b"""version: 1
filesystem_policy:
  read_only: [/bin, /data, /no/such/path]
  read_write: [/etc/openshell]
network_policies:
  image: {endpoints: [{host: image.test, port: 443}], binaries: [{path: /bin/wget}]}
"""


def governed(policy):
    """Has a policy, and files that nothing but a policy keeps anyone from writing."""
    files = {"etc": None, "etc/openshell": None, "etc/openshell/policy.yaml": policy}
    return [tar(busybox()), tar(files | {"data": None, "data/file": b"kept"}, 0o777)], {}


def pause():
    """What holds a pod's namespaces."""
    return [tar({"pause": Path("/usr/bin/catatonit").read_bytes()})], {"Cmd": ["/pause", "-P"]}


def furnished():
    """Comes with files in /sandbox."""
    files = {"sandbox": None, "sandbox/a": None, "sandbox/a/file": b"given", "sandbox/link": "a"}
    return [tar(busybox() | files)], {"Env": [PATH]}


def padded(seed, size):
    return [tar(busybox() | {"padding": random.Random(seed).randbytes(size)})], {}


IMAGES = {
    "debian": debian,
    "musl": musl,
    "bare": bare,
    "opinionated": opinionated,
    "governed": lambda: governed(GOVERNING),
    "misgoverned": lambda: governed(GOVERNING.replace(b"port:", b"prot:")),
    "pause": pause,
    "furnished": furnished,
    "foreign": bare,
    "corrupt": lambda: padded(1, 1000),
    "large": lambda: padded(2, 24 << 20),
}


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def describe(layers, settings, architecture=ARCHITECTURE):
    config = {
        "os": "linux",
        "architecture": architecture,
        "created": "2026-01-01T00:00:00Z",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
        "history": [{"created": "2026-01-01T00:00:00Z"} for _ in layers],
    }
    return json.dumps(config).encode()


def make(name):
    layers, settings = IMAGES[name]()
    return layers, describe(layers, settings, "s390x" if name == "foreign" else ARCHITECTURE)


def cached(name, fill):
    """What `fill` made of a path, now or in an earlier run of this very recipe."""
    recipe = digest(Path(__file__).read_bytes() + (HERE / "debian-root").read_bytes())
    folder = CACHE / f"images-{recipe[-12:]}"
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            fill(Path(scratch, name))
            if not (folder / name).exists():
                Path(scratch, name).rename(folder / name)
    return folder / name


def pack(name, layers, config):
    files = {f"{digest(layer)[7:]}.tar": layer for layer in layers}
    tags = [f"localhost/{name}:latest"]
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": list(files)}]
    return tar(files | {"config.json": config, "manifest.json": json.dumps(manifest).encode()})


def archive(name):
    return cached(f"{name}.tar", lambda path: path.write_bytes(pack(name, *make(name))))


def busybox_archive(name, files, *volumes, workdir="/app"):
    layers = [tar(busybox() | files, 0o777)]
    settings = {"WorkingDir": workdir, "Volumes": {path: {} for path in volumes}}
    return pack(name, layers, describe(layers, settings))


def load_busybox(gateway, name, *contents, **settings):
    gateway.cli("image", "load", input=busybox_archive(name, *contents, **settings), text=False)
    return f"localhost/{name}"


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def publish_image(store, name):
    repository = store / "repositories" / name

    def add(kind, data, links="_layers", stored=None):
        algorithm, digits = digest(data).split(":")
        write(store / "blobs" / algorithm / digits[:2] / digits / "data", stored or data)
        write(repository / links / algorithm / digits / "link", digest(data).encode())
        kind = f"application/vnd.docker.{kind}"
        return {"mediaType": kind, "size": len(data), "digest": digest(data)}

    def add_layer(layer):
        packed = gzip.compress(layer, 1, mtime=0)

        # Another time in gzip's header: it still unpacks, but no longer matches its digest.
        stored = gzip.compress(layer, 1, mtime=1) if name == "corrupt" else None
        return add("image.rootfs.diff.tar.gzip", packed, stored=stored)

    layers, config = make(name)
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
        "config": add("container.image.v1+json", config),
        "layers": [add_layer(layer) for layer in layers],
    }
    added = add("", json.dumps(manifest).encode(), links="_manifests/revisions")
    write(repository / "_manifests/tags/latest/current/link", added["digest"].encode())


def publish(folder):
    def fill(path):
        for name in IMAGES.keys() - {"debian"}:
            publish_image(path / "docker/registry/v2", name)

    shutil.copytree(cached("registry", fill), folder, dirs_exist_ok=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["archive", name] if name in IMAGES:
            print(archive(name))
        case ["publish", folder]:
            publish(folder)
        case _:
            sys.exit(f"{__doc__}\nThe images are: {', '.join(IMAGES)}")
