"""What --hide, prune and a start must get right after things have been moved, or have crashed."""

import fcntl
import json
import os
import pty
import re
import shutil
import signal
import time

import pytest

from harness import Instance, is_alive, read_until, wait_until


@pytest.fixture
def secret(fresh):
    path = fresh.project / "config" / "secret.yml"
    path.parent.mkdir()
    path.write_text("canary\n")
    return path


def test_hide_outlasts_a_directory_that_cannot_be_searched(fresh, secret):
    fresh.create("demo", "--hide", "config/secret.yml")
    fresh.inside("mv config c2; chmod 444 c2")
    fresh.sbx("stop", "demo")
    assert fresh.inside("chmod 755 c2; cat c2/secret.yml; echo end") == "end\n"
    fresh.sbx("stop", "demo")
    (fresh.project / "c2").chmod(0o755)
    assert fresh.inside("cat c2/secret.yml") == ""


def test_hide_outlasts_a_directory_too_deep_to_search(fresh, secret):
    deep = "d/" * 260
    fresh.create("demo", "--hide", "config/secret.yml")
    fresh.inside(f"mkdir -p {deep}; mv config {deep}")
    fresh.sbx("stop", "demo")
    fresh.inside(f"mv {'d/' * 200} near")
    fresh.sbx("stop", "demo")
    assert fresh.inside(f"cat near/{'d/' * 60}config/secret.yml") == ""


@pytest.mark.parametrize("pattern", ["project/config/secret.yml", "link/*/secret.*"])
def test_hide_takes_a_host_path(fresh, secret, pattern):
    (fresh.root / "link").symlink_to("project")
    (fresh.project / "secret.yml").write_text("public\n")
    fresh.create("demo", "--hide", fresh.root / pattern)
    assert fresh.inside("cat config/secret.yml secret.yml") == "public\n"


def test_hide_warns_of_a_pattern_that_hides_nothing(fresh, secret):
    patterns = ["*.yml", "secret.*", secret, "secrets.yml"]
    said = fresh.create("demo", *(f"--hide={pattern}" for pattern in patterns)).stderr
    assert re.findall("warning: --hide '(.*)' hides nothing", said) == ["secrets.yml"]


