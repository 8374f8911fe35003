"""Limits on memory, CPU, processes and disk. Every loop here ends by itself."""

import os
from pathlib import Path

import pytest

from harness import IS_ROOT, read_until

THREADS = """import threading as t, sys
t.stack_size(1 << 16); go = t.Event(); count = 0
try:
    while count < int(sys.argv[1]): t.Thread(target=go.wait, daemon=True).start(); count += 1
except RuntimeError: pass
print(count, flush=True); import os; os._exit(0)"""
SPIN = """import time
began = time.time()
while time.process_time() < 0.3: pass
print(time.time() - began)"""


def groups_of(box):
    return {Path(path) for path in (box.state / "sandboxes/demo/cgroups").read_text().split()}


def test_processes_are_bounded_without_flags(box):
    assert 8000 < int(box.sbx("exec", "demo", "python3", "-c", THREADS, "9000").stdout) < 8192
    assert box.inside("sudo bash -c 'ulimit -Hu 9000' 2>/dev/null || echo refused") == "refused\n"


def test_limits_hold_or_creation_says_why(fresh):
    """Root can always make cgroups; an ordinary user only where they are delegated."""
    flags = ["--memory", "64m", "--cpus", "0.1", "--pids", "20"]
    created = fresh.sbx("create", "--name", "demo", *flags, "shell", check=IS_ROOT)
    if created.returncode != 0:
        assert "cannot enforce the memory limit" in created.stderr and "hint:" in created.stderr
        assert fresh.json("ls") == []
        return
    assert fresh.json("inspect", "demo")["limits"] == {"memory": 64 << 20, "cpus": 0.1, "pids": 20}
    for _ in range(2):
        assert int(fresh.sbx("exec", "demo", "python3", "-c", THREADS, "50").stdout) < 20
        groups = groups_of(fresh)
        fresh.sbx("stop", "demo")
        assert not any(group.exists() for group in groups)
    fresh.fails("exec", "demo", "python3", "-c", "b'x' * (256 << 20)", status=137)
    # A busy machine can only make this longer.
    assert float(fresh.sbx("exec", "demo", "python3", "-c", SPIN).stdout) > 2


@pytest.mark.parametrize(
    "flag", ["--memory=1", "--memory=lots", "--cpus=-1", "--cpus=nan", "--pids=0"]
)
def test_bad_limits(fresh, flag):
    assert flag.split("=")[0] + " takes" in fresh.fails("create", flag, "shell")


def test_a_full_disk_leaves_nothing_half_made(fresh):
    script = f"mount -t tmpfs -o size=2m,mode=700 small {fresh.state}; echo ready; exec cat"
    user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
    holder = fresh.start(["unshare", *user, "--mount", "sh", "-ec", script])
    read_until(holder.stdout, b"ready")
    enter = [
        "nsenter",
        "-t",
        holder.pid,
        "-m",
        *([] if IS_ROOT else ["-U", "--preserve-credentials"]),
    ]
    state = Path(f"/proc/{holder.pid}/root{fresh.state}")

    def sbx(*args):
        return fresh.run([*enter, "sbx", *args], check=False)

    def fails_for_space(*args):
        result = sbx(*args)
        assert result.returncode == 1 and "No space left" in result.stderr, result
        assert os.listdir(state / "scratch") == []

    try:
        (fresh.project / "large").write_bytes(bytes(4 << 20))
        fresh.run(["tar", "cf", "large.tar", "large"])
        fails_for_space("create", "--name", "demo", "shell")
        fails_for_space("create", "--name", "demo", "-t", fresh.project / "large.tar", "shell")
        assert sbx("ls", "-q").stdout == ""
        (state / "bases").rmdir()
        (state / "bases").symlink_to(os.environ["SBX_TEST_BASES"])
        assert sbx("create", "--name", "demo", "shell").returncode == 0
        fails_for_space("cp", fresh.project / "large", "demo:/home/agent")
        assert "large" not in sbx("exec", "demo", "ls", "/home/agent").stdout
        sbx("exec", "demo", "sh", "-c", "cat /dev/zero >~/filler")
        fails_for_space("create", "--name", "other", "shell")
        assert sbx("rm", "--force", "demo").returncode == 0
        assert sbx("create", "--name", "other", "shell").returncode == 0
    finally:
        sbx("rm", "--all", "--force")
        sbx("daemon", "stop")
