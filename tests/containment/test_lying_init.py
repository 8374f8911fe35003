"""An init that has been taken over: a stand-in on its socket that says what it likes."""

import contextlib
import os
import socket
import struct
import threading

import pytest

FAILED, HELLO, STARTED, EXITED, CONNECTED, LISTENING, ACCEPTED = 0, 1, 3, 4, 8, 11, 12


def field(tag, data):
    return struct.pack("II", tag, len(data)) + data


def message(kind, body=b"", number=1):
    return struct.pack("III", len(body), number, kind) + body


def hello(version=1):
    return message(HELLO, field(1, struct.pack("I", version)))


def start_with(client, *fds):
    socket.send_fds(client, [message(STARTED)], list(fds))


def send_file(client, canary):
    with open(canary) as file:
        start_with(client, file.fileno())


def send_many_descriptors(client, _):
    start_with(client, *[0] * 200)


def start_twice(client, _):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        start_with(client, theirs.fileno())
        start_with(client, theirs.fileno())


LIES = {
    "garbage": lambda client, _: client.sendall(os.urandom(4096)),
    "an endless message": lambda client, _: client.sendall(struct.pack("III", 1 << 31, 1, STARTED)),
    "no descriptors": lambda client, _: client.sendall(message(STARTED)),
    "a file for a stream": send_file,
    "too many descriptors": send_many_descriptors,
    "two answers": start_twice,
    "escapes in an error": lambda client, _: client.sendall(
        message(FAILED, field(1, b"\x1b]0;x\a\0"))
    ),
    "a field past its end": lambda client, _: client.sendall(
        message(FAILED, struct.pack("II", 1, 999))
    ),
    "a flood": lambda client, _: client.sendall(
        b"".join(
            message(kind, number=n)
            for n in range(2, 999)
            for kind in (EXITED, CONNECTED, LISTENING, ACCEPTED)
        )
    ),
}


@contextlib.contextmanager
def fake_init(box, greeting, answer):
    """Yields a list that gets an item for each request that reached the stand-in."""
    box.sbx("stop", "demo")
    path = box.state / "sandboxes" / "demo" / "init.sock"
    path.unlink()
    requests = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client, contextlib.suppress(OSError):
                    client.sendall(greeting)
                    requests.append(client.recv(65536))
                    answer(client)

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        yield requests
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_ends_one_connection(box, lie):
    canary = box.root / "canary"
    canary.write_text("canary")
    box.create("other")
    bystander = box.hold("other.sbx")
    with fake_init(box, hello(), lambda client: LIES[lie](client, canary)) as requests:
        results = [
            box.ssh("demo.sbx", "true", check=False),
            box.sbx("exec", "demo", "true", check=False),
        ]
    assert len(requests) == 2 and all(requests)
    for result in results:
        assert result.returncode in (125, 255)
        assert result.stdout == "" and "\x1b" not in result.stderr
    assert bystander.communicate(b"alive\n")[0] == b"alive\n"


def test_another_version(box):
    with fake_init(box, hello(99), lambda client: None):
        assert "sbx stop demo" in box.fails("exec", "demo", "true", status=125)


def test_a_stall_after_the_greeting(box):
    with fake_init(box, hello(), lambda client: client.recv(1)):
        assert "did not start the command" in box.fails("exec", "demo", "true", status=125)
