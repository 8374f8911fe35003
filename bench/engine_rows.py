"""
Sandboxes in Podman, Docker and Kubernetes, against each engine's own exec into the same container.

Only root can start the engines, so bench/run starts this apart from main.py. It then runs itself
under setup/with-engine, once for each engine.
"""

import argparse
import hashlib
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from ground import Argv, Site
from table import Row, markdown, shortfalls

SBX, FAST, EXEC = "NAME.sbx", "NAME.fast.sbx", "The engine's exec"
SUBJECTS = [SBX, FAST, EXEC]
MEBIBYTES = 128
MAX_ROUNDS = 5
# How many times better than the engine's exec a connection, and bulk data, should be.
TARGETS = {"podman": (10, 2), "docker": (5, 2), "kubernetes": (5, 1)}


def command(site: Site, subject: str, script: str) -> Argv:
    if subject != EXEC:
        return site.client("ssh", subject.replace("NAME", "bench"), script)
    engine, name = os.environ["SBX_TEST_ENGINE"], (site.root / "object").read_text()
    if engine == "kubernetes":
        # The manual's role lacks the right to WebSockets, kubectl's default.
        kubectl = ["kubectl", "--kubeconfig", site.env["SBX_TEST_ADMIN"]]
        return [*kubectl, "exec", "-i", name, "--", "sh", "-c", script]
    return [engine, "exec", "-i", name, "sh", "-c", script]


def connect(site: Site, subject: str) -> float:
    return 1e3 * statistics.median(site.seconds(command(site, subject, "true")) for _ in range(3))


def download(site: Site, subject: str) -> float:
    script = f"dd if=/dev/zero bs=1M count={MEBIBYTES} 2>/dev/null"
    return MEBIBYTES / site.seconds(command(site, subject, script))


def upload(site: Site, subject: str) -> float:
    """The bytes are checked afterwards, since an engine may cut its input short."""
    store = "dd of=/tmp/upload bs=1M 2>/dev/null && true"
    seconds = site.seconds(command(site, subject, store), str(site.root / "input"))
    arrived = site.output(command(site, SBX, "sha256sum </tmp/upload && rm /tmp/upload"))
    if arrived.split()[0] != hashlib.sha256((site.root / "input").read_bytes()).hexdigest():
        raise RuntimeError(f"the upload through {subject} was damaged")
    return MEBIBYTES / seconds


def rows_of(engine: str) -> list[Row]:
    quick, bulk = ({(SBX, EXEC): float(least)} for least in TARGETS[engine])
    return [
        Row(f"{engine}: `true`", "ms", SUBJECTS, connect, MAX_ROUNDS, EXEC, quick),
        Row(f"{engine}: download", "MiB/s", SUBJECTS, download, MAX_ROUNDS, EXEC, bulk),
        Row(f"{engine}: upload", "MiB/s", SUBJECTS, upload, MAX_ROUNDS, EXEC, bulk),
    ]


def prepare(site: Site, engine: str) -> None:
    lines = Path(os.environ["SBX_TEST_ENGINE_ENV"]).read_text().splitlines()
    site.env.update(dict(line.split("=", 1) for line in lines))
    site.env["PATH"] = f"{site.prefix}/bin:{site.env['PATH']}"
    where = "--cloud" if engine == "kubernetes" else f"--engine={engine}"
    site.output(["sbx", "setup", "ssh", "--config", site.config])
    site.output(["sbx", "create", "--name=bench", where, "-t", "localhost/busybox", "shell"])
    described = json.loads(site.output(["sbx", "inspect", "--json", "bench"]))
    (site.root / "object").write_text(f"sbx-{described['id']}")
    (site.root / "input").write_bytes(os.urandom(MEBIBYTES << 20))


def measure(prefix: Path, engine: str, rows: list[Row], rounds: int) -> None:
    site = Site(prefix)
    try:
        prepare(site, engine)
        for row in rows:
            row.run(site, rounds)
        print("", markdown(rows, {}), shortfalls(rows, {}), sep="\n")
    finally:
        site.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where sbx is installed")
    parser.add_argument("--rounds", type=int, default=MAX_ROUNDS)
    parser.add_argument("--only", default="", help="a regular expression for the rows' titles")
    options = parser.parse_args()
    started = os.environ.get("SBX_TEST_ENGINE")
    for engine in [started] if started else list(TARGETS):
        wanted = [row for row in rows_of(engine) if re.search(options.only, row.title)]
        if wanted and started:
            measure(options.prefix, engine, wanted, options.rounds)
        elif wanted:
            beside = [str(options.prefix / "source/setup/with-engine"), engine, "busybox"]
            subprocess.run([*beside, sys.executable, "-B", *sys.argv], check=True)


if __name__ == "__main__":
    main()
