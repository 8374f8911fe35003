"""A seeded mix of channel operations on one connection. SBX_TEST_SEED runs another seed."""

import hashlib
import os
import random

import pytest

from . import peer

SEEDS = [int(os.environ["SBX_TEST_SEED"])] if "SBX_TEST_SEED" in os.environ else range(4)
STEPS = 250
MAX_OPEN = 8
PROGRAMS = {
    "stdout": "echo; exec cat",
    "stderr": "echo; exec cat >&2",
    "pty": "stty raw -echo; tty; exec cat",
}


def digest(data):
    return hashlib.sha256(data).hexdigest()


class Echo:
    """A channel that sends back what it is given."""

    def __init__(self, client, kind, window, packet):
        self.kind, self.sent = kind, bytearray()
        if kind == "forward":
            self.channel = client.dial(peer.ECHO, window=window, packet=packet)
        else:
            self.channel = client.start(PROGRAMS[kind], kind == "pty", window=window, packet=packet)
            self.tty = self.channel.expect(b"\n").decode().strip()

    @property
    def received(self):
        return self.channel.err if self.kind == "stderr" else self.channel.out

    def drain(self):
        self.channel.resume().wire.until(lambda: len(self.received) >= len(self.sent))


class Mix:
    """Only the seed decides what happens, so both servers get the same operations."""

    def __init__(self, target, seed):
        self.client = target.wire()
        self.random = random.Random(seed)
        self.echoes = []
        self.observed, self.expected = [], []

    def run(self):
        weights = {
            self.open: 4,
            self.write: 12,
            self.stall: 2,
            self.resume: 2,
            self.resize: 2,
            self.eof: 1,
            self.signal: 1,
            self.close: 1,
            self.rekey: 0.5,
        }
        for operation in self.random.choices(list(weights), weights.values(), k=STEPS):
            if not self.echoes:
                self.open(None)
            operation(self.random.choice(self.echoes))
        while self.echoes:
            self.eof(self.echoes[0])
        return self.observed, self.expected

    def record(self, what, observed, expected):
        self.observed.append((what, observed))
        self.expected.append((what, expected))

    def ended(self, echo, how, status):
        self.echoes.remove(echo)
        self.record(
            f"{echo.kind} ended by {how}",
            (echo.channel.finish()[0], digest(echo.received)),
            (status, digest(echo.sent)),
        )

    def open(self, _):
        if len(self.echoes) < MAX_OPEN:
            choice = self.random.choice
            self.echoes.append(
                Echo(
                    self.client,
                    choice([*PROGRAMS, "forward"]),
                    choice([5000, 70000, 2 << 20]),
                    choice([4096, 32768]),
                )
            )

    def write(self, echo):
        largest = self.random.choice([10, 5000, 60000 if echo.kind == "pty" else 400000])
        data = self.random.randbytes(self.random.randint(1, largest))
        echo.sent += data
        echo.channel.write(data)

    def stall(self, echo):
        echo.channel.stalled = True

    def resume(self, echo):
        echo.channel.resume()

    def resize(self, echo):
        rows, columns = self.random.randint(1, 999), self.random.randint(1, 999)
        echo.channel.tell("window-change", columns, rows, 0, 0)
        if echo.kind == "pty":
            self.record(
                "size", self.client.run(f"stty -F {echo.tty} size")[1], b"%d %d\n" % (rows, columns)
            )

    def eof(self, echo):
        if echo.kind == "pty":
            return self.signal(echo)
        echo.channel.eof().resume()
        self.ended(echo, "EOF", None if echo.kind == "forward" else 0)

    def signal(self, echo):
        if echo.kind == "forward":
            return self.eof(echo)
        name = self.random.choice(["HUP", "INT", "KILL", "TERM", "USR1"])
        # Only an echo shows that cat runs. A shell that still waits for tty would ignore INT.
        self.write(echo)
        echo.drain()
        echo.channel.tell("signal", name).resume()
        self.ended(echo, "a signal", name)

    def close(self, echo):
        """With data in flight, so only a part of it comes back."""
        if echo.kind == "pty":
            # sshd never closes a pty that is too full to take the rest of its input.
            echo.drain()
        self.echoes.remove(echo)
        echo.channel.close().wait("close")
        self.record(f"{echo.kind} closed", echo.sent.startswith(echo.received), True)

    def rekey(self, _):
        self.client.transport.renegotiate_keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_mix(on_each, seed):
    ((sshd, expected), _), ((sbx, _), _), ((lane, _), _) = on_each(
        lambda target: Mix(target, seed).run()
    )
    assert sshd == expected, "the model is wrong about sshd"
    assert sbx == lane == expected
