"""A second sbx with many sandboxes running, to show what their number costs."""

from functools import cache

from ground import Argv, Site

SIZE = 200
CROWDED = f"sbx, {SIZE} running"
# How much of its speed with one sandbox counts as flat.
FLAT = 0.87


def sbx(site: Site, subject: str) -> Argv:
    """Every subject pays for `env`, so that they can be compared."""
    return ["env", f"SBX_HOME={site.root / ('crowd' if subject == CROWDED else 'sbx')}", "sbx"]


@cache
def gather(site: Site) -> None:
    """One of them is `bench`, as in the other sbx."""
    crowd = sbx(site, CROWDED)
    site.cleanups += [[*crowd, "rm", "--all", "--force"], [*crowd, "daemon", "stop"]]
    site.output([*crowd, "setup", "ssh", "--config", site.root / "crowd_ssh_config"])
    for name in ["bench", *(f"idle-{number}" for number in range(SIZE - 1))]:
        site.output([*crowd, "create", "--name", name, "shell", site.work])
