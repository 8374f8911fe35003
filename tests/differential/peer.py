"""
The far ends of forwards. It runs on both servers as a program, and in the tests as a module.

    peer.py serve             listens on the ports below
    peer.py dial HOST PORT    sends stdin, half-closes, and prints the reply
"""

import contextlib
import hashlib
import socket
import struct
import sys
import threading

ECHO, COUNT, DIGEST, GREET, FLOOD, DEAF, RESET, RECORD, SPEAK_FIRST = range(7001, 7010)
ONLY_IPV6, OTHER_LOOPBACK, CLOSED = range(7010, 7013)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def exchange(connection, data):
    """Sends and half-closes while it reads, so that an echo cannot block it."""

    def send():
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)

    sender = threading.Thread(target=send)
    sender.start()
    reply = read_all(connection)
    sender.join()
    return reply


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def count(connection):
    connection.sendall(b"%d" % len(read_all(connection)))


def digest(connection):
    connection.sendall(hashlib.sha256(read_all(connection)).hexdigest().encode())


def greet(connection):
    connection.sendall(b"hello")


def flood(connection):
    while True:
        connection.sendall(bytes(65536))


def deaf(connection):
    threading.Event().wait()


def reset(connection):
    connection.recv(1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def record(connection):
    heard = read_all(connection)
    with open("heard", "wb") as file:
        file.write(heard)


def speak_first(connection):
    greet(connection)
    connection.shutdown(socket.SHUT_WR)
    record(connection)


def serve(listener, handler):
    """Serves in the background until the listener is shut down."""

    def handle(connection):
        with connection, contextlib.suppress(ConnectionError):
            handler(connection)

    def accept():
        with listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=handle, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def serve_all():
    handlers = {
        ECHO: echo,
        COUNT: count,
        DIGEST: digest,
        GREET: greet,
        FLOOD: flood,
        DEAF: deaf,
        RESET: reset,
        RECORD: record,
        SPEAK_FIRST: speak_first,
    }
    for port, handler in handlers.items():
        serve(socket.create_server(("127.0.0.1", port)), handler)
    serve(socket.create_server(("::1", ONLY_IPV6), family=socket.AF_INET6), count)
    serve(socket.create_server(("127.0.0.2", OTHER_LOOPBACK)), count)
    print("ready", flush=True)
    sys.stdin.read()


def dial(host, port):
    with socket.create_connection((host, port)) as connection:
        sys.stdout.buffer.write(exchange(connection, sys.stdin.buffer.read()))


if __name__ == "__main__":
    {"serve": serve_all, "dial": dial}[sys.argv[1]](*sys.argv[2:])
