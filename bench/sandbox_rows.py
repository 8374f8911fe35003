"""What is measured of sandboxes themselves, against podman, bubblewrap and no sandbox at all."""

import os
import shutil
import statistics
from pathlib import Path

from ground import Argv, Site
from table import Row

SBX, CROWDED, PODMAN, BWRAP, HOST = "sbx", "sbx, 200 running", "podman", "bubblewrap", "no sandbox"
CROWD = 200
BWRAP_TRUE = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true".split()


def sbx(site: Site, subject: str) -> Argv:
    """Both kinds pay for `env`, so that they can be compared."""
    return ["env", f"SBX_HOME={site.root / ('crowd' if subject == CROWDED else 'sbx')}", "sbx"]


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
    crowd = sbx(site, CROWDED)
    site.cleanups += [[*crowd, "rm", "--all", "--force"], [*crowd, "daemon", "stop"]]
    for name in ["bench", *(f"idle-{number}" for number in range(CROWD - 1))]:
        site.output([*crowd, "create", "--name", name, "shell", site.work])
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


def copy(site: Site, subject: str, name: str) -> float:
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


def idle_memory(site: Site, _: str) -> float:
    running = site.root / "crowd" / "state" / "sandboxes" / "idle-0" / "running"
    pages = Path(f"/proc/{running.read_text().split()[0]}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGESIZE") / 1024


def idle_disk(site: Site, _: str) -> float:
    return float(
        site.output(
            ["du", "-sk", "--exclude=work", site.root / "crowd/state/sandboxes/idle-0"]
        ).split()[0]
    )


ROWS = [
    Row("Create, and run `true`", "ms", [SBX, CROWDED, PODMAN, BWRAP], create),
    Row("`exec NAME true`", "ms", [SBX, CROWDED, PODMAN, BWRAP], execute),
    Row("`ls`", "ms", [SBX, CROWDED, PODMAN], list_all),
    Row("`rm`", "ms", [SBX, CROWDED, PODMAN], remove),
    Row("Building sbx", "s", [SBX, HOST], build, rounds=5),
    Row("`cp`, one large file", "ms", [SBX, HOST], lambda site, s: copy(site, s, "large")),
    Row("`cp`, 20,000 small files", "ms", [SBX, HOST], lambda site, s: copy(site, s, "many")),
    Row("Resident memory of an idle sandbox's init", "KB", [SBX], idle_memory, rounds=1),
    Row("Disk of an idle sandbox", "KB", [SBX], idle_disk, rounds=1),
]
