"""What is particular to a connection to sbx. tests/differential has what it shares with sshd."""

import hashlib
import os
import re
import signal
import socket
import sys
import threading
from pathlib import Path

import paramiko
import pytest

from harness import TIMEOUT, free_port, read_until, shell, wait_until

LISTEN = """import socket, sys
server = socket.create_server((sys.argv[1], 3000), family=10 if ":" in sys.argv[1] else 2)
print("ready", flush=True)
while True:
    with server.accept()[0] as client: client.sendall(b"inside")"""


def listen_inside(box, address):
    read_until(
        box.start([box.program, "exec", "demo", "python3", "-c", LISTEN, address]).stdout, b"ready"
    )


def test_the_main_job(box):
    (box.project / "Makefile").write_text("all:\n\t@echo out; echo err >&2; exit 1\n")
    result = box.ssh("demo.sbx", f"make -s -C {box.project}", check=False)
    assert (result.returncode, result.stdout, result.stderr[:4]) == (2, "out\n", "err\n")
    assert box.ssh("demo.sbx", "id -un; pwd").stdout == "agent\n/home/agent\n"
    typed = box.ssh("-tt", "demo.sbx", input="echo at=$PWD; exit\n").stdout
    assert f"at={box.project}\n" in typed
    assert "/home/agent" in box.run(box.client("sftp", "-b-", "demo.sbx"), input="pwd\n").stdout
    box.inside("echo 'echo chatter' >~/.bashrc")
    box.run(box.client("scp", "Makefile", "demo.sbx:"))
    assert box.inside("cat ~/Makefile") == (box.project / "Makefile").read_text()


def test_openssh_gets_the_socket_and_others_a_relay(box):
    def children(pid):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    assert children(box.hold().pid) == []
    assert len(children(box.hold("demo.sbx", "-oProxyUseFdpass=no").pid)) == 1
    data = os.urandom(8 << 20)
    assert box.ssh("-oProxyUseFdpass=no", "demo.sbx", "cat", input=data, text=False).stdout == data


@pytest.mark.parametrize("lost", ["host_key", "host_key_ecdsa", "ssh/known_hosts"])
@pytest.mark.parametrize("how", [Path.unlink, lambda path: path.write_text("junk")])
def test_a_lost_key_causes_no_mismatch(box, lost, how):
    before = box.sbx("ssh", "known-hosts", "demo.sbx").stdout
    assert before.startswith("demo.sbx ssh-ed25519 AAAA")
    box.sbx("daemon", "stop")
    how(box.state / lost)
    result = box.ssh("demo.sbx", "echo ok")
    assert (result.stdout, result.stderr) == ("ok\n", "")
    assert (box.sbx("ssh", "known-hosts", "demo.sbx").stdout == before) == ("key" not in lost)


def test_a_server_with_another_key_is_refused(box):
    key = box.root / "impostor"
    box.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = f"exec 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}; cat <&3 & cat >&3"
        options = ["-oProxyUseFdpass=no", f"-oProxyCommand={shell(['bash', '-c', relay])}"]
        client = box.start(box.client("ssh", *options, "demo.sbx", "true"))
        with paramiko.Transport(listener.accept()[0]) as impostor:
            impostor.add_server_key(paramiko.Ed25519Key(filename=key))
            impostor.start_server(threading.Event(), paramiko.ServerInterface())
            assert client.wait() == 255
    said = client.stderr.read()
    assert b"IDENTIFICATION HAS CHANGED" in said and b"Host key verification failed" in said


def test_connecting_starts_a_sandbox_and_never_creates_one(box):
    for _ in range(20):
        box.sbx("stop", "demo")
        assert box.ssh("demo.sbx", "true").stderr == ""
    result = box.ssh("nosuch.sbx", "true", check=False)
    assert result.returncode == 255
    assert "sbx create --name nosuch shell ." in result.stderr
    assert box.sbx("ls", "-q").stdout == "demo\n"


@pytest.mark.parametrize("command", ["rm", "stop"])
def test_open_connections_are_named(box, command):
    first, second = box.hold(), box.hold()
    said = box.fails(command, "demo")
    assert f"(ssh, pid {first.pid})" in said and f"(ssh, pid {second.pid})" in said
    assert "--force" in said
    assert second.communicate(b"alive\n")[0] == b"alive\n"
    box.sbx(command, "--force", "demo")
    assert first.wait() == 255


