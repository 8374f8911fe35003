"""Published ports."""

import os
import socket

import pytest

from harness import free_port, read_until

COUNTER = """import socket
server = socket.create_server(("127.0.0.1", 3000))
print("ready", flush=True)
while True:
    with server.accept()[0] as client: client.sendall(b"%d" % len(client.makefile("rb").read()))"""


def serve(box):
    read_until(box.start([box.program, "exec", "demo", "python3", "-c", COUNTER]).stdout, b"ready")


def count(address, size=5):
    with socket.create_connection(address) as client:
        client.sendall(os.urandom(size))
        client.shutdown(socket.SHUT_WR)
        return int(client.recv(99))


def test_publish(box):
    box.sbx("stop", "demo")
    (row,) = box.json("port", "publish", "demo", "3000")
    address = (row.pop("host_ip"), row.pop("host_port"))
    assert address[0] == "127.0.0.1"
    assert row == {"sandbox_port": 3000, "protocol": "tcp4", "action": "published"}
    assert f"127.0.0.1:{address[1]}->3000/tcp4" in box.sbx("ls").stdout
    serve(box)
    box.sbx("daemon", "stop")
    assert count(address, 20_000_000) == 20_000_000
    box.sbx("stop", "--force", "demo")
    with pytest.raises(ConnectionRefusedError):
        count(address)
    serve(box)
    assert count(address) == 5
    box.sbx("port", "unpublish", "demo", "3000")
    with pytest.raises(ConnectionRefusedError):
        count(address)
    assert box.json("port", "ls", "demo") == []
    assert "not published" in box.fails("port", "unpublish", "demo", "3000")


def test_at_creation_and_gone_with_the_sandbox(fresh):
    port = free_port()
    fresh.create("demo", "-p", f"{port}:3000/tcp")
    serve(fresh)
    assert count(("127.0.0.1", port)) == count(("::1", port)) == 5
    fresh.sbx("rm", "-f", "demo")
    socket.create_server(("127.0.0.1", port)).close()
    fresh.create()
    assert fresh.json("ports", "demo") == []


def test_a_taken_port(box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "in use" in box.fails("port", "publish", "demo", "4000", f"{port}:3000")
        assert "in use" in box.fails("create", "--name", "other", "-p", f"{port}:3000", "shell")
    assert [(row["name"], row["ports"]) for row in box.json("ls")] == [("demo", [])]
    box.sbx("ports", "demo", "-p", f"{port}:3000")
    box.sbx("stop", "demo")
    with socket.create_server(("127.0.0.1", port)):
        serve(box)
    assert "was taken" in box.sbx("port", "ls", "demo").stderr
    box.sbx("port", "publish", "demo", f"{port}:3000")
    assert count(("127.0.0.1", port)) == 5
