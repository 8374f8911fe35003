"""The limits of docs/troubleshooting.md that take seconds to reach."""

import os
import resource
import signal
import socket

from harness import TIMEOUT, read_until, wait_until
from test_one_off_runs import Api

HOLD = """import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
server, held = socket.create_server(("127.0.0.1", 3000), backlog=2048), []
print("ready", flush=True)
while True: held.append(server.accept()[0]); held[-1].send(b"R")"""
HALF_A_HEAD = """import socket
client = socket.create_connection(("127.0.0.1", 65128))
client.sendall(b"%s HTTP/1.1\\r\\nA: b")
print(client.makefile().read())"""


def test_mounts(fresh):
    folders = [fresh.root / f"m{number}" for number in range(257)]
    for folder in folders:
        folder.mkdir()
    assert "at most 256 mounts" in fresh.fails("create", "--name", "demo", "shell", *folders)
    fresh.sbx("create", "--name", "demo", "shell", *folders[:-1])
    fresh.sbx("exec", "demo", "touch", folders[-2] / "there")
    assert (folders[-2] / "there").exists()
    assert "at most 256 mounts" in fresh.fails("mount", "demo", folders[-1])


def test_published_ports(box):
    assert len(box.json("port", "publish", "demo", *range(3000, 3256))) == 256
    assert "at most 256 published ports" in box.fails("port", "publish", "demo", "4000")
    assert len(box.json("port", "ls", "demo")) == 256


def test_connections_to_a_published_port(box):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    (row,) = box.json("port", "publish", "demo", "3000")
    read_until(box.start([box.program, "exec", "demo", "python3", "-c", HOLD]).stdout, b"ready\n")
    for number in range(1025):
        box.clients.append(socket.create_connection(("127.0.0.1", row["host_port"]), TIMEOUT))
        assert box.clients[-1].recv(1) == (b"R" if number < 1024 else b"")
    wait_until(lambda: "at most 1024" in box.sbx("events").stdout, "the event")


def test_hidden_paths(fresh):
    for number in range(4097):
        (fresh.project / f"{number}.key").write_text("secret")
    creation = ["create", "--name", "demo", "--hide", "*.key", "shell", "."]
    assert "more than 4096 files" in fresh.fails(*creation)
    (fresh.project / "0.key").unlink()
    fresh.sbx(*creation)
    assert fresh.inside("cat *.key; ls *.key | wc -l") == "4096\n"


def test_folders_of_git(repo):
    for number in range(2049):
        (repo.project / ".git" / "modules" / str(number)).mkdir(parents=True)
    repo.create()
    assert "more than 2048 folders of git" in repo.sbx("stop", "demo").stderr


def test_waits(box):
    """Side by side, since each is long."""
    api = Api(box).connect()
    api.sendall(b"GET /api/runs HTTP/1.1\r\n")
    heads = [
        box.start([box.program, "exec", "demo", "python3", "-uc", "print();" + HALF_A_HEAD % line])
        for line in ("CONNECT api.test:80", "GET http://api.test/")
    ]
    for head in heads:
        read_until(head.stdout, b"\n")
    assert api.recv(12) == b"HTTP/1.1 408"
    os.kill(pid := box.daemon_pid(), signal.SIGSTOP)
    try:
        assert "did not answer within 15 s" in box.ssh("demo.sbx", "true", check=False).stderr
    finally:
        os.kill(pid, signal.SIGCONT)
    for head in heads:
        assert b"in time" in head.communicate(timeout=TIMEOUT)[0]
