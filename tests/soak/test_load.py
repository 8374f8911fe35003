"""One daemon under three kinds of load. After each, it and every init hold what they did before."""

import collections
import hashlib
import json
import os
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from differential.wire import Wire
from harness import TIMEOUT, Instance, free_port, wait_until

pytestmark = pytest.mark.timeout(3600)

SEED = int(os.environ["SBX_TEST_SEED"])
SANDBOXES, AT_ONCE, CHANNELS, IN_A_ROW = (
    max(2, size * int(os.environ["SBX_SOAK_PERCENT"]) // 100) for size in (200, 2000, 500, 100_000)
)
CLIENT = Path(__file__).with_name("client")
CLIENTS = 4
ECHO_PORT = 7007
ECHO = f"""import contextlib, os, socket, threading
def echo(client):
    with client, contextlib.suppress(OSError):
        client.sendall(b"R")
        while data := client.recv(65536): client.sendall(data)
server = socket.create_server(("127.0.0.1", {ECHO_PORT}), backlog=1024)
if os.fork(): os._exit(0)
os.closerange(0, 3)
while True: threading.Thread(target=echo, args=server.accept()[:1]).start()"""
# What malloc may keep. Per connection of the row, the first is 42 bytes.
DAEMON_SLACK_KIB, INIT_SLACK_KIB = 4096, 256

Usage = collections.namedtuple("Usage", "descriptors threads children kib")


def usage(pid):
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    # Init lets nobody list its descriptors.
    descriptors = (process / "fd").stat().st_size
    assert descriptors > 0, "counting descriptors needs Linux 6.2"
    children = (process / "task" / str(pid) / "children").read_text().split()
    return Usage(descriptors, int(status["Threads"]), len(children), int(status["RssAnon"][:-2]))


class Site(Instance):
    def fill(self):
        self.names = [f"box-{number}" for number in range(SANDBOXES)]
        self.next_number = SEED << 32
        self.setup()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(self.add_sandbox, self.names))
        self.daemon = self.daemon_pid()
        self.inits = [self.init_pid(name) for name in self.names]
        self.is_sanitized = "libtsan" in Path(f"/proc/{self.daemon}/maps").read_text()
        # Libraries and the pool of threads set themselves up at first use.
        self.finish(self.start_clients("row", max(200, SANDBOXES * 3)))
        self.baseline = self.await_rest()
        self.report("at first", self.baseline)

    def add_sandbox(self, name):
        self.create(name)
        self.sbx("exec", name, "python3", "-Sc", ECHO)

    def start_clients(self, mode, count):
        clients = []
        for share in (len(range(index, count, CLIENTS)) for index in range(CLIENTS)):
            argv = [CLIENT, mode, self.next_number, share, self.state, self.config, *self.names]
            clients.append(self.start(argv, stderr=None))
            self.next_number += share
        return clients

    def finish(self, clients):
        counts = collections.Counter()
        for client in clients:
            client.stdin.close()
        for client in clients:
            said = client.stdout.read()
            assert client.wait() == 0
            counts.update(json.loads(said))
        return dict(counts)

    def measure(self):
        return [usage(pid) for pid in (self.daemon, *self.inits)]

    def await_rest(self):
        """The daemon gives memory back 2 s after a connection, so rest is 3 s without a change."""
        before = None
        for _ in range(TIMEOUT // 3):
            if (now := self.measure()) == before:
                return now
            before = now
            time.sleep(3)
        pytest.fail("the daemon or an init does not come to rest")

    def report(self, when, usages):
        inits = Usage(*map(sum, zip(*usages[1:])))
        print(f"\n{when}:\n  daemon {usages[0]}\n  {len(self.inits)} inits {inits}", flush=True)

    def check_baseline(self):
        def counts(usages):
            return [each[:3] for each in usages]

        try:
            wait_until(lambda: counts(self.measure()) == counts(self.baseline), "the first counts")
        finally:
            self.report("afterwards", now := self.await_rest())
        assert self.daemon_pid() == self.daemon
        daemon, *inits = (after.kib - before.kib for after, before in zip(now, self.baseline))
        assert max(inits) <= INIT_SLACK_KIB
        assert daemon <= DAEMON_SLACK_KIB or self.is_sanitized


@pytest.fixture(scope="module")
def filled():
    site = Site()
    try:
        site.fill()
        yield site
    finally:
        site.close()


@pytest.fixture
def site(filled):
    began = time.monotonic()
    yield filled
    print(f"took {time.monotonic() - began:.0f} s")
    filled.check_baseline()


def test_many_at_once(site):
    clients = site.start_clients("hold", AT_ONCE)
    for client in clients:
        assert client.stdout.read(5) == b"held\n"
    held = site.measure()
    site.report(f"{AT_ONCE} connections at once", held)
    assert sum(each.descriptors for each in held[1:]) >= AT_ONCE + sum(
        each.descriptors for each in site.baseline[1:]
    )
    print(site.finish(clients))


def noise(count):
    dice = random.Random(SEED)
    return [dice.randbytes(dice.randrange(1, 256 << 10)) for _ in range(count)]


def test_channels_on_one_connection(site):
    transport = site.transport(f"{site.names[0]}.sbx")
    wire, sent = Wire(transport), noise(CHANNELS)
    channels = [
        wire.dial(ECHO_PORT) if number % 2 else wire.start("printf R; exec cat")
        for number in range(CHANNELS)
    ]
    site.report(f"{CHANNELS} channels", site.measure())
    for channel, data in zip(channels, sent):
        channel.write(data).eof()
    for number, (channel, data) in enumerate(zip(channels, sent)):
        status, out, err = channel.finish()
        assert (status, err) == (None if number % 2 else 0, b"")
        assert hashlib.sha256(out).digest() == hashlib.sha256(b"R" + data).digest()
    transport.close()


@pytest.mark.parametrize("lane", ["", ".fast"])
def test_forwarded_connections_of_one_ssh(site, lane):
    port = free_port()
    ssh = site.hold(f"{site.names[0]}{lane}.sbx", f"-L{port}:localhost:{ECHO_PORT}")
    clients = [socket.create_connection(("127.0.0.1", port), TIMEOUT) for _ in range(CHANNELS)]
    assert [client.recv(1) for client in clients] == [b"R"] * CHANNELS

    def exchange(client, data):
        with client, client.makefile("rb") as echo:
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            return hashlib.sha256(echo.read()).digest() == hashlib.sha256(data).digest()

    with ThreadPoolExecutor(32) as pool:
        assert all(pool.map(exchange, clients, noise(CHANNELS)))
    assert ssh.communicate(timeout=TIMEOUT) == (b"", b"") and ssh.returncode == 0


def test_many_in_a_row(site):
    counts = collections.Counter()
    for tenth in range(1, 11):
        counts.update(site.finish(site.start_clients("row", IN_A_ROW // 10)))
        print(f"\n{IN_A_ROW // 10 * tenth} in a row: {dict(counts)}", end="", flush=True)
    print()
