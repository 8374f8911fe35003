"""Limits under systemd and version 2 cgroups. setup/check-kernel runs these in its own machine."""

import shutil
from pathlib import Path

import pytest

from harness import Instance, read_until

CGROUPS = Path("/sys/fs/cgroup")
LIMITS = ["--memory", "32m", "--cpus", "0.2", "--pids", "20"]
USER = 1000
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
ENTER = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"']
SPIN = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"


def group_of(pid):
    return CGROUPS / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def counter(path, name):
    return int(dict(line.split() for line in path.read_text().splitlines())[name])


class Machine(Instance):
    """Its commands run behind `wrapper`, and its sandboxes have only BusyBox, which is quick."""

    def __init__(self):
        super().__init__()
        self.wrapper = []
        (self.root / "image/bin").mkdir(parents=True)
        shutil.copy("/bin/busybox", self.root / "image/bin/sh")

    def sbx(self, *args, **options):
        return self.run([*self.wrapper, self.program, *args], **options)

    def creation(self, *flags):
        return ["create", "--name", "demo", "-t", self.root / "image", *flags, "shell", "."]

    def log_in(self):
        """Goes on as the user, in a session such as sshd gets from logind. Returns its group."""
        login = ["systemd-run", "-qP", f"--uid={USER}", "-p", "PAMName=login"]
        session = self.start([*login, "cat", "/proc/self/stat", "-"])
        group = group_of(int(read_until(session.stdout, b"\n").split()[0]))
        assert group.name.startswith("session-")
        self.run(["chown", "-hR", f"{USER}:{USER}", self.top])
        self.env["XDG_RUNTIME_DIR"] = f"/run/user/{USER}"
        self.wrapper = [*ENTER, group, *AS_USER]
        return group

    def reload_systemd(self):
        """It then sets each of its groups' controllers to those that its own units need."""
        wrapper, manager = (self.wrapper, "--user") if self.wrapper else ([], "--system")
        self.run([*wrapper, "systemd-run", manager, "--scope", "-p", "CPUQuota=50%", "true"])
        self.run([*wrapper, "systemctl", manager, "daemon-reload"])


@pytest.fixture
def machine():
    assert Path("/opt/arguments").exists(), "these tests change the machine; run setup/check-kernel"
    instance = Machine()
    yield instance
    instance.wrapper = AS_USER if instance.wrapper else []  # The session ends first.
    instance.close()


def check_limits(box):
    box.sbx(*box.creation(*LIMITS))
    box.reload_systemd()
    (group,) = CGROUPS.glob("**/sbx-*")
    assert group_of(box.init_pid()).is_relative_to(group)

    box.inside("dd if=/dev/zero of=/dev/null bs=8M count=1")
    box.fails("exec", "demo", "sh", "-c", "dd if=/dev/zero of=/dev/null bs=64M count=1", status=137)
    assert counter(group / "memory.events", "oom_kill") == 1
    assert (group / "memory.swap.max").read_text() == "0\n"

    throttled = counter(group / "cpu.stat", "nr_throttled")
    box.inside(SPIN)
    assert counter(group / "cpu.stat", "nr_throttled") > throttled
    assert (group / "cpu.max").read_text() == "20000 100000\n"

    script = "for i in $(seq 40); do sleep 999 >&- 2>&- & echo started; done"
    assert 10 < box.inside(script, check=False).count("started") < 20

    box.sbx("stop", "demo")
    assert not group.exists()
    box.inside("true")
    (group,) = CGROUPS.glob("**/sbx-*")
    assert (group / "pids.max").read_text() == "20\n"
    box.sbx("rm", "--force", "demo")
    assert not group.exists()


def test_root(machine):
    """Nobody has logged in yet, so systemd has had no use for the cpu controller."""
    check_limits(machine)


def test_a_user_in_a_desktops_terminal(machine):
    machine.log_in()
    machine.wrapper += ["systemd-run", "--user", "--scope", "--quiet"]
    check_limits(machine)


def test_a_user_over_ssh_is_told_what_to_run(machine):
    machine.log_in()
    said = machine.fails(*machine.creation(*LIMITS))
    assert "cannot enforce the memory limit" in said and machine.json("ls") == []
    machine.run([*machine.wrapper, *said.rpartition("run: ")[2].split()])
    check_limits(machine)


def test_a_controller_that_is_not_delegated_is_named(machine):
    """Before version 252, systemd gave users no cpu controller."""
    top = CGROUPS / "partly"
    (top / "lent/daemon").mkdir(parents=True)
    (top / "cgroup.subtree_control").write_text("+memory +pids")
    machine.run(["chown", "-hR", f"{USER}:{USER}", machine.top, top / "lent"])
    machine.wrapper = [*ENTER, top / "lent/daemon", *AS_USER]
    said = machine.fails(*machine.creation(*LIMITS))
    assert "cannot enforce the cpu limit" in said and "Delegate=" in said
    assert machine.json("ls") == [] and not list(CGROUPS.glob("**/sbx-*"))
    machine.sbx(*machine.creation("--memory", "32m"))
    assert group_of(machine.init_pid()).is_relative_to(top / "lent")
