"""A sandbox that mounts a cgroup file system must find nothing of the host's that it can change."""

import os
from pathlib import Path

import pytest

from harness import IS_ROOT, wait_until

MOUNT = "mkdir -p /tmp/c; mount -t cgroup2 none /tmp/c && echo mounted"
BY_CLONE = "bwrap --unshare-user --unshare-cgroup --bind / / echo cloned"


@pytest.fixture
def group():
    """A version 2 group of the test's own, with the subgroup `other`."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    tops = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    if not tops or not os.access(tops[0] + own, os.W_OK):
        pytest.skip("no version 2 cgroup is delegated to this user")
    path = Path(tops[0] + own) / f"test-{os.getpid()}"
    (path / "other").mkdir(parents=True)
    yield path
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text(), "an empty group")
    (path / "other").rmdir()
    path.rmdir()


def test_the_hosts_groups_cannot_be_mounted(group, fresh):
    fresh.run(["sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec sbx daemon start -d', group])
    fresh.create()
    if IS_ROOT:
        # Without a group that the sandbox's user owns, there is nothing to refuse.
        assert fresh.inside(f"unshare -UrmC sh -c '{MOUNT}'; {BY_CLONE}") == "mounted\ncloned\n"
        os.chown(group / "other", (fresh.state / "sandboxes/demo/home").stat().st_uid, -1)
    else:
        # It has a group of its own, unless a further one is forbidden.
        look = f"unshare -UrmC sh -c '{MOUNT}; find /tmp/c -type d; grep -cx 0 /tmp/c/cgroup.procs'"
        assert fresh.inside(look, check=False) == "mounted\n/tmp/c\n0\n"
        (group / "cgroup.max.descendants").write_text("1")
    fresh.sbx("stop", "demo")
    for script in (f"unshare -UrmC sh -c '{MOUNT}'", f"unshare -Urm sh -c '{MOUNT}'", BY_CLONE):
        assert fresh.inside(script, check=False) == ""
    assert fresh.inside("bwrap --unshare-user --unshare-pid --bind / / echo ok") == "ok\n"
