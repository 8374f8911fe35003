"""What private workspaces cost, against `git worktree add`, `git clone` and `rsync -a`."""

import os
import random
import statistics
from functools import partial
from pathlib import Path

from ground import Argv, Site
from table import Row

COW, CLONE, WORKTREE, COPY = STRATEGIES = ["cow", "clone", "worktree", "copy"]
GIT_WORKTREE, GIT_CLONE, RSYNC = "`git worktree add`", "`git clone`", "`rsync -a`"
GIT_DIFF = "`git diff`"
SMALL, LARGE = 100, 50_000
COMMITS, EDITS = 500, 10
WITHIN_A_FIFTH = 0.84


def repository(site: Site, files: int) -> Path:
    return site.root / f"repository-{files}"


def name_of(number: int) -> str:
    return f"d{number // 1000}/e{number // 20 % 50}/f{number}.c"


def history(files: int) -> str:
    """For git fast-import: every file, and then commits that each rewrite a few."""
    lines = [f"int {os.urandom(6).hex()} = {number};\n" for number in range(50_000)]
    stream = []
    for commit in range(COMMITS):
        author = f"Bench <bench@example.test> {1_700_000_000 + commit} +0000"
        stream.append(f"commit refs/heads/main\ncommitter {author}\ndata 0\n")
        for number in random.sample(range(files), EDITS) if commit else range(files):
            start = random.randrange(len(lines) - 200)
            end = start + random.randint(5, 200)
            text = "".join(lines[start:end])
            stream.append(f"M 644 inline {name_of(number)}\ndata {len(text)}\n{text}\n")
    return "".join(stream)


def prepare(site: Site) -> None:
    for files in (SMALL, LARGE):
        top = repository(site, files)
        site.output(["git", "init", "-qb", "main", top])
        importer = ["git", "-c", "core.compression=1", "fast-import", "--quiet", "--depth=0"]
        site.output(importer, cwd=top, input=history(files), stdin=None)
        site.output(["git", "reset", "-q", "--hard"], cwd=top)


def creation(site: Site, strategy: str, files: int, name: str) -> Argv:
    flags = ["--no-progress", f"--name={name}", f"--strategy={strategy}"]
    return ["sbx", "create", *flags, "shell", repository(site, files)]


def create(files: int, site: Site, subject: str) -> float:
    """Ours includes starting the sandbox."""
    top, made = repository(site, files), site.root / "made"
    peers: dict[str, Argv] = {
        GIT_WORKTREE: ["git", "-C", top, "worktree", "add", "-qf", "--detach", made],
        GIT_CLONE: ["git", "clone", "-q", top, made],
        RSYNC: ["rsync", "-a", "--exclude=.git", f"{top}/", made],
    }
    os.sync()
    took = site.seconds(peers.get(subject) or creation(site, subject, files, "made"))
    where: Argv = ["env", "-C", made] if subject in peers else ["sbx", "exec", "made"]
    if len(site.output([*where, "find", "-name", "*.c"]).split()) != files:
        raise RuntimeError(f"{subject} left files out")
    site.output(["rm", "-rf", made] if subject in peers else ["sbx", "rm", "--force", "made"])
    return 1e3 * took


def diff(files: int, site: Site, subject: str) -> float:
    """Each subject's edits are made once. Git's are to other files, in the repository itself."""
    top, is_git = repository(site, files), subject == GIT_DIFF
    name = f"edited-{files}-{'git' if is_git else subject}"
    argv: Argv = ["git", "-C", top, "diff"] if is_git else ["sbx", "diff", name]
    if not (site.root / name).exists():
        (site.root / name).touch()
        if not is_git:
            site.output(creation(site, subject, files, name))
        where: Argv = ["env", "-C", top] if is_git else ["sbx", "exec", name]
        edited = range(EDITS, 2 * EDITS) if is_git else range(EDITS)
        site.output([*where, "sed", "-i", "1s/^/edit/", *map(name_of, edited)])
    if site.output(argv).count("\n+edit") != EDITS:
        raise RuntimeError(f"the diff of {subject} is wrong")
    return 1e3 * statistics.median(site.seconds(argv) for _ in range(3))


MAKERS = [*STRATEGIES, GIT_WORKTREE, GIT_CLONE, RSYNC]
DIFFERS = [COW, WORKTREE, COPY, GIT_DIFF]
ROWS = [
    Row("A workspace of 100 files", "ms", MAKERS, partial(create, SMALL), 9, base=GIT_WORKTREE),
    Row(
        "A workspace of 50,000 files",
        "ms",
        MAKERS,
        partial(create, LARGE),
        rounds=3,
        base=GIT_WORKTREE,
        targets={
            (COW, GIT_WORKTREE): 20,
            (CLONE, GIT_WORKTREE): WITHIN_A_FIFTH,
            (WORKTREE, GIT_WORKTREE): WITHIN_A_FIFTH,
            (COPY, RSYNC): 2,
        },
    ),
    Row("Workspace `diff`, 10 of 100 files", "ms", DIFFERS, partial(diff, SMALL), 5, base=GIT_DIFF),
    Row("Workspace `diff`, 10 of 50,000", "ms", [COW, GIT_DIFF], partial(diff, LARGE), 5, GIT_DIFF),
]
