"""A tree of small files through the CLI, against `tar | tar` on the host."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from bench.measuring import CLI, Bench, Figure, run, timed

FILES = 10_000
FILES_IN_A_FOLDER = 100
FILE_SIZE = 1024


def seconds(*command: str | Path) -> float:
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))()


def measure(bench: Bench) -> list[Figure]:
    count = max(int(FILES * min(bench.scale, 1)), FILES_IN_A_FOLDER)

    with bench.sandbox() as sandbox, tempfile.TemporaryDirectory() as folder:
        name, tree, copy = sandbox.sandbox.name, Path(folder, "tree"), Path(folder, "copy")
        for number in range(count):
            parent = tree / str(number // FILES_IN_A_FOLDER)
            parent.mkdir(parents=True, exist_ok=True)
            (parent / f"file-{number}.txt").write_bytes(os.urandom(FILE_SIZE))

        def upload() -> float:
            run(sandbox, ["rm", "-rf", "tree"])
            return seconds(CLI, "sandbox", "upload", name, tree)

        def into_new_folder(*command: str | Path) -> float:
            shutil.rmtree(copy, ignore_errors=True)
            copy.mkdir()
            return seconds(*command, copy)

        up, down, tar = bench.medians(
            6,
            upload,
            lambda: into_new_folder(CLI, "sandbox", "download", name, "tree"),
            lambda: into_new_folder("sh", "-c", 'tar -cC "$0" . | tar -xC "$1"', tree),
        )

    return [
        Figure(f"{way} of {count:,} small files", "ms", ours * 1e3, "`tar` to `tar`", tar * 1e3, 2)
        for way, ours in (("Upload", up), ("Download", down))
    ]
