"""A sandbox must not reach the host's cgroups, even those that become its user's while it runs."""

import os
from pathlib import Path

import pytest

from harness import wait_until

CHANGE = (
    "unshare -UrmC sh -c 'mount -t cgroup2 none /mnt && mkdir /mnt/other/x && rmdir /mnt/other/x'"
)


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
def test_a_group_that_is_delegated_later(group, fresh):
    enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec "$@"', group]
    fresh.run([*enter, "sbx", "daemon", "start", "-d"])
    fresh.create()
    user = (fresh.state / "sandboxes/demo/home").stat().st_uid
    os.chown(group / "other", user, user)
    unconfined = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    fresh.run([*enter, *unconfined, "sh", "-c", CHANGE], cwd="/")
    assert "mount: /mnt: permission denied" in fresh.inside(f"{CHANGE} 2>&1", check=False)


def test_programs_that_ask_for_a_cgroup_namespace_keep_the_sandboxs(box):
    show = "readlink /proc/self/ns/cgroup /proc/self/ns/uts"
    ways = ["", "unshare -UCu", "bwrap --unshare-all --bind / / --proc /proc", "sudo unshare -Cu"]
    said = box.inside("; ".join(f"{way} {show}" for way in ways)).split()
    assert said[::2] == said[:1] * len(ways) and said[1] not in said[3::2]
