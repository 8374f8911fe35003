"""A git repository in an instance's project folder, for the tests of workspaces."""

import os
import pty
import stat
from pathlib import Path

PRIVATE = ["clone", "worktree", "cow", "copy"]
IDENTITY = "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n"
FIRST_COMMIT = """git init -q; mkdir -p src/deep; echo one >a; echo two >b; echo code >src/main.c
echo deep >src/deep/file; printf '*.o\\n.env\\n' >.gitignore; git add -A; git commit -qm first"""


def host(box, script, **options):
    """The output of a shell script on the host, which stops at its first failure."""
    return box.run(["sh", "-ec", script], **options).stdout


def inside(box, script, name="demo"):
    return box.inside(f"set -e; {script}", name)


def make_repository(box):
    (box.home / ".gitconfig").write_text(IDENTITY + '[protocol "file"]\nallow = always\n')
    host(box, FIRST_COMMIT)
    return box


def snapshot(top, skip=()):
    """Every entry below a folder, with its mode and contents."""
    found = {}
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in skip]
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            read = {stat.S_IFLNK: os.readlink, stat.S_IFREG: Path.read_bytes}.get(stat.S_IFMT(mode))
            found[str(path.relative_to(top))] = (mode, read and read(path))
    return found


def changes(box, *paths):
    return {row["path"]: row["change"] for row in box.json("diff", "demo", *paths)}


def copies(box):
    """The private workspaces, whole or half made."""
    return [*box.state.glob("copies/*"), *box.state.glob("scratch/*")]


def agreeing(box, *args):
    """Runs sbx on a terminal, where the answer to its question is yes."""
    master, terminal = pty.openpty()
    os.write(master, b"y\n")
    try:
        return box.sbx(*args, stdin=terminal, check=False)
    finally:
        os.close(master)
        os.close(terminal)
