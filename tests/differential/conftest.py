import os
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import engine
from harness import Instance, wait_until

from . import reference
from .target import Target

# A sandbox for each lane, since a case runs on every server at once.
HOSTS = {"demo": "demo.sbx", "lane": "lane.fast.sbx"}


def connect_tcp(address):
    connection = socket.create_connection(address)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


@pytest.fixture(scope="session")
def targets():
    """sshd and both lanes of sbx, configured alike, and shared by all cases."""
    box = Instance()
    try:
        box.setup()
        for sandbox in HOSTS:
            engine.create_like_local(box, sandbox) if engine.NAME else box.create(sandbox)
        box.sbx("settings", "set", "ssh.remoteForward", "*")
        box.sbx("settings", "set", "ssh.acceptEnv", "APP_*")
        sshd = reference.Reference(box)
        yield (
            Target(box, reference.HOST, lambda: connect_tcp(sshd.address), sshd.key),
            *(Target(box, host, partial(box.stream, host), sshd.key) for host in HOSTS.values()),
        )
    finally:
        box.close()


@pytest.fixture(scope="session")
def count_descriptors(targets):
    folder = f"/proc/{targets[-1].instance.daemon_pid()}/fd"
    return lambda: len(os.listdir(folder))


@pytest.fixture
def on_each(targets, count_descriptors):
    """Runs an action on every server at once, and returns what was observed of each."""
    before = count_descriptors()
    with ThreadPoolExecutor(len(targets)) as pool:
        yield lambda action: list(pool.map(lambda target: target.observe(action), targets))
    wait_until(lambda: count_descriptors() <= before, "the daemon to close its descriptors")
