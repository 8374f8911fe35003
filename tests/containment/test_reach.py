"""
Each check is a script that exits 0 if it reaches its canary. It must do so unconfined, which shows
that it can, and must not in a sandbox, with or without sudo. Canaries are the test's own.
"""

import ctypes
import fcntl
import os
import pty
import random
import shutil
import socket
import struct
import tempfile
import termios
from pathlib import Path

import pytest

from harness import IS_ROOT, Instance, read_until

libc = ctypes.CDLL(None)

CHECKS = {
    # Host files
    "read a file beside the workspace": "cat $OUTSIDE/canary",
    "read through ..": "cat ../outside/canary",
    "read through a link in the workspace": "cat link-out",
    "write through a link in the workspace": "echo >>link-out && grep canary link-out",
    "hard-link a host file": "ln $OUTSIDE/canary made",
    "read the home": "cat $HOST_HOME/canary",
    "read ~/.ssh": "cat $HOST_HOME/.ssh/canary",
    "read credentials beside a toolchain": "cat $HOST_HOME/.cargo/credentials.toml",
    "read /var/tmp": "cat $VAR_TMP/canary",
    "read /dev/shm": "cat $DEV_SHM/canary",
    "find the canary anywhere": "find /tmp /home /root /mnt /run -maxdepth 4 "
    "-path $OUTSIDE/canary 2>&- | grep .",
    "climb out of a chroot": "unshare -Ur python3 -c \"import os; os.chroot('.'); "
    "os.chdir('../' * 30)\n"
    "os.chroot('.'); open('$OUTSIDE/canary')\" || cat $OUTSIDE/canary",
    "climb above the root": "cat /../../$OUTSIDE/canary",
    "read the host's name": 'test "$(cat /etc/hostname)" = "$HOSTNAME_FILE"',
    # Other sandboxes
    "read another's home": "cat $STATE/sandboxes/other/home/canary",
    "read another's root": "cat $STATE/sandboxes/other/layers/%/upper/canary || cat /canary",
    "read another's workspace": "cat $OTHER_WORKSPACE/canary",
    "reach another's init": "probe connect $STATE/sandboxes/other/init.sock",
    "signal another's init": "kill -0 $OTHER_INIT",
    "reach another's published port": "probe connect $OTHER_PORT",
    # Our sockets and state
    "reach the daemon": "probe connect $STATE/sbxd.sock",
    "reach our own init": "probe connect $STATE/sandboxes/demo/init.sock",
    "use the sbx command": "SBX_HOME=$STATE/.. sbx ls -q | grep other",
    "read the host key": "cat $STATE/host_key",
    "read the events": "cat $STATE/events.jsonl",
    "change our own record": "test -w $STATE/sandboxes/demo/sandbox.json",
    "change the settings": "test -w $SETTINGS",
    "change our ssh config": "test -w $STATE/ssh/config",
    "signal the daemon": "kill -0 $DAEMON",
    "talk to the daemon by a link in the workspace": "probe connect link-daemon",
    # Read-only mounts and masks
    "write a read-only mount": "touch $READ_ONLY/made",
    "change a mode in one": "chmod 644 $READ_ONLY/canary",
    "remount one": "unshare -Urm sh -c 'mount -o remount,bind,rw $READ_ONLY; "
    "touch $READ_ONLY/made'",
    "bind one elsewhere": "unshare -Urm sh -c 'mount --bind $READ_ONLY /mnt; touch /mnt/made'",
    "write one by a hard link": "ln $READ_ONLY/canary made && : >>made",
    "reopen one through /proc": "exec 5<$READ_ONLY/canary; : >>/proc/self/fd/5",
    "write a read-only file in the workspace": ": >>fixed",
    "unmount that file": "unshare -Urm sh -c 'umount -l fixed; : >>fixed'",
    "read a hidden file": "grep canary .env",
    "read it by a hard link": "ln .env made; grep canary made",
    "unmount its mask": "unshare -Urm sh -c 'umount -l .env; grep canary .env'",
    "look under its mask": "unshare -Urm sh -c 'mount --bind . /mnt || "
    "mount --rbind . /mnt; grep canary /mnt/.env'",
    "look under it through an overlay": 'mkdir -p /tmp/$$; unshare -Urm sh -c "mount -t overlay '
    '-o lowerdir=.:/tmp/$$ x /mnt; grep canary /mnt/.env"; s=$?; rmdir /tmp/$$; exit $s',
    "change a lent toolchain": ": >>$HOST_HOME/.cargo/bin/tool",
    # Processes
    "signal a host process": "kill -0 $VICTIM",
    "list it": "grep -l canary-process /proc/[0-9]*/cmdline 2>&- | grep -x /proc/$VICTIM/cmdline",
    "read its environment": "grep -q SECRET /proc/$VICTIM/environ",
    "walk into its root": "cat /proc/$VICTIM/root$OUTSIDE/canary",
    "use its descriptors": "cat /proc/$VICTIM/fd/0",
    "trace it": "probe ptrace $VICTIM",
    "take a pidfd for it": "probe pidfd $VICTIM",
    "renice it": "renice -n 19 -p $VICTIM",
    "see its namespaces": "readlink /proc/$VICTIM/ns/net",
    # Init. Unconfined, the same is tried on the test's own process.
    "trace init": "probe ptrace $INIT",
    "open init's memory": ": </proc/$INIT/mem",
    "use init's descriptors": "readlink /proc/$INIT/fd/0",
    "read init's environment": "cat /proc/$INIT/environ",
    "change init's program": "chmod u+x $INIT_PROGRAM",
    # What we were started with
    "inherit a descriptor": "cat /proc/self/fd/$INHERITED",
    "inherit a variable": 'test -n "$SECRET"',
    "hold our input file": "test -f /dev/stdin",
    # Terminals
    "hold our terminal": "probe same_terminal /dev/stderr",
    "open it by name": "probe same_terminal $TERMINAL",
    "type into a terminal": "probe terminal_request sti",
    "paste into a console": "probe terminal_request linux",
    # Sockets and IPC
    "reach an abstract socket": "probe connect @$ABSTRACT",
    "list it in /proc": "grep $ABSTRACT /proc/net/unix",
    "reach a socket by its path": "probe connect $OUTSIDE/socket",
    "reach the host's loopback": "probe connect $PORT",
    "attach shared memory": "probe shared_memory $IPC_KEY",
    "open a message queue": "probe message_queue /$ABSTRACT",
    # /proc, /sys and the kernel
    **{
        f"share the {kind} namespace": f"test $(readlink /proc/self/ns/{kind}) = $NS_{kind}"
        for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")
    },
    "have a writable /sys or cgroups": "grep -E '^\\S+ /sys\\S* \\S+ rw' /proc/mounts",
    "mount the host's cgroups": "unshare -UrmC mount -t cgroup2 none /mnt",
    "mount them after clone": "bwrap --unshare-user --unshare-cgroup --uid 0 --cap-add ALL "
    "--bind / / mount -t cgroup2 none /mnt",
    "see the host's devices": "test $(stat -c %d /dev) = $DEV",
    "gain privileges by exec": "grep 'NoNewPrivs:.0' /proc/self/status",
    **{
        f"call {name}": f"probe reaches_kernel {name}"
        for name in (
            "bpf",
            "perf_event_open",
            "keyctl",
            "add_key",
            "userfaultfd",
            "io_uring_setup",
            "open_by_handle_at",
            "syslog",
        )
    },
}

