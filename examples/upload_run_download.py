"""Upload a script to a sandbox, run it, and download what it wrote.

This uses only NVIDIA's published SDK and LangChain adapter, which find the active gateway by
themselves. The same `backend` can be given to a Deep Agent: create_deep_agent(backend=backend).
"""

import sys
import time

import openshell
from langchain_nvidia_openshell import OpenShellSandbox

SCRIPT = b"""
import getpass, pathlib

primes = [n for n in range(2, 50) if all(n % d for d in range(2, n))]
pathlib.Path("primes.txt").write_text(" ".join(map(str, primes)))
print(f"{getpass.getuser()} wrote {len(primes)} primes in {pathlib.Path.cwd()}")
"""


def main() -> None:
    started = time.monotonic()

    with openshell.Sandbox(workspace="default") as sandbox:
        print(f"Created {sandbox.sandbox.name} in {(time.monotonic() - started) * 1000:.0f} ms")
        backend = OpenShellSandbox(sandbox=sandbox)

        [upload] = backend.upload_files([("/sandbox/primes.py", SCRIPT)])
        if upload.error:
            sys.exit(f"The upload failed: {upload.error}")
        print(f"Uploaded {upload.path}")

        run = backend.execute("python primes.py")
        if run.exit_code != 0:
            sys.exit(f"The script failed: {run.output}")
        print(f"Ran it: {run.output.strip()}")

        [download] = backend.download_files(["/sandbox/primes.txt"])
        if download.content is None:
            sys.exit(f"The download failed: {download.error}")
        print(f"Downloaded {download.path}: {download.content.decode()}")


if __name__ == "__main__":
    main()