def test_logout(box):
    of_old_daemon = box.hold()
    box.sbx("daemon", "restart")
    held = box.hold()
    assert "--force" in box.fails("logout")
    box.sbx("logout", "--force")
    assert held.wait() == of_old_daemon.wait() == 255
    assert b"signed out" in held.stderr.read()
    box.sbx("daemon", "stop")
    assert "sbx login" in box.ssh("demo.sbx", "true", check=False).stderr
    box.sbx("login")
    assert box.ssh("demo.sbx", "echo ok").stdout == "ok\n"


@pytest.mark.parametrize(
    "address, host",
    [
        ("127.0.0.1", "localhost"),
        ("::1", "LocalHost"),
        ("::1", "[::1]"),
        ("127.9.8.7", "127.9.8.7"),
    ],
)
def test_forwards_reach_the_sandboxs_loopback(box, address, host):
    listen_inside(box, address)
    port = free_port()
    box.hold("demo.sbx", f"-L127.0.0.1:{port}:{host}:3000")
    with socket.create_connection(("127.0.0.1", port)) as client:
        assert client.recv(99) == b"inside"


@pytest.mark.parametrize("host", ["demo.sbx", "demo.fast.sbx"])
def test_later_forwards_do_not_wait_for_init(box, host):
    listen_inside(box, "127.0.0.1")
    port = free_port()
    box.hold(host, f"-L127.0.0.1:{port}:localhost:3000")
    for number in range(3):
        if number == 2:
            os.kill(box.init_pid(), signal.SIGSTOP)
        with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
            assert client.recv(99) == b"inside"
    os.kill(box.init_pid(), signal.SIGCONT)


def queues(box):
    """The most that the kernel holds for one of the daemon's peers, and the most that it would."""
    ours = f"pid={box.daemon_pid()},"
    lines = [line for line in box.run(["ss", "-Hxmp"]).stdout.split("u_str") if ours in line]
    return [max(int(re.search(rf",{key}(\d+)", line)[1]) for line in lines) for key in ("t", "tb")]


def test_typing_into_a_long_queue_keeps_the_connection(box):
    transport = box.transport()
    terminal, transfer = transport.open_session(), transport.open_session()
    terminal.get_pty()
    terminal.exec_command(f"stty raw -echo; printf r; head -c1; touch {box.project}/typed; cat")
    transfer.exec_command("read -r _; head -c 900000 /dev/zero")
    assert terminal.recv(1) == b"r"
    reading, read_message = threading.Event(), transport.packetizer.read_message
    transport.packetizer.read_message = lambda: reading.wait(TIMEOUT) and read_message()
    transfer.send(b"\n")
    wait_until(lambda: queues(box)[0] > 300_000, "a long queue")
    terminal.send(b"k")
    wait_until((box.project / "typed").exists, "the key to arrive")
    reading.set()
    assert transfer.makefile("rb").read() == bytes(900_000)
    assert terminal.recv(1) == b"k"


def test_typing_shortens_the_queue_and_loses_nothing(box):
    """The queue is what the kernel holds for the client, which an echo would wait behind."""
    data = os.urandom(8 << 20)
    (box.project / "data").write_bytes(data)
    transport = box.transport()

    def queue_limit():
        return queues(box)[1]

    terminal, transfer = transport.open_session(), transport.open_session()
    terminal.get_pty()
    terminal.exec_command("stty raw -echo; printf r; cat")
    assert terminal.recv(1) == b"r"
    idle = queue_limit()
    transfer.exec_command(f"cat {box.project}/data")
    received = bytearray()
    while chunk := transfer.recv(1 << 20):
        received += chunk
        terminal.send(b"k")
        assert terminal.recv(1) == b"k"
    assert received == data

    def is_back():
        transport.global_request("keepalive@openssh.com")
        return queue_limit() == idle

    wait_until(lambda: terminal.send(b"k") and queue_limit() < idle, "a shorter queue")
    wait_until(is_back, "the queue to grow again")


LATE_REPORTER = """import asyncio, asyncssh, hashlib, sys
async def main():
    async with asyncssh.connect("demo.sbx", config=None, known_hosts=None, client_keys=None,
                                proxy_command=[sys.argv[1], "ssh", "proxy", "demo.sbx"]) as link:
        result = await link.run(f"cat {sys.argv[2]}", encoding=None, window=8 << 20)
        print(hashlib.sha256(result.stdout).hexdigest())
asyncio.run(main())"""


