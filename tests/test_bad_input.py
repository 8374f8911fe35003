"""A bad client ends its own connection at most, in bounded time and memory."""

import contextlib
import os
import random
import socket
import struct
import threading
from pathlib import Path

import paramiko
import pytest

from harness import TIMEOUT, wait_until

CONTROL_SSH = 3


@pytest.fixture
def daemon(box):
    """Afterwards, a bystander is still connected, and every descriptor has been given back."""
    bystander = box.hold()
    pid = box.daemon_pid()

    def sockets_and_pipes():
        try:
            targets = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
        except FileNotFoundError:
            return None
        return {target for target in targets if target.startswith(("socket:", "pipe:", "/dev/pt"))}

    before = wait_until(sockets_and_pipes, "a list of descriptors")
    yield box
    for client in reversed(box.clients):
        client.close()
    wait_until(lambda: (now := sockets_and_pipes()) and now <= before, "descriptors to be closed")
    assert bystander.communicate(b"alive\n")[0] == b"alive\n"


def control(box):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(box.state / "sbxd.sock"))
    box.clients.append(client)
    return client


def read_to_end(client):
    client.settimeout(TIMEOUT)
    seen = b""
    try:
        while chunk := client.recv(65536):
            seen += chunk
    except ConnectionResetError:
        pass
    return seen


def send(transport, kind, *fields):
    message = paramiko.Message()
    message.add_byte(bytes([kind]))
    transport._send_user_message(message.add(*fields) or message)


def test_garbage_on_the_socket(daemon):
    dice = random.Random(1)
    bodies = [dice.randbytes(size) for size in range(0, 200, 7)]
    bodies += [struct.pack("II", 1, 4) + b"demo", struct.pack("II", 1, 8) + b"../demo\0"]
    framed = [struct.pack("III", len(body), 0, CONTROL_SSH) + body for body in bodies]
    for data in [
        b"SSH-2.0-OpenSSH_9.2\r\n",
        b"\xff" * 5000,
        struct.pack("III", 0, 0, 999),
        *framed,
    ]:
        client = control(daemon)
        client.sendall(data)
        assert b"SSH-2.0" not in read_to_end(client)


def test_a_half_finished_request_times_out(daemon):
    silent, partial = control(daemon), control(daemon)
    socket.send_fds(partial, [b"\1\0"], [0, 1])
    assert read_to_end(silent) == read_to_end(partial) == b""


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"SSH-2.0-half",
        b"SSH-2.0-x\r\n\0\0\1\0half",
        b"SSH-2.0-x\r\n" + b"\xff" * 64,
        b"A" * 9000,
    ],
)
def test_a_bad_handshake_ends(daemon, data):
    daemon.sbx("settings", "set", "ssh.loginTimeout", "1")
    stream = daemon.stream()
    stream.sendall(data)
    assert read_to_end(stream).startswith(b"SSH-2.0-")


def test_oversized_requests(daemon):
    transport = daemon.transport()
    channel = transport.open_session()
    channel.exec_command("true " + "x" * 200_000)
    assert b"too long" in channel.makefile_stderr("rb").read()
    assert channel.recv_exit_status() == 126
    with pytest.raises((paramiko.SSHException, EOFError, OSError)):
        transport.open_session().exec_command("x" * 1_000_000)
    wait_until(lambda: not transport.is_active(), "the connection's end")


def test_the_channel_limit(daemon):
    transport = daemon.transport()
    channels = [transport.open_session() for _ in range(1024)]
    with pytest.raises(paramiko.ChannelException):
        transport.open_session()
    channels[-1].exec_command("echo ok")
    assert channels[-1].makefile("rb").read() == b"ok\n"
    assert "at most 1024" in daemon.log()


def test_a_stalled_reader_or_writer_is_only_held_back(daemon):
    """Each side stops after a window and some buffers, and loses nothing."""
    channel = daemon.transport().open_session()
    channel.exec_command("head -c 64M /dev/zero; touch /tmp/written; wc -c")
    wait_until(lambda: len(channel.in_buffer) >= channel.in_window_size, "a full window")
    channel.settimeout(1)
    sent = 0
    with pytest.raises(socket.timeout):
        while sent < 64 << 20:
            sent += channel.send(bytes(32000))
    assert sent < 8 << 20 and daemon.inside("ls /tmp/written || true") == ""
    channel.settimeout(TIMEOUT)
    channel.shutdown_write()
    assert b"".join(iter(lambda: channel.recv(1 << 20), b"")) == bytes(64 << 20) + b"%d\n" % sent


def test_a_client_that_ignores_the_window_is_dropped(daemon):
    transport = daemon.transport()
    channel = transport.open_session()
    with pytest.raises((EOFError, OSError)):
        for _ in range(2000):
            send(transport, 94, channel.remote_chanid, bytes(32000))
            if not transport.is_active():
                raise EOFError
    wait_until(lambda: "more than its window" in daemon.sbx("events").stdout, "the event")


def test_a_client_that_never_reads_its_replies_is_dropped(daemon):
    transport, dropped = daemon.transport(), threading.Event()
    read = transport.packetizer.read_message
    transport.packetizer.read_message = lambda: dropped.wait() and read()

    def flood():
        with contextlib.suppress(EOFError, OSError, paramiko.SSHException):
            while not dropped.is_set():
                send(transport, 80, "keepalive@openssh.com", True)

    flooder = threading.Thread(target=flood)
    flooder.start()
    try:
        wait_until(lambda: "does not read" in (daemon.state / "events.jsonl").read_text(), "it")
    finally:
        dropped.set()
        transport.close()
        flooder.join()


@pytest.mark.parametrize("packet_size", [1, 11])
def test_absurd_packet_sizes(daemon, packet_size):
    transport = daemon.transport()
    transport._sanitize_packet_size = lambda size: packet_size
    try:
        channel = transport.open_session(timeout=TIMEOUT)
        channel.exec_command("echo ok")
        assert channel.makefile("rb").read() in (b"ok\n", b"")
    except (paramiko.SSHException, EOFError):
        pass


def test_a_packet_size_that_leaves_no_room_costs_nothing(daemon):
    """libssh 0.10 keeps 10 bytes of it. Later versions use them."""
    transport = daemon.transport()
    transport._sanitize_packet_size = lambda size: 10
    channel = transport.open_session()
    channel.exec_command("read; echo ok")
    channel.shutdown_write()
    assert channel.recv(1) == b"o" or "leaves no room" in daemon.sbx("events").stdout
    peak = Path(f"/proc/{daemon.daemon_pid()}/status").read_text().partition("VmHWM:")[2]
    assert int(peak.split()[0]) < 200 << 10


def test_clients_that_vanish(daemon):
    for arguments in [["yes"], ["-tt", "yes"], ["-tt", "echo y; exec sleep 987"], ["echo y; cat"]]:
        client = daemon.start(daemon.client("ssh", "demo.sbx", *arguments))
        assert client.stdout.read(1) == b"y"
        client.kill()
    wait_until(lambda: not daemon.inside("pgrep -x 'yes|sleep' || true"), "the programs' end")
