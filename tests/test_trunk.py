"""The host's end of a trunk, fed what a hostile sandbox could send."""

import socket
import struct

import pytest
from harness import PREFIX, TIMEOUT

MESSAGE, EGRESS, DATA = 4, 6, 7
CHUNK = bytes(128 << 10)


def frame(kind, number, body=b"", size=None):
    return struct.pack("=3I", kind, number, len(body) if size is None else size) + body


@pytest.mark.parametrize(
    "frames, reason",
    [
        ([frame(DATA, 1, size=1 << 31)], "a frame is too large"),
        ([frame(MESSAGE, 1, b"x")], "a message is cut short"),
        ([frame(MESSAGE, 1, bytes(5000))], "a reply is too large"),
        ([frame(EGRESS, 1)] * 2, "two with one id"),
        ([frame(EGRESS, 1), *[frame(DATA, 1, CHUNK)] * 64], "overran its window"),
        ([frame(99, 1, b"x"), frame(DATA, 5, CHUNK), frame(DATA, 1, size=9)], "has gone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_far_end_that_breaks_the_rules_ends_only_its_trunk(fresh, frames, reason):
    ours, theirs = socket.socketpair()
    with ours, theirs, socket.socket(socket.AF_UNIX) as unread_proxy:
        unread_proxy.bind(str(fresh.root / "egress.sock"))
        unread_proxy.listen()
        argv = ["sh", "-c", 'exec "$@" 3</dev/null 4<&0 5</dev/null', "sh"]
        near = fresh.start([*argv, PREFIX / "libexec/sbx/sbx-trunk", fresh.root], stdin=theirs)
        theirs.close()
        try:
            ours.sendall(b"".join(frames))
            ours.shutdown(socket.SHUT_WR)
        except (BrokenPipeError, ConnectionResetError):
            pass
        assert near.wait(TIMEOUT) == 1
        assert reason in near.stderr.read().decode()
