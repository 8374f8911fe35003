"""What is measured over SSH. Each function takes one sample for one host."""

import filecmp
import os
import random
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

from ground import Argv, Site, end, free_port, read_line
from peers import CONTROL, DEFAULT_SSHD, DROPBEAR, FAST, MASTER, NEWEST, NO_SSH, SBX, TUNED_SSHD
from table import Row

LARGE_MIB = 256
SMALL_FILES = 5000
CONNECTIONS = 500
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
ECHO = "stty raw -echo; echo ready; cat"
SFTP_SERVER = "/usr/lib/openssh/sftp-server"


def make_inputs(site: Site) -> None:
    """The bytes are new in every run, so nothing can be tuned to them."""
    with open(site.work / "large", "wb") as large:
        for _ in range(LARGE_MIB):
            large.write(os.urandom(1 << 20))
    (site.work / "small").write_bytes(os.urandom(100_000))
    for number in range(SMALL_FILES):
        path = site.work / "tree" / f"d{number % 100}" / f"f{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(random.randrange(100, 8000)))
    identity = "-c user.name=bench -c user.email=bench@localhost"
    script = f"git init -q repo && cp -r tree repo && cd repo && git add . && git {identity}"
    site.output(["sh", "-c", f"{script} commit -qm tree && git repack -adq"])
    os.sync()


def prepare(site: Site) -> None:
    site.output(["cc", "-O2", "-pthread", "-o", "flood", Path(__file__).with_name("flood.c")])
    site.output(["sh", "-c", "cksum <large >checksum"])


def ssh(site: Site, host: str) -> str:
    """What runs the next word as a command on the host, for a shell."""
    return "bash -c" if host == NO_SSH else f"ssh -F {site.config} {host}"


def connect(site: Site, host: str) -> float:
    argv = site.client("ssh", "-G", FAST) if host == NO_SSH else site.client("ssh", host, "true")
    return 1e3 * statistics.median(site.seconds(argv) for _ in range(5))


def connect_stopped(site: Site, host: str) -> float:
    if host in (SBX, FAST):
        site.output(["sbx", "stop", "bench"])
    return 1e3 * site.seconds(site.client("ssh", host, "true"))


def connect_hundred(site: Site, host: str) -> float:
    script = f"seq 100 | xargs -P100 -I@ {ssh(site, host)} true"
    return 1e3 * site.seconds(["sh", "-c", script])


def stream(script: str, site: Site, host: str) -> float:
    """The script prints the checksum of what arrived."""
    command = script.format(ssh=ssh(site, host), large=site.work / "large")
    return LARGE_MIB / site.seconds(["sh", "-c", f"{command} | cmp - {site.work}/checksum"])


def copy_seconds(site: Site, argv: Argv, original: str) -> float:
    """Times a command that makes work/copy, and compares that with the original."""
    took = site.seconds(argv)
    copy = site.work / "copy"
    if copy.is_dir():
        site.output(["diff", "-r", "-x", ".git", original, copy])
        shutil.rmtree(copy)
    elif filecmp.cmp(site.work / original, copy, shallow=False):
        copy.unlink()
    else:
        raise RuntimeError(f"{argv} changed the bytes")
    return took


def far(site: Site, host: str, name: str) -> str:
    return str(site.work / name) if host == NO_SSH else f"{host}:{site.work}/{name}"


def scp_seconds(site: Site, host: str, name: str, upload: bool = True) -> float:
    """Without ssh, scp still speaks SFTP, to a server of its own."""
    direct = ["-D", SFTP_SERVER] if host == NO_SSH else []
    there = f"{'here' if direct else host}:{site.work}"
    source, target = (site.work, there) if upload else (there, site.work)
    argv = site.client("scp", "-qr", *direct, f"{source}/{name}", f"{target}/copy")
    return copy_seconds(site, argv, name)


def sftp(upload: bool, site: Site, host: str) -> float:
    return LARGE_MIB / scp_seconds(site, host, "large", upload)


def scp(name: str, site: Site, host: str) -> float:
    return 1e3 * scp_seconds(site, host, name)


def rsync_tree(site: Site, host: str) -> float:
    argv = ["rsync", "-a", f"{site.work}/tree/", far(site, host, "copy")]
    return 1e3 * copy_seconds(site, argv, "tree")


def clone_tree(site: Site, host: str) -> float:
    argv = ["git", "clone", "-q", "--no-local", far(site, host, "repo"), f"{site.work}/copy"]
    return 1e3 * copy_seconds(site, argv, "repo")


def start_ssh(site: Site, host: str, command: str, *flags: str) -> "subprocess.Popen[bytes]":
    argv = ["sh", "-c", command] if host == NO_SSH else site.client("ssh", *flags, host, command)
    return site.start(argv, **PIPES)


@contextmanager
def forward(
    site: Site, host: str, dynamic: bool, *flags: str
) -> Iterator[tuple["subprocess.Popen[bytes]", list[str]]]:
    """Yields an ssh that echoes and forwards, and flood's command but for SIZE and COUNT."""
    server = start_ssh(site, host, f"{site.work}/flood")
    target, port = read_line(server.stdout), str(free_port())
    option = f"-D127.0.0.1:{port}" if dynamic else f"-L127.0.0.1:{port}:127.0.0.1:{target}"
    client = start_ssh(site, host, ECHO if flags else "echo ready; cat", option, *flags)
    read_line(client.stdout)
    route = [target, "0"] if host == NO_SSH else [port, target if dynamic else "0"]
    try:
        yield client, [f"{site.work}/flood", *route]
    finally:
        # A busy ssh 9.2 can miss SIGTERM until its next keepalive.
        client.kill()
        end(client, server)


