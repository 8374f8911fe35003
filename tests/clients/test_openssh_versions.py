"""The system's OpenSSH and the newest one. Neither may print a warning."""

import os
from pathlib import Path

import pytest

from harness import TIMEOUT
from host_trust import wrong_known_hosts
from installed_clients import CLIENTS


@pytest.fixture(params=[Path("/usr/bin"), CLIENTS / "openssh" / "bin"], ids=["system", "newest"])
def client(request, box):
    """Makes a command line. scp and sftp are told to use the ssh of their own version."""

    def command_line(program, *args):
        own_ssh = [] if program == "ssh" else ["-S", request.param / "ssh"]
        return box.client(request.param / program, *own_ssh, *args)

    return command_line


def quietly(box, argv, **options):
    result = box.run(argv, **options)
    assert not result.stderr
    return result.stdout


def test_ssh_passes_on_streams_and_status(box, client):
    data = os.urandom(3_000_000)
    argv = client("ssh", "-o", "RekeyLimit=1M", "demo.sbx", "cat; echo error >&2; exit 42")
    result = box.run(argv, input=data, text=False, check=False)
    assert (result.stderr, result.returncode, result.stdout) == (b"error\n", 42, data)


def test_ssh_starts_the_daemon_and_the_sandbox_in_silence(box, client):
    box.sbx("stop", "demo")
    box.sbx("daemon", "stop")
    assert quietly(box, client("ssh", "demo.sbx", "echo $SANDBOX_NAME")) == "demo\n"


def test_ssh_gets_a_terminal(box, client):
    result = box.run(client("ssh", "-tt", "demo.sbx", "tty"))
    assert (result.stdout, result.stderr) == ("/dev/pts/0\n", "Connection to demo.sbx closed.\n")


def test_ssh_refuses_another_host_key(box, client):
    trusted = f"UserKnownHostsFile={wrong_known_hosts(box)}"
    result = box.run(client("ssh", "-o", trusted, "demo.sbx", "true"), check=False)
    assert result.returncode == 255
    assert "Host key verification failed" in result.stderr


@pytest.mark.parametrize("protocol", ["-s", "-O"], ids=["sftp", "legacy"])
def test_scp_copies_a_folder_both_ways(box, client, protocol):
    data = os.urandom(3_000_000)
    (box.root / "sent").mkdir()
    (box.root / "sent" / "a file").write_bytes(data)
    (box.root / "sent" / "a file").chmod(0o750)
    quietly(box, client("scp", protocol, "-rp", box.root / "sent", "demo.sbx:~/copy"))
    assert box.inside("stat -c '%a %s' ~/copy/*") == "750 3000000\n"
    quietly(box, client("scp", protocol, "-rp", "demo.sbx:copy", box.root / "fetched"))
    assert (box.root / "fetched" / "a file").read_bytes() == data


def test_sftp_runs_a_batch(box, client):
    data = os.urandom(3_000_000)
    (box.root / "sent").write_bytes(data)
    batch = "put sent a\nput sent b\nrename a b\nln -s b link\nget link fetched\n"
    quietly(box, client("sftp", "-b", "-", "demo.sbx"), input=batch, cwd=box.root)
    assert box.inside("ls ~; readlink ~/link") == "b\nlink\nb\n"
    assert (box.root / "fetched").read_bytes() == data


def test_control_master_carries_parallel_sessions(box, client):
    path = ["-S", box.top / "master"]
    master = box.start(client("ssh", "-MN", *path, "demo.sbx"))
    # ssh closes its stdout once it has logged in.
    assert master.stdout.read() == b""
    shared = client("ssh", *path, "-o", "ProxyCommand=false", "demo.sbx")
    sessions = [box.start([*shared, f"cat; exit {number}"]) for number in range(30)]
    for number, session in reversed(list(enumerate(sessions))):
        assert session.communicate(b"%d" % number, TIMEOUT) == (b"%d" % number, b"")
        assert session.returncode == number
    box.run(client("ssh", *path, "-O", "exit", "demo.sbx"))
    assert master.communicate(timeout=TIMEOUT) == (b"", b"")
