import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Instance, wait_until

from . import reference
from .target import Target

SANDBOX = "demo"
HOST = f"{SANDBOX}.sbx"


def connect_tcp(address):
    connection = socket.create_connection(address)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


@pytest.fixture(scope="session")
def targets():
    """sshd and sbx, configured alike, and shared by all cases."""
    box = Instance()
    try:
        box.setup()
        box.create(SANDBOX)
        box.sbx("settings", "set", "ssh.remoteForward", "*")
        box.sbx("settings", "set", "ssh.acceptEnv", "APP_*")
        sshd = reference.Reference(box)
        yield (
            Target(box, reference.HOST, lambda: connect_tcp(sshd.address), sshd.key),
            Target(box, HOST, lambda: box.stream(HOST), sshd.key),
        )
    finally:
        box.close()


@pytest.fixture(scope="session")
def count_descriptors(targets):
    folder = f"/proc/{targets[-1].instance.daemon_pid()}/fd"
    return lambda: len(os.listdir(folder))


@pytest.fixture
def on_both(targets, count_descriptors):
    """Runs an action on sshd and sbx at once, and returns what was observed of each."""
    before = count_descriptors()
    with ThreadPoolExecutor(len(targets)) as pool:
        yield lambda action: list(pool.map(lambda target: target.observe(action), targets))
    wait_until(lambda: count_descriptors() <= before, "the daemon to close its descriptors")