def test_an_ssh_that_reports_progress_late_gets_its_whole_window(box):
    """AsyncSSH waits for half of its window. Under the name ssh, it is paced as OpenSSH is."""
    data = os.urandom(12 << 20)
    (box.project / "data").write_bytes(data)
    (box.top / "ssh").symlink_to(sys.executable)
    result = box.run([box.top / "ssh", "-c", LATE_REPORTER, box.program, box.project / "data"])
    assert result.stdout.strip() == hashlib.sha256(data).hexdigest()


def test_other_forwards_are_refused_and_logged(box):
    listen_inside(box, "0.0.0.0")
    transport = box.transport()
    assert transport.open_channel("direct-tcpip", ("127.0.0.1", 3000), ("", 0)).recv(9) == b"inside"
    for host in [
        "0.0.0.0",
        "demo",
        "127.1",
        "2130706433",
        "::ffff:127.0.0.1",
        "::",
        "a.invalid",
        "",
    ]:
        with pytest.raises(paramiko.ChannelException):
            transport.open_channel("direct-tcpip", (host, 3000), ("", 0))
        assert f"demo: refused a forward to {host} port 3000" in box.log()


def test_the_hosts_loopback_is_out_of_reach(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        target = f"127.0.0.1:{listener.getsockname()[1]}"
        assert "open failed" in box.ssh("-W", target, "demo.sbx", check=False).stderr


def test_remote_forwards_need_their_setting(box):
    with socket.create_server(("127.0.0.1", 0)) as service:
        forward = ["-oExitOnForwardFailure=yes", f"-R*:4000:127.0.0.1:{service.getsockname()[1]}"]
        for allowed in ["", "4001"]:
            box.sbx("settings", "set", "ssh.remoteForward", allowed)
            assert box.ssh(*forward, "demo.sbx", "true", check=False).returncode == 255
        assert "ssh.remoteForward does not list the port" in box.log()
        box.sbx("settings", "set", "ssh.remoteForward", "4000")
        box.hold("demo.sbx", *forward)
        bound = box.inside("ss -Hltn | awk '{print $4}'").split()
        assert sorted(bound) == ["127.0.0.1:4000", "127.0.0.1:65128", "[::1]:4000"]
        caller = box.start(
            [box.program, "exec", "demo", "bash", "-c", "cat </dev/tcp/localhost/4000"]
        )
        with service.accept()[0] as accepted:
            accepted.sendall(b"host")
        assert caller.communicate()[0] == b"host"


def test_the_agent_is_lent_only_when_asked_for(box):
    box.env["SSH_AUTH_SOCK"] = str(box.top / "agent")
    read_until(box.start(["ssh-agent", "-D", "-a", box.top / "agent"]).stdout, b"\n")
    box.run(["sh", "-c", "ssh-keygen -q -t ed25519 -N '' -C lent -f key && ssh-add key"])
    assert box.ssh("demo.sbx", "ssh-add -l", check=False).returncode == 2
    path = box.ssh("-A", "demo.sbx", "echo $SSH_AUTH_SOCK").stdout.strip()
    ask = f"SSH_AUTH_SOCK={path} ssh-add -l 2>&1 || true"
    older, newer = box.hold("demo.sbx", "-A"), box.hold("demo.sbx", "-A")
    assert "lent" in box.inside(ask)
    newer.communicate()
    wait_until(lambda: "lent" in box.inside(ask), "the older connection to take over")
    box.sbx("settings", "set", "ssh.agentForwardingEnabled", "false")
    assert "lent" not in box.inside(ask)
    older.communicate()
    assert box.ssh("-A", "demo.sbx", "echo ${SSH_AUTH_SOCK-none}").stdout == "none\n"
    assert "ssh.agentForwardingEnabled is false" in box.log()


def test_unix_socket_and_x11_forwards_are_refused_with_a_reason(box):
    port = free_port()
    held = box.hold("demo.sbx", f"-L127.0.0.1:{port}:/tmp/socket")
    with socket.create_connection(("127.0.0.1", port)) as client:
        assert client.recv(9) == b""
    assert held.communicate(b"alive\n")[0] == b"alive\n"
    with pytest.raises(paramiko.SSHException):
        box.transport().open_session().request_x11()
    assert "not Unix sockets" in box.log() and "refused X11 forwarding" in box.log()
    remote = box.ssh("-R/tmp/socket:/nonexistent", "demo.sbx", "echo alive")
    assert remote.stdout == "alive\n" and "forwarding failed" in remote.stderr
    assert "refused a remote forward" in box.log()
