"""The scratch folder in which a benchmark runs, and the processes that it starts."""

import os
import select
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO, Any, Callable, Sequence, Union

Argv = Sequence[Union[str, Path]]
TIMEOUT = 300


def busy_seconds() -> float:
    """The CPU time of the whole machine: client, server, sandbox and kernel threads alike."""
    user, nice, system, _, _, irq, softirq = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, irq, softirq))) / os.sysconf("SC_CLK_TCK")


class Site:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.root = Path(tempfile.mkdtemp(prefix="sbx-bench-"))
        self.home = self.root / "home"
        self.work = self.root / "work"
        self.config = self.root / "ssh_config"
        shutil.copytree("/etc/skel", self.home)
        self.work.mkdir()
        self.config.touch()
        self.env = {
            "HOME": str(self.home),
            "SBX_HOME": str(self.root / "sbx"),
            "PATH": f"{prefix}/bin:/usr/bin:/bin:/usr/sbin",
            "GIT_SSH_COMMAND": f"ssh -F {self.config}",
            "RSYNC_RSH": f"ssh -F {self.config}",
        }
        self.cpu_seconds = 0.0  # Of the last call of seconds().
        self.cleanups: list[Argv] = []
        self.children: list[subprocess.Popen[bytes]] = []

    def start(self, argv: Argv, **options: Any) -> "subprocess.Popen[bytes]":
        """Starts a program that is ended, at the latest, with the site."""
        options = {"stdin": subprocess.DEVNULL, "cwd": self.work, "bufsize": 0, **options}
        self.children = [child for child in self.children if child.poll() is None]
        self.children.append(subprocess.Popen(argv, env=self.env, **options))
        return self.children[-1]

    def output(self, argv: Argv, **options: Any) -> str:
        options = {"stdin": subprocess.DEVNULL, "cwd": self.work, **options}
        done = subprocess.run(argv, env=self.env, capture_output=True, text=True, **options)
        if done.returncode != 0:
            raise RuntimeError(f"{argv} failed: {done.stderr}")
        return str(done.stdout)

    def seconds(self, argv: Argv, stdin: str = os.devnull) -> float:
        """The time that a program takes, spawned with as little overhead as Python allows."""
        words = [str(word) for word in argv]
        program = shutil.which(words[0], path=self.env["PATH"]) or words[0]
        actions = [
            (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        ]
        busy, began = busy_seconds(), time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(program, words, self.env, file_actions=actions), 0)
        took = time.perf_counter() - began
        self.cpu_seconds = busy_seconds() - busy
        if status != 0:
            raise RuntimeError(f"{words} failed with wait status {status}")
        return took

    def client(self, program: str, *args: Union[str, Path]) -> Argv:
        return [program, "-F", self.config, *args]

    def close(self) -> None:
        end(*self.children)
        for argv in [*self.cleanups, ["sbx", "rm", "--all", "--force"], ["sbx", "daemon", "stop"]]:
            self.output(argv)
        subprocess.run(["chmod", "-R", "u+rwX", self.root], check=False)
        shutil.rmtree(self.root)


def end(*children: "subprocess.Popen[bytes]") -> None:
    for child in children:
        child.terminate()
    for child in children:
        child.wait()
        for pipe in filter(None, (child.stdin, child.stdout)):
            pipe.close()


def read_line(pipe: "IO[bytes] | None") -> str:
    if pipe is None or not select.select([pipe], [], [], TIMEOUT)[0]:
        raise RuntimeError("a program did not answer")
    return pipe.readline().decode().strip()


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("timed out")
        time.sleep(0.01)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
