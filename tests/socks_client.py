"""The part of SOCKS 5 that editors speak to `ssh -D`."""

import socket
import struct

from harness import TIMEOUT


def socks_connect(proxy_port, port):
    """A socket to that port on 127.0.0.1, as seen from the far end of the proxy."""
    stream = socket.create_connection(("127.0.0.1", proxy_port), TIMEOUT)
    with stream.makefile("rb") as replies:
        stream.sendall(b"\5\1\0")
        assert replies.read(2) == b"\5\0"
        stream.sendall(b"\5\1\0\1" + socket.inet_aton("127.0.0.1") + struct.pack("!H", port))
        assert replies.read(10)[:2] == b"\5\0"
    return stream