def git(box, script):
    """Runs a script on the host, in a repository whose first commit has 200 files."""
    box.env.update(
        {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    )
    start = "test -e .git || { git init -q; touch $(seq 200); git add [0-9]*; git commit -qm 1; }"
    return box.run(["sh", "-ec", f"{start}; {script}"]).stdout


COMMIT_ALL = "git status --porcelain; git add -A; git -c user.name=a -c user.email=a commit -qam x"


@pytest.mark.parametrize(
    "prepare",
    [
        "true",
        "git update-index --index-version 4",
        "git update-index --split-index; git config splitIndex.maxPercentChange 100",
        "git update-index --skip-worktree config/*; git update-index --split-index; "
        "git update-index --no-skip-worktree config/*",
        "rm -rf .git; git init -q --object-format=sha256; git add .",
        "git rm -rq --cached config; cd config; git init -q; git add .",
        "git rm -rq --cached config; cd config; git init -q --separate-git-dir ../m; git add .",
    ],
    ids=["usual", "version 4", "split", "no longer skipped", "sha256", "nested", "submodule"],
)
def test_hide_refuses_a_tracked_file_until_the_remedy_is_applied(fresh, secret, prepare):
    git(fresh, f"git add config; {prepare}")
    said = fresh.fails("create", "--name", "demo", "--hide", "*.yml", "shell", ".")
    assert f"cannot hide {secret}: git tracks it" in said and fresh.json("ls") == []
    folder, remedy = re.search(r"in (\S+), stop tracking it \((.*?)\)", said).groups()
    fresh.run(["sh", "-c", remedy], cwd=folder)
    fresh.create("demo", "--hide", "*.yml")
    assert fresh.inside("cat config/secret.yml") == ""


def test_hide_refuses_at_every_start_and_for_a_directory(fresh, secret):
    git(fresh, "true")
    fresh.create("demo", "--hide", "config")
    fresh.sbx("stop", "demo")
    git(fresh, "git add config")
    assert "git tracks it" in fresh.fails("exec", "demo", "true", status=125)
    (fresh.project / ".git/index").write_bytes(b"DIRC\0\0\0\2\xff\xff\xff\xff")
    assert "index is damaged" in fresh.fails("exec", "demo", "true", status=125)


def test_hide_takes_a_tracked_file_if_git_is_out_of_sight(fresh, secret):
    git(fresh, "git add config")
    fresh.sbx("create", "--name", "below", "--hide", "secret.yml", "shell", "config")
    fresh.create("demo", "--hide", "secret.yml", "--hide", ".git")
    assert fresh.inside("cat secret.yml", name="below") == fresh.inside("cat config/*") == ""


def test_git_records_nothing_of_hidden_files(fresh, secret):
    git(fresh, "git add config; git commit -qm 2; git update-index --skip-worktree config/*")
    git(
        fresh,
        "echo mine >.git/info/exclude; echo x | tee mine .env 'a [b]*.key ' >>config/secret.yml",
    )
    fresh.create("demo", "--hide", "secret.yml", "--hide", ".env", "--hide", "*.key ")
    assert fresh.inside(f"echo x >1; {COMMIT_ALL}; cat config/*") == " M 1\n"
    assert git(fresh, "git show --format= --name-only; cat .git/info/exclude") == "1\nmine\n"
    assert git(fresh, "git status --porcelain") == '?? .env\n?? "a [b]*.key "\n'


def test_hide_in_a_linked_worktree(fresh):
    git(fresh, "git worktree add -q ../linked; echo x >../linked/.env")
    create = ["create", "--name", "demo", "shell", "../linked", ".", "--hide"]
    assert "git tracks it" in fresh.fails(*create, fresh.root / "linked/1")
    fresh.sbx(*create, ".env")
    assert fresh.inside(f"echo x >1; {COMMIT_ALL}") == " M 1\n"


def prunable(box, until):
    return [row["name"] for row in box.json("prune", "--dry-run", f"--filter=until={until}")]


def test_prune_counts_a_crashed_sandbox_from_its_last_use(box):
    def backdate():
        for file in ("running", "leases"):
            os.utime(box.state / "sandboxes" / "demo" / file, (86400, 86400))

    backdate()
    before_use = int(time.time()) - 2
    box.inside("true")
    init = box.init_pid()
    os.kill(init, signal.SIGKILL)
    wait_until(lambda: not is_alive(init), "init to end")
    assert prunable(box, before_use) == []
    assert prunable(box, "0s") == ["demo"]
    backdate()
    assert prunable(box, 2 * 86400) == []


def test_prune_keeps_a_newer_record(box):
    box.sbx("stop", "demo")
    record = box.state / "sandboxes" / "demo" / "sandbox.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "version": 999}))
    assert "newer sbx" in box.sbx("prune", "--force").stderr
    assert record.exists()


def test_a_start_reports_that_it_waits_for_the_lock(box):
    box.sbx("stop", "demo")
    lock = os.open(box.state / "sandboxes" / "demo", os.O_RDONLY)
    screen, terminal = pty.openpty()
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        child = box.start([box.program, "exec", "demo", "echo", "started"], stderr=terminal)
        read_until(screen, b"Waiting for another command")
        fcntl.flock(lock, fcntl.LOCK_UN)
        read_until(child.stdout, b"started\n")
    finally:
        for fd in (lock, screen, terminal):
            os.close(fd)


def test_an_unused_base_is_removed():
    box = Instance(own_base=True)
    try:
        old = box.state / "bases" / "old"
        (old / "root").mkdir(parents=True)
        box.create()
        assert not old.exists() and not os.listdir(box.state / "scratch")
    finally:
        box.close()


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda path: path.rename(f"{path}.old")])
def test_diagnose_finds_a_replaced_workspace(box, remove):
    remove(box.project)
    box.project.mkdir()
    said = box.sbx("diagnose", check=False).stdout
    assert f"fail  Workspaces: {box.project} was" in said and "cure: run: sbx stop demo" in said
    box.sbx("stop", "demo")
    box.inside("touch made")
    box.sbx("diagnose")
