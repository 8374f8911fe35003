"""What is measured of sandboxes themselves, against podman, bubblewrap and no sandbox at all."""

import os
import shutil
import statistics
from functools import partial
from pathlib import Path

import crowd
from crowd import CROWDED, FLAT, sbx
from ground import Argv, Site
from table import Row

SBX, PODMAN, BWRAP, HOST = "sbx", "podman", "bubblewrap", "no sandbox"
BWRAP_TRUE = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true".split()


def podman(site: Site) -> Argv:
    places = [f"--{name}={site.root}/podman/{name}" for name in ("root", "runroot", "tmpdir")]
    return [
        "podman",
        "--runtime=runc",
        "--cgroup-manager=cgroupfs",
        "--events-backend=none",
        *places,
    ]


def podman_run(site: Site, *options: str) -> Argv:
    """On a root that is there already, which spares podman the work of an image."""
    root = ["--rootfs", str(site.root / "rootfs")]
    return [*podman(site), "run", "--network=none", f"-v{site.work}:/work", *options, *root]


def prepare(site: Site) -> None:
    (site.root / "rootfs" / "bin").mkdir(parents=True)
    for applet in ("true", "sleep"):
        shutil.copy("/bin/busybox", site.root / "rootfs" / "bin" / applet)
    site.output([*podman_run(site, "-d", "--name=bench"), "sleep", "9999"])
    site.cleanups.append([*podman(site), "rm", "--all", "--force", "--time=0"])
    site.cleanups.append([*podman(site), "system", "migrate"])
    crowd.gather(site)
    shutil.copytree(site.prefix / "source", site.work / "source")
    site.output(["sh", "-c", "autoreconf -i && ./configure"], cwd=site.work / "source")
    for number in range(20_000):
        path = site.work / "many" / f"d{number % 200}" / f"f{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(100 + number % 4000))
    os.sync()


def median_ms(site: Site, argv: Argv) -> float:
    return 1e3 * statistics.median(site.seconds(argv) for _ in range(5))


def create(site: Site, subject: str) -> float:
    if subject == BWRAP:
        return 1e3 * site.seconds(BWRAP_TRUE)
    if subject == PODMAN:
        took = site.seconds([*podman_run(site, "--name=new"), "true"])
        site.output([*podman(site), "rm", "new"])
        return 1e3 * took
    run = ["run", "--no-progress", "--name=new", "shell", str(site.work), "--", "true"]
    took = site.seconds([*sbx(site, subject), *run])
    site.output([*sbx(site, subject), "rm", "--force", "new"])
    return 1e3 * took


def execute(site: Site, subject: str) -> float:
    if subject == BWRAP:
        return median_ms(site, BWRAP_TRUE)
    program = podman(site) if subject == PODMAN else sbx(site, subject)
    return median_ms(site, [*program, "exec", "bench", "true"])


def remove(site: Site, subject: str) -> float:
    if subject == PODMAN:
        site.output([*podman_run(site, "-d", "--name=new"), "sleep", "9999"])
        return 1e3 * site.seconds([*podman(site), "rm", "--force", "--time=0", "new"])
    site.output([*sbx(site, subject), "create", "--name=new", "shell", site.work])
    return 1e3 * site.seconds([*sbx(site, subject), "rm", "--force", "new"])


def list_all(site: Site, subject: str) -> float:
    return median_ms(
        site, [*podman(site), "ps"] if subject == PODMAN else [*sbx(site, subject), "ls"]
    )


def build(site: Site, subject: str) -> float:
    make = ["make", "-s", "-C", str(site.work / "source")]
    site.output([*make, "clean"])
    prefix = ["sbx", "exec", "bench"] if subject == SBX else []
    return site.seconds([*prefix, *make, f"-j{os.cpu_count()}"])


def copy(name: str, site: Site, subject: str) -> float:
    """Into the sandbox's home, which the host can also write to and check."""
    home = site.root / "sbx" / "state" / "sandboxes" / "bench" / "home" / "copy"
    home.mkdir()
    if subject == SBX:
        took = site.seconds(["sbx", "cp", site.work / name, "bench:/home/agent/copy"])
    else:
        took = site.seconds(["sh", "-c", f"tar -C {site.work} -c {name} | tar -C {home} -x"])
    site.output(["diff", "-r", site.work / name, home / name])
    shutil.rmtree(home)
    return 1e3 * took


def copy_tiny(site: Site, subject: str) -> float:
    return median_ms(site, [*sbx(site, subject), "cp", "/etc/passwd", "bench:/tmp"])


def idle_memory(site: Site, _: str) -> float:
    """Of init, and of what waits on the proxy's sockets."""
    state = site.root / "crowd" / "state"
    init = (state / "sandboxes" / "idle-0" / "running").read_text().split()[0]
    [waiter] = site.output(["pgrep", "-f", f"sbx-wait .*{state} .*serve idle-0$"]).split()
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in (init, waiter))
    return pages * os.sysconf("SC_PAGESIZE") / 1024


def idle_disk(site: Site, _: str) -> float:
    return float(
        site.output(
            ["du", "-sk", "--exclude=work", site.root / "crowd/state/sandboxes/idle-0"]
        ).split()[0]
    )


STAYS_FLAT = {(CROWDED, SBX): FLAT}
AS_TAR = {(SBX, HOST): 1.0}
STARTERS = [SBX, CROWDED, PODMAN, BWRAP]
ROWS = [
    Row("Create, and run `true`", "ms", STARTERS, create, targets={(SBX, PODMAN): 5, **STAYS_FLAT}),
    Row("`exec NAME true`", "ms", STARTERS, execute, targets={(SBX, PODMAN): 20, **STAYS_FLAT}),
    Row("`ls`", "ms", [SBX, CROWDED, PODMAN], list_all, targets=STAYS_FLAT),
    Row("`rm`", "ms", [SBX, CROWDED, PODMAN], remove, targets=STAYS_FLAT),
    Row("Building sbx", "s", [SBX, HOST], build, rounds=3, targets={(SBX, HOST): 0.95}),
    Row("`cp`, one small file", "ms", [SBX, CROWDED], copy_tiny, targets=STAYS_FLAT),
    Row("`cp`, one large file", "ms", [SBX, HOST], partial(copy, "large"), targets=AS_TAR),
    Row("`cp`, 20,000 small files", "ms", [SBX, HOST], partial(copy, "many"), 7, targets=AS_TAR),
    Row("Resident memory of an idle sandbox", "KB", [SBX], idle_memory, rounds=1),
    Row("Disk of an idle sandbox", "KB", [SBX], idle_disk, rounds=1),
]
