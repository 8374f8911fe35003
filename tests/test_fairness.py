"""One sandbox cannot take from the daemon what the others need."""

import contextlib
import os
import resource
import socket
from pathlib import Path

import paramiko
import pytest

from harness import TIMEOUT, free_port, read_until, wait_until
from test_gateway import Gateway

USED_UP = "has used up its share of the daemon's descriptors"
# A splice keeps its pipe locked while it waits for the socket.
LOCK_STDOUT = """exec python3 -Sc 'import os, socket
silent, _ = socket.socketpair()
if not (child := os.fork()): os.splice(silent.fileno(), 1, 1)
while open(f"/proc/{child}/stat").read().split()[2] != "S": pass
os.write(2, b"locked")'"""
CALL_OUT = """exec python3 -Sc 'import socket, sys
held = [socket.create_connection(("127.0.0.1", 7000)) for _ in range(100)]
print("ready", flush=True); sys.stdin.read()'"""


@pytest.fixture
def pair(box):
    box.create("other")
    return box


def assert_served(box, name):
    for host in (f"{name}.sbx", f"{name}.fast.sbx"):
        result = box.ssh(host, "echo ok")
        assert (result.stdout, result.stderr) == ("ok\n", "")


def limit_descriptors(pid, count=None):
    hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (count or hard, hard))


def open_channels(box):
    transport = box.transport()
    with pytest.raises(paramiko.ChannelException):
        for _ in range(100):
            box.clients.append(transport.open_session())
            box.clients[-1].exec_command("cat")
    return transport.close


def open_connections(box):
    held = [box.hold("demo.fast.sbx") for _ in range(17)] + [box.hold() for _ in range(3)]
    return lambda: [ssh.kill() for ssh in held]


def forward_in(box):
    port = free_port()
    ssh = box.hold("demo.fast.sbx", f"-D{port}")
    box.clients += [socket.create_connection(("127.0.0.1", port)) for _ in range(100)]
    assert box.clients[-1].recv(1) == b""
    return ssh.kill


def forward_out(box):
    """Here the sandbox itself makes the connections."""
    box.sbx("settings", "set", "ssh.remoteForward", "7000")
    box.clients.append(server := socket.create_server(("127.0.0.1", 0), backlog=128))
    flag = f"-R7000:127.0.0.1:{server.getsockname()[1]}"
    ssh = box.start(box.client("ssh", flag, "demo.sbx", CALL_OUT))
    read_until(ssh.stdout, b"ready\n")
    wait_until(lambda: USED_UP in box.log(), "a refusal")
    return ssh.kill


@pytest.mark.parametrize("fill", [open_channels, open_connections, forward_in, forward_out])
def test_a_sandbox_gets_half_of_the_descriptors(pair, fill):
    limit_descriptors(pair.daemon_pid(), 350)
    release = fill(pair)
    for host in ("demo.sbx", "demo.fast.sbx"):
        said = pair.ssh(host, "true", check=False).stderr
        assert f"{USED_UP}, 175 of 350" in said and "ulimit -Hn" in said
    assert_served(pair, "other")
    release()
    wait_until(lambda: pair.ssh("demo.fast.sbx", "true", check=False).stderr == "", "room")


def thread_states(pid):
    with contextlib.suppress(OSError):
        return {path.read_text().split()[2] for path in Path(f"/proc/{pid}/task").glob("*/stat")}


@pytest.mark.parametrize("host", ["other.sbx", "other.fast.sbx"])
def test_running_out_of_descriptors_at_any_point_ends_one_connection(pair, host):
    """With every worker taken, the new connection has to start one."""
    held = [pair.hold() for _ in range(min(os.cpu_count(), 8))]
    pid = pair.daemon_pid()
    used = len(os.listdir(f"/proc/{pid}/fd"))
    statuses = set()
    for spare in range(-1, 20):
        limit_descriptors(pid, used + spare)
        result = pair.ssh(host, "echo ok", check=False)
        assert result.stdout == "ok\n" if result.returncode == 0 else result.stderr != ""
        assert "inside a sandbox" not in result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 255}
    limit_descriptors(pid)
    assert pair.daemon_pid() == pid
    assert all(ssh.communicate(b"alive\n", TIMEOUT)[0] == b"alive\n" for ssh in held)


def test_a_daemon_that_cannot_even_refuse_sleeps(box):
    pid = box.daemon_pid()
    limit_descriptors(pid, 8)
    try:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(box.state / "sbxd.sock"))
            wait_until(lambda: thread_states(pid) == {"S"}, "every thread to sleep")
    finally:
        limit_descriptors(pid)
    assert_served(box, "demo")
    assert box.daemon_pid() == pid


@pytest.mark.parametrize("over_tcp", [False, True])
def test_a_locked_pipe_holds_up_its_own_sandbox_alone(pair, over_tcp):
    gateway = Gateway(pair)
    gateway.listen()

    def log_in():
        if not over_tcp:
            return pair.transport()
        pair.clients.append(transport := paramiko.Transport(gateway.connect()))
        transport.connect(username="demo", pkey=paramiko.Ed25519Key(filename=gateway.key))
        return transport

    bystander = pair.hold("other.sbx")
    transports = [log_in() for _ in range(min(os.cpu_count(), 8) + 1)]
    channels = [transport.open_session() for transport in transports]
    for channel in channels:
        channel.exec_command(LOCK_STDOUT)
    assert {channel.recv_stderr(6) for channel in channels} == {b"locked"}
    for transport in transports:
        transport.close()
    assert_served(pair, "other")
    assert gateway.ssh("other", gateway.key).stdout == "other\n"
    assert bystander.communicate(b"alive\n", TIMEOUT)[0] == b"alive\n"
    pair.sbx("stop", "--force", "demo")
    assert_served(pair, "demo")
