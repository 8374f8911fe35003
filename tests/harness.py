"""Drives an installed sbx. SBX_PREFIX names the installation; nothing else is inherited."""

import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import paramiko

PREFIX = Path(os.environ["SBX_PREFIX"])
IS_ROOT = os.geteuid() == 0
# Only a hang reaches this; no test passes or fails by its speed.
TIMEOUT = 60
SANITIZER_REPORTS = ("Sanitizer", "runtime error:")
# Keeps ssh from so much as looking at the real ~/.ssh.
BASE_CONFIG = "Host *\n  IdentityFile none\n  BatchMode yes\n"


def wait_until(condition, what):
    """Polls for an event that has no descriptor to wait on, and returns the condition's value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return value


def read_until(fd, marker):
    """Reads a descriptor a byte at a time, up to and including the marker."""
    fd = fd if isinstance(fd, int) else fd.fileno()
    seen = b""
    while not seen.endswith(marker):
        assert select.select([fd], [], [], TIMEOUT)[0], f"no {marker!r} after {seen!r}"
        byte = os.read(fd, 1)
        assert byte, f"EOF before {marker!r}, after {seen!r}"
        seen += byte
    return seen


def remove_tree(path):
    subprocess.run(["chmod", "-R", "u+rwX", path], check=True)
    shutil.rmtree(path)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Instance:
    """One sbx of its own: HOME, SBX_HOME, ssh config and project folder."""

    def __init__(self, prefix=PREFIX, folder="i", own_base=False):
        self.top = Path(tempfile.mkdtemp(prefix="sbx-"))
        self.root = self.top / folder
        self.home = self.root / "home"
        self.project = self.root / "project"
        self.config = self.root / "ssh_config"
        self.state = self.root / "sbx" / "state"
        self.settings = self.root / "sbx" / "config" / "settings.ini"
        self.home.mkdir(parents=True)
        self.project.mkdir()
        self.config.write_text(BASE_CONFIG)
        if not own_base:
            # Preparing the host's tools takes seconds, so one run of the tests does it once.
            self.state.mkdir(parents=True)
            (self.state / "bases").symlink_to(os.environ["SBX_TEST_BASES"])
        self.program = str(prefix / "bin" / "sbx")
        self.env = {
            "HOME": str(self.home),
            "SBX_HOME": str(self.root / "sbx"),
            "PATH": f"{prefix}/bin:/usr/bin:/bin:/usr/sbin",
            "ASAN_OPTIONS": f"log_path={self.top}/sanitizer",
            "UBSAN_OPTIONS": f"log_path={self.top}/sanitizer",
        }
        self.children = []
        self.clients = []

    def run(self, argv, check=True, env=None, **options):
        """Runs a program to its end. Output is text unless text=False is given."""
        options = {"text": True, "cwd": self.project, "timeout": TIMEOUT, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        result = subprocess.run([str(a) for a in argv], env={**self.env, **(env or {})}, **options)
        assert not check or result.returncode == 0, result
        return result

    def start(self, argv, env=None, **options):
        """Starts a program with unbuffered binary pipes. It is killed when the test ends."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.project, "bufsize": 0, **pipes, **options}
        child = subprocess.Popen([str(a) for a in argv], env={**self.env, **(env or {})}, **options)
        self.children.append(child)
        return child

    def sbx(self, *args, **options):
        return self.run([self.program, *args], **options)

    def fails(self, *args, status=1, **options):
        """Runs sbx, expects that status, and returns what it wrote to stderr."""
        result = self.sbx(*args, check=False, **options)
        assert result.returncode == status, result
        return result.stderr

    def json(self, *args):
        return json.loads(self.sbx(*args, "--json").stdout)

    def client(self, program, *args):
        """The command line of ssh, scp or sftp, with this instance's config."""
        return [program, "-F", self.config, *args]

    def ssh(self, *args, **options):
        return self.run(self.client("ssh", *args), **options)

    def inside(self, script, name="demo", **options):
        """The output of a shell script in a sandbox, run through sbx exec."""
        return self.sbx("exec", name, "sh", "-c", script, **options).stdout

    def hold(self, host="demo.sbx", *options):
        """An ssh that is logged in, and stays so until its stdin is closed."""
        child = self.start(self.client("ssh", *options, host, "echo ready; cat"))
        read_until(child.stdout, b"ready\n")
        return child

    def setup(self, *args):
        return self.sbx("setup", "ssh", "--config", self.config, *args)

    def create(self, name="demo", *args):
        return self.sbx("create", "--name", name, *args, "shell", self.project)

    def daemon_pid(self):
        return self.json("daemon", "status").get("pid")

    def init_pid(self, name="demo"):
        return int((self.state / "sandboxes" / name / "running").read_text().split()[0])

    def log(self):
        return self.sbx("daemon", "logs", "-n", "100000").stdout

    def stream(self, host="demo.sbx"):
        """A socket to the SSH server, through a proxy that has to relay."""
        ours, theirs = socket.socketpair()
        with theirs:
            self.start([self.program, "ssh", "proxy", host], stdin=theirs, stdout=theirs)
        self.clients.append(ours)
        return ours

    def transport(self, host="demo.sbx", **options):
        """A paramiko transport that is logged in, for what the ssh command cannot send."""
        transport = paramiko.Transport(self.stream(host), **options)
        self.clients.append(transport)
        transport.start_client(timeout=TIMEOUT)
        transport.auth_none("agent")
        return transport

    def ssh_options(self, host):
        lines = self.ssh("-G", host).stdout.splitlines()
        return dict(line.partition(" ")[::2] for line in lines)

    def close(self):
        """Ends all that the test started, and fails if a sanitizer had anything to say."""
        for client in reversed(self.clients):
            client.close()
        for child in self.children:
            child.send_signal(signal.SIGKILL)
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
                pipe.close()
        self.sbx("rm", "--all", "--force", cwd="/")
        self.sbx("daemon", "stop", cwd="/")
        reports = [*self.top.glob("sanitizer*"), *self.state.glob("daemon.log*")]
        said = "".join(path.read_text(errors="replace") for path in reports)
        remove_tree(self.top)
        assert not any(sign in said for sign in SANITIZER_REPORTS), said


def start_agent(box, name):
    env = {"SSH_AUTH_SOCK": str(box.top / name)}
    read_until(box.start(["ssh-agent", "-D", "-a", box.top / name]).stdout, b"\n")
    box.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", box.home / name])
    box.run(["ssh-add", box.home / name], env=env)
    return env


def shell(argv):
    return shlex.join(str(word) for word in argv)
