"""Exec and create on Kubernetes, against `kubectl exec` and a bare pod."""

import json
import os
import subprocess
import sys
import time

from bench.figures.create import create_and_run
from bench.figures.docker import in_a_row
from bench.measuring import Bench, Figure, run, timed
from bench.throwaway import throwaway_gateway

BARE_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "bare"},
    "spec": {
        "containers": [
            {
                "name": "bare",
                "image": "localhost/debian",
                "imagePullPolicy": "Never",
                "command": ["sleep", "infinity"],
            }
        ],
        "terminationGracePeriodSeconds": 1,
    },
}


def kubectl(*arguments: str) -> str:
    return subprocess.check_output(["kubectl", *arguments], text=True)


def bare_pod() -> float:
    """From the watch's news of the pod to its news of Running, so kubectl's start is left out."""
    phases = [
        "--watch",
        "--field-selector=metadata.name=bare",
        "-o=jsonpath={.status.phase}{'\\n'}",
    ]
    command = ["kubectl", "get", "pods", "-v=6", *phases]

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as watch:
        assert watch.stdout
        next(line for line in watch.stdout if "watch=true" in line)
        with subprocess.Popen(
            ["kubectl", "create", "--filename=-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            text=True,
        ) as create:
            assert create.stdin
            json.dump(BARE_POD, create.stdin)
            create.stdin.close()

            next(line for line in watch.stdout if line == "Pending\n")
            started = time.perf_counter()
            next(line for line in watch.stdout if line == "Running\n")
            elapsed = time.perf_counter() - started
        watch.terminate()

    kubectl("delete", "pod", "bare")
    return elapsed


def measure_on_cluster(bench: Bench) -> list[Figure]:
    with bench.sandbox() as sandbox:
        pod = f"nacre-{sandbox.id}"
        ours, theirs = bench.medians(
            6,
            in_a_row(timed(lambda: run(sandbox, ["true"]))),
            in_a_row(timed(lambda: kubectl("exec", pod, "--container=sandbox", "--", "true"))),
        )

    create, bare = bench.medians(20, lambda: create_and_run(bench), bare_pod)

    exec_name, create_name = "Exec of `true` on Kubernetes", "Create to first command on Kubernetes"
    return [
        Figure(exec_name, "ms", ours * 1e3, "`kubectl exec`", theirs * 1e3, 1 / 25),
        Figure(create_name, "ms", create * 1e3, "a bare pod to Running", bare * 1e3, 1.5),
    ]


def measure(bench: Bench) -> list[Figure]:
    if os.geteuid() != 0:
        print("Leaving Kubernetes out: run as root", file=sys.stderr)
        return []
    with throwaway_gateway("kubernetes", bench.scale, "KUBECONFIG", "PATH") as (on_cluster, _):
        return measure_on_cluster(on_cluster)