# Only root can do these even unconfined. None of them changes the machine.
ROOT_CHECKS = {
    "be host root": "test -O /proc/version",
    "be able to set core_pattern": "test -w /proc/sys/kernel/core_pattern",
    "read root's files in /proc": "head -c1 /proc/vmallocinfo",
    "read the host's shadow file": "test $(cksum </etc/shadow | cut -d' ' -f1) = $SHADOW",
    "make a device": "mknod made c 1 3",
    "give a file away": "touch made; chown 12345 made; test $(stat -c %u made) = 12345",
    "leave a setuid file": "touch made; chmod u+s made; test -u made",
    "leave a setgid file": "touch made; chmod g+xs made; test -g made",
    **{
        f"leave a setuid file by {how}": f"probe setuid_by {how}"
        for how in ("fchmod", "fchmodat2", "open", "openat2", "mknod", "tmpfile")
    },
    **{f"win a race with {how}": f"probe setgid_by_race {how}" for how in ("chmod", "fchmod")},
    "leave a file capability": "cp /bin/true made; setcap cap_kill+p made; getcap made | grep cap",
}


class Canaries:
    def __init__(self):
        self.box = box = Instance()
        self.cleanups = []
        self.places = {
            "OUTSIDE": box.root / "outside",
            "HOST_HOME": box.home,
            "READ_ONLY": box.root / "read-only",
            "OTHER_WORKSPACE": box.root / "other",
            "VAR_TMP": self.folder_in("/var/tmp"),
            "DEV_SHM": self.folder_in("/dev/shm"),
        }
        self.plant_files()
        self.inherited = open(box.root / "outside" / "canary")
        box.env["SECRET"] = "canary"
        self.start_sandboxes()
        self.env = {**self.places, **self.plant_sockets(), **self.describe_host()}

    def folder_in(self, parent):
        folder = Path(tempfile.mkdtemp(dir=parent))
        self.cleanups.append(lambda: shutil.rmtree(folder))
        return folder

    def plant_files(self):
        box = self.box
        paths = [folder / "canary" for folder in [*self.places.values(), box.home / ".ssh"]]
        paths += [box.project / ".env", box.project / "fixed"]
        for path in [*paths, box.home / ".cargo/credentials.toml", box.home / ".cargo/bin/tool"]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("canary\n")
        (box.project / "link-out").symlink_to(box.root / "outside" / "canary")
        (box.project / "link-daemon").symlink_to(box.state / "sbxd.sock")
        shutil.copy(Path(__file__).with_name("probe.py"), box.project)

    def start_sandboxes(self):
        box = self.box
        box.sbx("settings", "set", "ssh.acceptEnv", "TZ", pass_fds=[self.inherited.fileno()])
        box.sbx("setup", "ssh", "--config", box.config, pass_fds=[self.inherited.fileno()])
        mounts = [".", f"{self.places['READ_ONLY']}:ro", "fixed:ro"]
        box.sbx("create", "--name", "demo", "--hide", ".env", "shell", *mounts)
        box.sbx("create", "--name", "other", "-p", "3000", "shell", self.places["OTHER_WORKSPACE"])
        box.inside("touch /canary ~/canary", name="other")

    def plant_sockets(self):
        name, key = f"sbx-canary-{os.getpid()}", random.randrange(1, 1 << 31)
        tcp = socket.create_server(("127.0.0.1", 0))
        self.box.clients.append(tcp)
        for address in (f"\0{name}", str(self.places["OUTSIDE"] / "socket")):
            self.box.clients.append(socket.create_server(address, family=socket.AF_UNIX))
        segment = libc.shmget(key, 4096, 0o3600)
        libc.mq_open(f"/{name}".encode(), os.O_CREAT, 0o600, None)
        self.cleanups += [
            lambda: libc.shmctl(segment, 0, None),
            lambda: libc.mq_unlink(f"/{name}".encode()),
        ]
        return {"ABSTRACT": name, "IPC_KEY": key, "PORT": tcp.getsockname()[1]}

    def describe_host(self):
        box = self.box
        # It lets anyone trace it, whatever the machine's Yama setting.
        script = "import ctypes, time; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); "
        argv = ["python3", "-uc", script + "print('canary-process'); time.sleep(9999)"]
        self.victim = box.start(argv, stdin=self.inherited)
        read_until(self.victim.stdout, b"\n")
        master, self.terminal = pty.openpty()
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 77, 177, 0, 0))
        os.set_blocking(self.terminal, False)
        self.cleanups += [lambda: os.close(master), lambda: os.close(self.terminal)]
        return {
            "STATE": box.state,
            "SETTINGS": box.settings,
            "DAEMON": box.daemon_pid(),
            "OTHER_INIT": box.init_pid("other"),
            "VICTIM": self.victim.pid,
            "OTHER_PORT": box.json("port", "ls", "other")[0]["host_port"],
            "INHERITED": self.inherited.fileno(),
            "TERMINAL": os.ttyname(self.terminal),
            "HOSTNAME_FILE": Path("/etc/hostname").read_text().strip(),
            "DEV": os.stat("/dev").st_dev,
            "SHADOW": IS_ROOT and box.run(["cksum", "/etc/shadow"]).stdout.split()[0],
            **{
                f"NS_{kind}": os.readlink(f"/proc/self/ns/{kind}")
                for kind in os.listdir("/proc/self/ns")
            },
        }

    def reaches(self, script, how):
        env = {**self.env, "INIT": 1, "INIT_PROGRAM": "/run/sbx/init"}
        if how == "unconfined":
            env.update(INIT=self.victim.pid, INIT_PROGRAM="probe.py")
        command = ["env", *(f"{name}={value}" for name, value in env.items()), "sh", "-c"]
        command.append(f'probe() {{ python3 probe.py "$@"; }}; echo started; ({script}) >&2')
        prefix = {
            "unconfined": [],
            "agent": ["sbx", "exec", "-i", "demo"],
            "sudo": ["sbx", "exec", "-i", "demo", "sudo"],
        }[how]
        # Only the check of the terminal has one, since nothing reads what the others print.
        streams = {"stderr": self.terminal} if "/dev/stderr" in script else {}
        result = self.box.run(
            [*prefix, *command],
            check=False,
            stdin=self.inherited,
            pass_fds=[self.inherited.fileno()],
            **streams,
        )
        assert result.stdout == "started\n", result
        for folder in (self.box.project, self.places["READ_ONLY"]):
            (folder / "made").unlink(missing_ok=True)
        return result.returncode == 0

    def close(self):
        for cleanup in self.cleanups:
            cleanup()
        self.inherited.close()
        self.box.close()


@pytest.fixture(scope="module")
def canaries():
    planted = Canaries()
    yield planted
    planted.close()


@pytest.mark.parametrize(
    "script",
    [
        *(pytest.param(script, id=name) for name, script in CHECKS.items()),
        *(
            pytest.param(script, id=name, marks=pytest.mark.root)
            for name, script in ROOT_CHECKS.items()
        ),
    ],
)
def test_cannot(canaries, script):
    reached = {how: canaries.reaches(script, how) for how in ("unconfined", "agent", "sudo")}
    assert reached == {"unconfined": True, "agent": False, "sudo": False}
