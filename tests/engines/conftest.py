import subprocess

import pytest

import engine
from harness import Instance
from world import World

collect_ignore = ["test_containers.py" if engine.IS_CLOUD else "test_cloud.py"]
# `other` is runc by a name that makes sbx use a trunk. Pods always have one.
RUNTIMES = [engine.RUNTIME] if engine.IS_CLOUD or engine.RUNTIME else [None, "other"]


@pytest.fixture
def site(fresh):
    """A new installation that reaches the engine, with SSH set up."""
    engine.attach(fresh).setup()
    return fresh


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def shared(runtime):
    """The sandbox `demo`, in an image that has only BusyBox."""
    instance = Instance()
    try:
        instance.setup()
        instance.sbx("settings", "set", "ssh.remoteForward", "*")
        engine.create(instance, "demo", "-e", "TOKEN=not-for-the-engine", runtime=runtime)
        yield instance
    finally:
        instance.close()


@pytest.fixture
def wired():
    """A made-up internet, from which the cluster can be reached too."""
    world = World()
    try:
        if engine.IS_CLOUD:
            pid = world.servers.pid
            pair = f"ip link add w{pid} up master pods type veth peer name out netns {pid}"
            subprocess.run(pair.split(), check=True)
            world.run(["sh", "-ec", "ip address add 10.77.0.200/24 dev out; ip link set out up"])
        yield engine.attach(world)
    finally:
        world.close()
