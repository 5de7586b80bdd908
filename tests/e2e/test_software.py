"""What ordinary software takes for granted holds in a sandbox."""

import pytest

from harness.calls import python, sh
from harness.gateway import wait_until

pytestmark = pytest.mark.every_driver


def test_the_user_is_sandbox_and_at_home(sandbox):
    assert sh(sandbox, "id -un; id -gn; echo $USER $HOME ~sandbox; pwd").split() == [
        *["sandbox"] * 3,
        *["/sandbox"] * 3,
    ]


def test_the_usual_tools_are_there(sandbox):
    assert sh(sandbox, "python -c 'print(1)'; python3 -c 'print(2)'") == "1\n2\n"
    assert "GNU grep" in sh(sandbox, "grep --version")
    assert sh(sandbox, "echo a b | awk '{ print $2 }'") == "b\n"


def test_a_file_of_mode_000_cannot_be_read(sandbox):
    result = sandbox.exec(["sh", "-c", "echo secret >file; chmod 000 file; cat file"])

    assert (result.stdout, "Permission denied" in result.stderr) == ("", True)


def test_the_standard_streams_open_by_name(sandbox):
    script = "cat /dev/stdin >/dev/stdout; echo err >/dev/stderr; cat <(echo substituted)"

    result = sandbox.exec(["bash", "-ec", script], stdin=b"in\n")

    assert (result.exit_code, result.stdout, result.stderr) == (0, "in\nsubstituted\n", "err\n")


def test_the_usual_devices_work(sandbox):
    script = "echo >/dev/null; for d in zero random urandom; do head -c2 /dev/$d; done | wc -c"

    assert sh(sandbox, f"set -e; {script}") == "6\n"


def test_a_command_inherits_only_its_three_streams(sandbox):
    # The fourth is the one with which ls reads the folder.
    assert sandbox.exec(["ls", "/proc/self/fd"]).stdout.split() == ["0", "1", "2", "3"]


def test_a_program_can_make_terminals(sandbox):
    code = """
        import os, pty
        pid, master = pty.fork()
        if pid == 0:
            os.execvp("tty", ["tty"])
        print(os.read(master, 100).decode())
    """
    assert python(sandbox, code).startswith("/dev/pts/")


def test_shared_memory_threads_and_process_pools_work(sandbox):
    code = """
        from multiprocessing import Pool, shared_memory
        first = shared_memory.SharedMemory(create=True, size=1 << 20)
        first.buf[0] = 42
        second = shared_memory.SharedMemory(first.name)
        with Pool(2) as pool:
            print(second.buf[0], pool.map(abs, [-1, -2]))
        first.unlink()
    """
    assert python(sandbox, code) == "42 [1, 2]\n"


def test_localhost_and_the_host_name_resolve(sandbox):
    code = """
        import socket
        print(socket.gethostbyname("localhost"), socket.gethostbyname(socket.gethostname())[:4])
    """
    assert python(sandbox, code) == "127.0.0.1 127.\n"


def test_unix_sockets_work(sandbox):
    code = """
        import socket
        server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        server.bind("/tmp/socket"); server.listen()
        client.connect("/tmp/socket"); client.send(b"hi")
        print(server.accept()[0].recv(2).decode())
    """
    assert python(sandbox, code) == "hi\n"


def test_files_are_renamed_and_linked_between_folders(sandbox):
    code = """
        import os
        for top in ("/sandbox", "/tmp"):
            os.chdir(top)
            os.makedirs("a/inner"); os.mkdir("b"); open("a/file", "w").close()
            os.rename("a/file", "b/file")
            os.rename("a/inner", "b/inner")
            os.link("b/file", "a/link")
            print(*sorted(os.listdir("a") + os.listdir("b")))
    """
    assert python(sandbox, code) == "file inner link\n" * 2


def test_a_program_that_was_just_written_runs(sandbox):
    script = "for d in /sandbox /tmp; do cp /bin/echo $d/own; $d/own ran; done"

    assert sh(sandbox, script) == "ran\nran\n"


def test_signals_have_their_default_handling(sandbox):
    status = sandbox.exec(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).stdout

    assert [int(mask, 16) for mask in status.split()[1::2]] == [0, 0]
    assert sh(sandbox, "yes | head -n1; echo ${PIPESTATUS[0]}") == "y\n141\n"


def test_orphans_are_reaped(sandbox):
    pid = int(sh(sandbox, "(sleep 0.1 & echo $!)"))

    wait_until(lambda: sandbox.exec(["test", "-e", f"/proc/{pid}"]).exit_code, "it is reaped")


def test_a_later_command_uses_and_stops_an_earlier_ones_server(sandbox):
    pid = int(sh(sandbox, "echo served >page; python3 -m http.server -b 127.0.0.1 8000 & echo $!"))
    code = "import urllib.request as u; print(u.urlopen('http://localhost:8000/page').read())"

    def fetch():
        return sandbox.exec(["python3", "-c", code]).stdout

    assert wait_until(fetch, "it serves") == "b'served\\n'\n"
    assert "http.server" in sh(sandbox, f"cat /proc/{pid}/cmdline; kill {pid}")
    wait_until(lambda: not fetch(), "it has stopped")
