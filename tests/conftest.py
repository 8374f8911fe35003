import os
import signal
import tempfile

import pytest

pytest.register_assert_rewrite("harness", "world")

from harness import IS_ROOT, Instance, remove_tree  # noqa: E402
from repository import make_repository  # noqa: E402
from world import World  # noqa: E402


def pytest_configure(config):
    # A background job ignores these, as would all that it starts. A handler is not inherited.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    if "SBX_TEST_BASES" not in os.environ:
        bases = os.environ["SBX_TEST_BASES"] = tempfile.mkdtemp(prefix="sbx-bases-")
        config.add_cleanup(lambda: remove_tree(bases))


def pytest_collection_modifyitems(config, items):
    """Some behaviour exists only for root, and some only for others. setup/check runs as both."""
    other = "ordinary_user" if IS_ROOT else "root"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture
def fresh():
    """A new installation, on which nothing has been run."""
    instance = Instance()
    yield instance
    instance.close()


@pytest.fixture
def box(fresh):
    """SSH is set up, and the sandbox `demo` runs on the project folder."""
    fresh.setup()
    fresh.create()
    return fresh


@pytest.fixture
def repo(fresh):
    """The project folder is a git repository with one commit."""
    return make_repository(fresh)


@pytest.fixture
def world():
    """A new installation whose only network is a made-up one."""
    instance = World()
    yield instance
    instance.close()


@pytest.fixture
def online(world):
    """The sandbox `demo` runs in that network, and may reach api.test and other.test."""
    world.allow("api.test,other.test")
    world.create()
    return world
