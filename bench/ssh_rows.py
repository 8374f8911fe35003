"""What is measured over SSH. Each function takes one sample for one host."""

import filecmp
import os
import random
import shutil
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from ground import Argv, Site, end, free_port, read_line
from peers import DEFAULT_SSHD, HOSTS, MASTER, SBX, TUNED_SSHD
from table import Row

LARGE_MIB = 512
SMALL_FILES = 5000
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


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
    shutil.copy(Path(__file__).with_name("endpoint.py"), site.work)
    os.sync()


def prepare(site: Site) -> None:
    """A checksum would cost more than the transfer, so the bulk rows' bytes are checked apart."""
    for host in HOSTS:
        ssh = f"ssh -F {site.config} {host}"
        site.output(["sh", "-c", f"{ssh} cat {site.work}/large | cmp - large"])
        site.output(["sh", "-c", f"{ssh} cmp - {site.work}/large <large"])


def connect(site: Site, host: str) -> float:
    return 1e3 * statistics.median(site.seconds(site.client("ssh", host, "true")) for _ in range(7))


def connect_stopped(site: Site, host: str) -> float:
    if host == SBX:
        site.output(["sbx", "stop", "bench"])
    return 1e3 * site.seconds(site.client("ssh", host, "true"))


def download(site: Site, host: str) -> float:
    return LARGE_MIB / site.seconds(site.client("ssh", host, f"cat {site.work}/large"))


def upload(site: Site, host: str) -> float:
    argv = site.client("ssh", host, "cat >/dev/null")
    return LARGE_MIB / site.seconds(argv, stdin=f"{site.work}/large")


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


def scp_seconds(site: Site, name: str, source: str, target: str) -> float:
    argv = site.client("scp", "-qr", f"{source}{site.work}/{name}", f"{target}{site.work}/copy")
    return copy_seconds(site, argv, name)


def rsync_tree(site: Site, host: str) -> float:
    argv = ["rsync", "-a", f"{site.work}/tree/", f"{host}:{site.work}/copy"]
    return 1e3 * copy_seconds(site, argv, "tree")


def clone_tree(site: Site, host: str) -> float:
    argv = ["git", "clone", "-q", f"{host}:{site.work}/repo", f"{site.work}/copy"]
    return 1e3 * copy_seconds(site, argv, "repo")


@contextmanager
def forward(site: Site, host: str, dynamic: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function that fetches so many bytes over a new forwarded connection."""
    server = site.start(site.client("ssh", host, f"python3 {site.work}/endpoint.py"), **PIPES)
    far, near = int(read_line(server.stdout)), free_port()
    option = f"-D127.0.0.1:{near}" if dynamic else f"-L127.0.0.1:{near}:127.0.0.1:{far}"
    tunnel = site.start(site.client("ssh", option, host, "echo ready; cat"), **PIPES)
    read_line(tunnel.stdout)
    room = bytearray(1 << 20)

    def fetch(count: int) -> None:
        with socket.create_connection(("127.0.0.1", near)) as client:
            if dynamic:
                client.sendall(b"\4\1" + far.to_bytes(2, "big") + b"\177\0\0\1\0")
                client.recv(8)
            client.sendall(str(count).encode())
            while count > 0 and (got := client.recv_into(room)):
                count -= got
        if count != 0:
            raise RuntimeError(f"the forward through {host} lost bytes")

    try:
        yield fetch
    finally:
        end(tunnel, server)


def forward_bulk(site: Site, host: str, dynamic: bool) -> float:
    with forward(site, host, dynamic) as fetch:
        began = time.perf_counter()
        fetch(256 << 20)
        return 256 / (time.perf_counter() - began)


def forward_rate(site: Site, host: str, dynamic: bool) -> float:
    with forward(site, host, dynamic) as fetch:
        began, count = time.perf_counter(), 0
        while time.perf_counter() < began + 0.2:
            fetch(1)
            count += 1
        return count / (time.perf_counter() - began)


def echo(site: Site, host: str) -> float:
    child = site.start(site.client("ssh", "-tt", host, "stty raw -echo; echo ready; cat"), **PIPES)
    assert child.stdin and child.stdout and read_line(child.stdout) == "ready"
    times = []
    for _ in range(500):
        began = time.perf_counter()
        child.stdin.write(b"k")
        assert child.stdout.read(1) == b"k"
        times.append(time.perf_counter() - began)
    end(child)
    return 1e6 * statistics.median(times)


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
    """Of connections with no channel, to a daemon that has no freed memory to reuse."""
    site.output(["sbx", "daemon", "restart"])
    options = ["-N", "-oPermitLocalCommand=yes", "-oLocalCommand=echo ready", host]
    clients = []
    for number in range(42):
        if number == 2:
            before = server_memory(site)
        clients.append(site.start(site.client("ssh", *options), **PIPES))
        read_line(clients[-1].stdout)
    used = server_memory(site) - before
    end(*clients)
    return used / 40


UNSHARED = [host for host in HOSTS if host != MASTER]
ROWS = [
    Row("`ssh H true`", "ms", HOSTS, connect),
    Row("The same, sandbox stopped", "ms", UNSHARED, connect_stopped),
    Row("Download", "MiB/s", HOSTS, download),
    Row("Upload", "MiB/s", HOSTS, upload),
    Row(
        "SFTP get", "MiB/s", UNSHARED, lambda s, h: LARGE_MIB / scp_seconds(s, "large", f"{h}:", "")
    ),
    Row(
        "SFTP put", "MiB/s", UNSHARED, lambda s, h: LARGE_MIB / scp_seconds(s, "large", "", f"{h}:")
    ),
    Row(
        "scp, one 100 KB file", "ms", HOSTS, lambda s, h: 1e3 * scp_seconds(s, "small", "", f"{h}:")
    ),
    Row("scp, 5,000 files", "ms", UNSHARED, lambda s, h: 1e3 * scp_seconds(s, "tree", "", f"{h}:")),
    Row("rsync, 5,000 files", "ms", UNSHARED, rsync_tree),
    Row("git clone, 5,000 files", "ms", UNSHARED, clone_tree),
    Row("`-L` throughput", "MiB/s", UNSHARED, lambda s, h: forward_bulk(s, h, False)),
    Row("`-L` new connections", "1/s", UNSHARED, lambda s, h: forward_rate(s, h, False)),
    Row("`-D` throughput", "MiB/s", UNSHARED, lambda s, h: forward_bulk(s, h, True)),
    Row("`-D` new connections", "1/s", UNSHARED, lambda s, h: forward_rate(s, h, True)),
    Row("Keystroke echo", "µs", HOSTS, echo),
    Row("Memory per idle connection", "KB", [SBX, DEFAULT_SSHD, TUNED_SSHD], idle_memory, rounds=3),
]
