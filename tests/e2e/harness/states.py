"""Keeping a state folder that a release wrote, for scripts/keep-state, and unpacking one.

An archive holds state/, the keys of a client in agent/, and answers.json: what that release's CLI
printed about it all. Nothing in it names the host, or stops working with time.
"""

import contextlib
import datetime
import json
import os
import shlex
import shutil
import sys
import time

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from harness import policies, programs
from harness.clients import Client
from harness.gateway import Gateway, wait_until
from rigs import images

FOLDER = programs.ROOT / "tests/e2e/states"
SECRET = "not a real token"
TAR = ["tar", "--gzip", "--xattrs", "--xattrs-include=user.*"]

# What to do, and what to ask afterwards. Each kind of stored row belongs in one of these.
BASICS = [
    ("workspace create --name research", "workspace list"),
    (
        "workspace member add --workspace research --subject agent --role admin",
        "workspace member list --workspace research",
    ),
    ("client invite former", None),
    ("client revoke former", None),
    ("provider create --name github --type github --from-existing", "provider list"),
    ("provider create --name model --type openai --credential OPENAI_API_KEY", None),
    ("inference set --provider model --model small --no-verify", "inference get"),
    (
        "sandbox create --name running --detach --provider github --label a=b --env COLOUR=red",
        "sandbox get running",
    ),
    ("sandbox exec -n running -- sh -c 'echo one >note; echo two >/tmp/note'", None),
    ("policy set running --policy policy.yaml --wait", "policy get running --full"),
    ("settings set running --key ocsf_json_enabled --value false", None),
    ("sandbox create --name stopped --detach --workspace research", None),
    ("sandbox exec -n stopped --workspace research -- sh -c 'echo three >note'", None),
    ("sandbox stop stopped --workspace research", "sandbox list --workspace research"),
    ("image load image.tar", "image list"),
    ("sandbox create --name layered --detach --from localhost/notes", "policy list running"),
    ("sandbox upload layered policy.yaml /sandbox/uploaded", None),
]

# A group is left out if the release lacks the command that names it.
LATER = {
    "snapshot": [("sandbox snapshot running early", "snapshot list")],
    "approval": [
        (
            "sandbox create --name overseen --detach --require-approval --auto-approve 'ls *'",
            "sandbox get overseen",
        )
    ],
    "service": [("service expose running 8080 web", "service list")],
    "sandbox template": [
        ("sandbox template create small --env SIZE=small --label a=b", "sandbox template list"),
        ("sandbox create --name stamped --detach --template small", "sandbox get stamped"),
    ],
    "rule": [
        ("sandbox exec -n running -- sh -c 'curl -s http://denied.invalid; :'", "rule get running"),
        (None, "rule history running"),
    ],
    "audit": [(None, "audit --sandbox stopped")],
}


def ask(gateway, question):
    """A list of what the command prints, since the audit log is a document a line."""
    text = gateway.cli(*shlex.split(question), "--output=json").stdout.strip()
    documents = []
    while text:
        document, end = json.JSONDecoder().raw_decode(text)
        documents.append(document)
        text = text[end:].lstrip()
    return documents


def await_answer(gateway, question):
    """An empty list would show nothing, and some rows are written after a command has ended."""
    wait_until(lambda: any(ask(gateway, question)), f"`{question}` shows something")
    return ask(gateway, question)


def fill(gateway):
    """Returns the answers."""
    policies.saved(gateway, policies.rules("example.com"))
    layers = [images.tar({"sandbox": None, "sandbox/given": b"four\n"})]
    archive = images.pack("notes", layers, images.describe(layers, {}))
    (gateway.folder / "image.tar").write_bytes(archive)

    steps = list(BASICS)
    for command, group in LATER.items():
        if gateway.cli(*command.split(), "--help", check=False).returncode == 0:
            steps += group
        else:
            print(f"This release has no `{command}`, so nothing of it is kept.")

    env = gateway.env | {"GITHUB_TOKEN": SECRET, "OPENAI_API_KEY": SECRET}
    for command, _ in steps:
        if command:
            gateway.cli(*shlex.split(command), env=env, cwd=gateway.folder)
    return {question: await_answer(gateway, question) for _, question in steps if question}


def make_lasting(path, authority_key):
    """Signs the file's certificate again, with other dates and all else as it was."""
    old = x509.load_pem_x509_certificate(path.read_bytes())
    dates = datetime.datetime(2000, 1, 1), datetime.datetime(9999, 12, 31)
    new = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), old.serial_number, *dates, list(old.extensions)
    ).sign(authority_key, hashes.SHA256())

    pem = serialization.Encoding.PEM
    path.write_bytes(path.read_bytes().replace(old.public_bytes(pem), new.public_bytes(pem)))


def gather(gateway, agent, folder):
    """What a start makes anew is left out: copies of the host's files, and its certificate."""
    excluded = ["local/root*", "*.sock", "*.log", "cgroups", "work/work", "tls/server.pem"]
    archive = folder / "state.tar.gz"
    flags = [f"--exclude={pattern}" for pattern in excluded]
    programs.run([*TAR, "-cf", archive, *flags, "-C", gateway.state, "."])
    (folder / "state").mkdir()
    programs.run([*TAR, "-xpf", archive, "-C", folder / "state"])
    archive.unlink()
    shutil.copytree(agent.keys, folder / "agent")

    key = serialization.load_pem_private_key((folder / "state/tls/ca.pem").read_bytes(), None)
    for name in "state/tls/ca.pem", "agent/ca.crt", "agent/tls.crt":
        make_lasting(folder / name, key)


def check_anonymous(folder, gateway):
    assert not list(folder.rglob("certs")), "it has copies of the host's files"
    for path in folder.rglob("*"):
        if path.is_file() or path.is_symlink():
            contents = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
            for word in gateway.folder, programs.ROOT, programs.BIN:
                assert os.fsencode(word) not in contents, f"{path} holds {word}"


def keep(name):
    with contextlib.closing(Gateway(ordinary_user=True)) as gateway:
        agent = Client(gateway.start(), name="agent").join()
        answers = fill(gateway)
        time.sleep(3)  # A draft is shown at once, and stored within a second.
        gateway.stop()

        folder = gateway.folder / "kept"
        folder.mkdir()
        (folder / "answers.json").write_text(json.dumps(answers, indent=2))
        gather(gateway, agent, folder)
        check_anonymous(folder, gateway)

        flags = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner"]
        programs.run([*TAR, "-cf", FOLDER / f"{name}.tar.gz", *flags, "-C", folder, "."])


def unpack(name, gateway):
    """For a gateway that has not started. Returns the answers, and the folder of the keys."""
    folder = gateway.folder / "kept"
    folder.mkdir()
    programs.run([*TAR, "-xpf", FOLDER / f"{name}.tar.gz", "--no-same-owner", "-C", folder])
    gateway.state.parent.mkdir(parents=True)
    (folder / "state").rename(gateway.state)
    programs.run(["chown", "-Rh", "--reference", gateway.folder, gateway.folder])
    return json.loads((folder / "answers.json").read_text()), folder / "agent"


if __name__ == "__main__":
    keep(sys.argv[1])
