"""A machine of the test's own: namespaces in which every process, port and mount is ours."""

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from faults.tracer import libc, program_of
from harness import IS_ROOT, wait_until

REMOUNT, PR_CAP_AMBIENT, CLEAR_ALL = 32, 47, 4
ROOMY = "size=2g,nr_inodes=1m"
# The shell stays, as the process that reaps orphans.
BOOT = f'ip link set lo up; mount -t tmpfs -o {ROOMY},mode=755 disk "$TMPDIR"; "$@"; exit'


@contextlib.contextmanager
def boot(module, *args):
    """Starts a module of the tests there. Its temporary files are on a small disk."""
    user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
    unshare = ["unshare", *user, "--net", "--pid", "--kill-child", "--mount-proc"]
    argv = [*unshare, "sh", "-ec", BOOT, "sh", sys.executable, "-B", "-m", module, *args]
    with tempfile.TemporaryDirectory(prefix="sbx-disk-") as disk:
        env = {"PATH": "/usr/bin:/bin:/usr/sbin", "TMPDIR": disk, "SBX_TEST_BASES": f"{disk}/bases"}
        env["SBX_PREFIX"] = os.environ["SBX_PREFIX"]
        tests = Path(__file__).parent.parent
        with subprocess.Popen(argv, env=env, cwd=tests, stdout=subprocess.PIPE) as child:
            try:
                yield child
            finally:
                child.kill()


def begin():
    assert os.getppid() == 1 and "faults." in Path("/proc/1/cmdline").read_text()
    # An ordinary user's programs get none of the capabilities that the namespace gave us.
    assert libc.prctl(*map(ctypes.c_ulong, (PR_CAP_AMBIENT, CLEAR_ALL, 0, 0, 0))) == 0
    os.mkdir(os.environ["SBX_TEST_BASES"])


class Process(NamedTuple):
    pid: int
    role: str
    sandbox: str
    is_asleep: bool


def describe(pid):
    proc = Path(f"/proc/{pid}")
    status = dict(line.split(":\t", 1) for line in (proc / "status").read_text().splitlines())
    if status["State"][0] in "ZX":
        return None
    role, ids = program_of(pid), status["NSpid"].split()
    words = [word for word in (proc / "cmdline").read_text().split("\0")[1:] if word[:2] != "--"]
    if len(ids) > 1:
        words = [os.readlink(proc / "ns/pid")]
        role = "copier" if role == "sbx-init" and ids[-1] != "1" else role
    elif role == "sbx-launch" and os.path.realpath(proc / "fd/3").endswith("/warden"):
        role = "warden"
    elif role == "sbx-wait":
        words = words[2:]
    return Process(pid, role, "".join(words[:1]), status["State"][0] == "S")


def processes():
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            found.append(describe(pid) if pid not in (1, os.getpid(), os.getppid()) else None)
        except OSError:
            found.append(Process(pid, "ending", "", False))
    return list(filter(None, found))


def settle():
    """Waits until only those that are meant to last are left, and idle. Returns them."""
    lasting = {"sbxd", "sbx-init", "sbx-wait", "sbx-bridge", "warden", "sleep"}
    looks = [None]

    def is_calm():
        looks[:] = looks[-1], processes()
        roles = [process.role for process in looks[1] if process.is_asleep]
        is_idle = len(roles) == len(looks[1]) and lasting >= set(roles) and roles.count("sbxd") < 2
        return is_idle and looks[0] == looks[1]

    try:
        wait_until(is_calm, "calm")
    except AssertionError:
        raise AssertionError(f"processes are left: {looks[1]}") from None
    return looks[1]


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def halt():
    """Ends every process, as a power cut does."""
    while running := processes():
        kill(process.pid for process in running)


def resize_disk(options):
    """Returns False if more than that is in use."""
    disk = os.environ["TMPDIR"].encode()
    return libc.mount(None, disk, None, ctypes.c_ulong(REMOUNT), options.encode()) == 0


def fill_disk(what):
    def shrink():
        disk = os.statvfs(os.environ["TMPDIR"])
        blocks, inodes = disk.f_blocks - disk.f_bfree, disk.f_files - disk.f_ffree
        return resize_disk(f"nr_blocks={blocks}" if what == "blocks" else f"nr_inodes={inodes}")

    # Programs that are not traced may write in between.
    wait_until(shrink, "the disk to fill")


def limit_descriptors(pid, count):
    with contextlib.suppress(ProcessLookupError):
        _, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (count or hard, hard))


def exhaust_descriptors(pid, spare):
    taken = set(map(int, os.listdir(f"/proc/{pid}/fdinfo")))
    limit_descriptors(pid, sorted(set(range(len(taken) + spare + 1)) - taken)[spare])


def relieve():
    assert resize_disk(ROOMY)
    for process in processes():
        limit_descriptors(process.pid, None)


def mounts():
    return Path("/proc/self/mountinfo").read_text().count("\n")


def cgroups(ids):
    """Those of these sandboxes. Each lies at or above our own group."""
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        own = Path("/sys/fs/cgroup", controllers, own.lstrip("/"))
        found += [folder / f"sbx-{id}" for folder in (own, *own.parents) for id in ids]
    return list(filter(Path.exists, found))