def forward_bulk(dynamic: bool, site: Site, host: str) -> float:
    with forward(site, host, dynamic) as (_, flood):
        return LARGE_MIB / site.seconds([*flood, str(LARGE_MIB << 20), "1"])


def forward_rate(dynamic: bool, site: Site, host: str) -> float:
    with forward(site, host, dynamic) as (_, flood):
        return CONNECTIONS / float(site.output([*flood, "1", str(CONNECTIONS)]))


def keystrokes(child: "subprocess.Popen[bytes]") -> list[float]:
    """The microseconds that each takes to come back, for 0.2 s and at least 200 of them."""
    assert child.stdin and child.stdout
    times: list[float] = []
    while sum(times) < 2e5 or len(times) < 200:
        began = time.perf_counter()
        child.stdin.write(b"k")
        assert child.stdout.read(1) == b"k"
        times.append(1e6 * (time.perf_counter() - began))
    return times


def echo(site: Site, host: str) -> float:
    child = start_ssh(site, host, ECHO, "-tt")
    read_line(child.stdout)
    times = keystrokes(child)
    end(child)
    return statistics.median(times)


def echo_during_transfer(site: Site, host: str) -> float:
    """Both go through one ssh, as an editor's terminal and its forwards do."""
    with forward(site, host, False, "-tt") as (client, flood):
        transfer = site.start([*flood, str(1 << 40), "1"])
        keystrokes(client)
        times = keystrokes(client)
        assert transfer.poll() is None
        end(transfer)
    return statistics.quantiles(times, n=100)[-1]


def server_memory(site: Site) -> int:
    """The anonymous memory, in KB, of this user's servers and proxies."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text().startswith(("sshd", "sbx")):
                total += int(
                    (process / "smaps_rollup").read_text().split("Pss_Anon:")[1].split()[0]
                )
        except (OSError, IndexError):
            continue
    return total


def idle_memory(site: Site, host: str) -> float:
    """Of sessions that wait for input, in a daemon that has no freed memory to reuse."""
    site.output(["sbx", "daemon", "restart"])
    clients = []
    for number in range(42):
        if number == 2:
            before = server_memory(site)
        clients.append(start_ssh(site, host, "echo ready; exec cat"))
        read_line(clients[-1].stdout)
    used = server_memory(site) - before
    end(*clients)
    return used / 40


def row(
    title: str,
    unit: str,
    more: list[str],
    measure: Callable[[Site, str], float],
    goal: tuple[float, float],
    **options: Any,
) -> Row:
    """Both lanes, the best peer twice, and `more`. The goal is each lane's, against that peer."""
    made = Row(
        title, unit, [SBX, FAST, TUNED_SSHD, CONTROL, *more], measure, base=TUNED_SSHD, **options
    )
    made.targets.update({(SBX, TUNED_SSHD): goal[0], (FAST, TUNED_SSHD): goal[1]})
    return made


def small_files(title: str, measure: Callable[[Site, str], float]) -> Row:
    """Most of this work is not ssh's, so the fast lane's goal is the floor."""
    made = row(f"{title}, 5,000 files", "ms", [NO_SSH], measure, (1.2, 2))
    del made.targets[FAST, TUNED_SSHD]
    made.targets[FAST, NO_SSH] = 0.87
    return made


ALL = [MASTER, DEFAULT_SSHD, NEWEST, DROPBEAR, NO_SSH]
BULK = LARGE_MIB / 1024
DOWNLOAD, UPLOAD = "{ssh} 'cat {large}' | cksum", "{ssh} cksum <{large}"
ROWS = [
    row("`ssh H true`", "ms", ALL, connect, (4, 6), targets={(FAST, MASTER): 1.5}),
    row("The same, sandbox stopped", "ms", [], connect_stopped, (2, 2)),
    row("100 connections at once", "ms", [], connect_hundred, (4, 6)),
    row(
        "Download",
        "MiB/s",
        ALL,
        partial(stream, DOWNLOAD),
        (1.4, 3),
        targets={(SBX, DEFAULT_SSHD): 2},
        gibibytes=BULK,
    ),
    row(
        "Upload",
        "MiB/s",
        ALL,
        partial(stream, UPLOAD),
        (1.2, 3),
        targets={(SBX, DEFAULT_SSHD): 2},
        gibibytes=BULK,
    ),
    row("SFTP get", "MiB/s", [NEWEST, NO_SSH], partial(sftp, False), (1.3, 2), gibibytes=BULK),
    row("SFTP put", "MiB/s", [NEWEST, NO_SSH], partial(sftp, True), (1.3, 2), gibibytes=BULK),
    row("scp, one 100 KB file", "ms", ALL, partial(scp, "small"), (2, 2)),
    small_files("scp", partial(scp, "tree")),
    small_files("rsync", rsync_tree),
    small_files("git clone", clone_tree),
    row(
        "`-L` throughput", "MiB/s", [NO_SSH], partial(forward_bulk, False), (1.3, 2), gibibytes=BULK
    ),
    row("`-L` new connections", "1/s", [NO_SSH], partial(forward_rate, False), (1.3, 2)),
    row("`-D` throughput", "MiB/s", [], partial(forward_bulk, True), (1.3, 2)),
    row("`-D` new connections", "1/s", [], partial(forward_rate, True), (1.3, 2)),
    row("Keystroke echo, median", "µs", [MASTER, DEFAULT_SSHD], echo, (1, 1.4)),
    row("Echo during a transfer, 99th percentile", "µs", [], echo_during_transfer, (2, 2)),
    row("Memory per idle connection", "KB", [], idle_memory, (8, 8), rounds=3),
]
