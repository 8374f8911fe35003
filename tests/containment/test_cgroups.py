"""A sandbox that mounts a cgroup file system must find nothing of the host's that it can change."""

import os
from pathlib import Path

import pytest

from harness import wait_until

MOUNT = "mkdir -p /tmp/c; mount -t cgroup2 none /tmp/c && echo mounted"
BY_CLONE = "bwrap --unshare-user --unshare-cgroup --bind / / echo cloned"


@pytest.fixture
def group():
    """A version 2 group of the test's own, with the subgroup `other`."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    tops = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    assert tops, "the test needs a cgroup2 file system"
    path = Path(tops[0] + own) / f"test-{os.getpid()}"
    (path / "other").mkdir(parents=True)
    yield path
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text(), "an empty group")
    (path / "other").rmdir()
    path.rmdir()


@pytest.mark.root
def test_the_hosts_groups_cannot_be_mounted(group, fresh):
    fresh.run(["sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec sbx daemon start -d', group])
    fresh.create()
    # Without a group that the sandbox's user owns, there is nothing to refuse.
    assert fresh.inside(f"unshare -UrmC sh -c '{MOUNT}'; {BY_CLONE}") == "mounted\ncloned\n"
    os.chown(group / "other", (fresh.state / "sandboxes/demo/home").stat().st_uid, -1)
    fresh.sbx("stop", "demo")
    for script in (f"unshare -UrmC sh -c '{MOUNT}'", f"unshare -Urm sh -c '{MOUNT}'", BY_CLONE):
        assert fresh.inside(script, check=False) == ""
    assert fresh.inside("bwrap --unshare-user --unshare-pid --bind / / echo ok") == "ok\n"
