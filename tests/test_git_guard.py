"""In a direct mount, what `git diff` would not show cannot be changed, or is undone."""

import os
import signal
from pathlib import Path

import pytest

from harness import is_alive, read_until, wait_until
from repository import host, inside, snapshot

TAMPERING = """echo x >>$G/config; rm $G/config; touch $G/hooks/pre-commit; mv $G/hooks $G/old
git config -f $G/config core.pager x; ln $G/config $G/link; mv $G $G.old
unshare -Urm sh -c "umount $G/config && echo x >>$G/config" """.replace("\n", ";").split(";")


def succeeding(box, git_dir=".git", *more):
    """The attempts to change a repository's config or hooks that work."""
    attempts = [attempt.strip() for attempt in (*TAMPERING, *more)]
    script = "".join(f"({a}) 2>/dev/null && echo {n}\n" for n, a in enumerate(attempts))
    return [attempts[int(n)] for n in box.inside(f"G={git_dir}; {script} true").split()]


def await_guard(box, path):
    wait_until(lambda: box.inside(f"test -w {path} || echo guarded"), f"the guard of {path}")


def test_commits_and_pushes_work_but_config_and_hooks_are_fixed(repo):
    host(repo, "git init -q --bare ../forge; git remote add origin ../forge")
    repo.sbx("create", "--name", "demo", "shell", ".", "../forge")
    hooks, config = snapshot(repo.project / ".git/hooks"), host(repo, "cat .git/config")
    inside(repo, "git switch -qc topic; echo x >>a; git commit -qam work; git push -q; git gc -q")
    inside(repo, "git worktree add -q ~/w; git worktree remove ~/w")
    assert host(repo, "git -C ../forge log -1 --format=%s topic") == "work\n"
    assert succeeding(repo) == succeeding(repo, "../forge") == []
    assert (snapshot(repo.project / ".git/hooks"), host(repo, "cat .git/config")) == (hooks, config)


def test_writable_git_lifts_the_guard(repo):
    repo.create("demo", "--writable-git")
    inside(repo, "git config sbx.test yes; touch .git/hooks/mine")
    assert host(repo, "git config sbx.test; ls .git/hooks/mine") == "yes\n.git/hooks/mine\n"


def test_the_guard_returns_after_the_host_rewrites(repo):
    host(repo, "rm -r .git/hooks")
    repo.create()
    assert succeeding(repo) == []
    repo.sbx("daemon", "stop")
    for value in ("1", "2"):
        host(repo, f"git config branch.main.remote {value}")
        await_guard(repo, ".git/config")
        assert inside(repo, "git config branch.main.remote") == f"{value}\n"
    host(repo, "rm -r .git/hooks; mkdir -p .git/hooks")
    await_guard(repo, ".git/hooks")
    assert succeeding(repo) == []


@pytest.mark.parametrize("name", ["commondir", "config.worktree"])
def test_what_is_planted_is_undone_and_reported(repo, name):
    repo.create()
    said = repo.sbx("exec", "demo", "sh", "-c", f"echo ../evil >.git/{name}; chmod 0 .git").stderr
    said += repo.sbx("stop", "demo").stderr
    repo.run(["chmod", "755", ".git"])
    assert not (repo.project / ".git" / name).exists()
    assert f".git/{name}" in said and f".git/{name}" in repo.sbx("events").stdout


def test_submodules_are_guarded(repo):
    host(repo, "git clone -q . ../lib; git submodule -q add ../lib vendor/lib; git commit -qm lib")
    repo.create()
    moves = ["echo x >vendor/lib/.git", "mv vendor/lib l", "mv vendor v", "mv .git/modules .git/m"]
    assert succeeding(repo, ".git/modules/vendor/lib", *moves) == []
    inside(repo, "cd vendor/lib; echo x >>a; git commit -qam work")


def test_what_the_config_names_is_guarded(repo):
    host(repo, "mkdir .git/own; touch shared; git config core.hooksPath .git/own")
    host(repo, "git config include.path ../shared")
    repo.create()
    assert succeeding(repo, ".git", "touch .git/own/pre-commit", "echo x >shared") == []


def test_a_linked_worktree_is_usable_and_guarded(repo):
    host(repo, "git worktree add -q ../linked; git worktree add -q ../other")
    repo.sbx("create", "--name", "demo", "shell", "../linked")
    inside(repo, "echo x >>a; git commit -qam work; git worktree prune 2>/dev/null")
    assert host(repo, "git log -1 --format=%s linked; git -C ../other status -s") == "work\n"
    more = ["echo x >.git", "echo x >$G/worktrees/linked/commondir", f"cat {repo.project}/a"]
    assert succeeding(repo, repo.project / ".git", *more) == []


def test_a_planted_git_file_lends_no_other_repository(repo):
    host(repo, "git worktree add -q ../linked; mkdir ../plain")
    host(repo, "cp ../linked/.git ../plain/.git")
    repo.sbx("create", "--name", "demo", "shell", "../plain")
    assert inside(repo, f"ls {repo.project}/.git 2>/dev/null || true") == ""


def test_a_mount_that_is_added_later_is_guarded(repo):
    repo.sbx("create", "--name", "demo", "shell")
    repo.sbx("mount", "demo", ".:/work")
    assert succeeding(repo, "/work/.git") == []
    host(repo, "git config branch.main.remote x")
    await_guard(repo, "/work/.git/config")
    user = repo.start([repo.program, "exec", "-iw", "/work", "demo", "sh", "-c", "echo in; cat"])
    read_until(user.stdout, b"in\n")
    assert "cannot unmount" in repo.fails("umount", "demo", "/work")
    assert succeeding(repo, "/work/.git") == []
    user.stdin.close()
    user.wait()
    repo.sbx("umount", "demo", "/work")
    assert inside(repo, "ls -A /work") == ""


def reports(box):
    return box.sbx("stop", "demo").stderr


@pytest.mark.parametrize("declare", ["true", "git config -f .gitmodules submodule.s.path sub"])
def test_a_submodule_that_the_sandbox_plants_is_disarmed(repo, declare):
    repo.create()
    plant = f"""git clone -q . sub; git -C sub config core.fsmonitor false
        touch sub/.git/hooks/post-index-change; git add sub 2>/dev/null; {declare}"""
    said = repo.sbx("exec", "demo", "sh", "-ec", plant).stderr + reports(repo)
    assert "sub/.git/config gained core.fsmonitor;" in said
    assert "sub/.git/hooks gained post-index-change;" in said
    assert host(repo, "git -C sub config core.fsmonitor || ls sub/.git/hooks/*change || :") == ""


def test_everyday_changes_are_neither_undone_nor_reported(repo):
    host(repo, "git config alias.old '!true'; touch .git/hooks/pre-commit")
    repo.create()
    inside(repo, "sleep 600 >/dev/null 2>&1 &")
    repo.create("other", "--clone")
    host(repo, "git remote add origin https://forge.test/a; git config branch.main.remote origin")
    host(repo, "touch .git/hooks/pre-push")
    inside(repo, "git clone -q . sub; git add sub 2>/dev/null")
    inside(repo, "rm -rf sub")
    assert reports(repo) == "" and "git guard" not in repo.sbx("events").stdout
    host(repo, "git config alias.old; git fetch -q sandbox-other; ls .git/hooks/pre-push")


def test_a_program_that_is_named_while_the_sandbox_is_idle_stays(repo):
    repo.create()
    host(repo, "git config pager.fetch x")
    wait_until(lambda: "gained pager.fetch;" in repo.sbx("events").stdout, "the report")
    assert "undone" not in reports(repo) and host(repo, "git config pager.fetch") == "x\n"


# A mount holds only in a namespace that has it, and a descriptor outlives the mounts.
REPLACE = """import ctypes, os, sys
libc, git = ctypes.CDLL(None), os.open(".git", os.O_RDONLY)
assert libc.mount(b"none", b"/run", b"tmpfs", 0, None) == 0
os.chdir("/run")
assert libc.pivot_root(b".", b".") == libc.umount2(b".", 2) == 0
for old, new in zip(sys.argv[1::2], sys.argv[2::2]):
    os.rename(old, new, src_dir_fd=git, dst_dir_fd=git)"""


def replace_from_a_namespace(box, *names):
    said = box.sbx("exec", "demo", "unshare", "-Urm", "python3", "-c", REPLACE, *names).stderr
    wait_until(lambda: "undone" in box.sbx("events").stdout, "the undoing")
    return said


def test_programs_put_in_from_another_namespace_are_undone(repo):
    host(repo, "git config core.pager less; touch .git/hooks/mine")
    repo.create()
    inside(repo, """cp .git/config .git/new; mkdir .git/planted; touch .git/planted/pre-commit
        printf '[core]\\npager=x\\nfsmonitor=x\\n[user]\\nname=Kept\\n' >>.git/new""")
    said = replace_from_a_namespace(repo, "new", "config", "hooks", "old", "planted", "hooks")
    said += reports(repo)
    assert "config gained core.fsmonitor, core.pager;" in said and "gained pre-commit;" in said
    settings = host(repo, "git config --local --get-regexp 'pager|fsmonitor|name'")
    assert settings == "core.pager less\nuser.name Kept\n"
    assert not (repo.project / ".git/hooks/pre-commit").exists()
    host(repo, "grep fsmonitor .git/config.undone-*; ls .git/hooks.undone-*/pre-commit")


def test_a_config_that_becomes_a_link_is_put_back_and_guarded(repo):
    before = host(repo, "cat .git/config")
    repo.create()
    inside(repo, "echo '[core] pager=x' >.git/planted; ln -s planted .git/new")
    replace_from_a_namespace(repo, "new", "config")
    await_guard(repo, ".git/config")
    assert host(repo, "cat .git/config") == before


def test_a_program_written_before_the_guard_returns_is_undone(repo):
    repo.create()
    warden = warden_of(repo)
    os.kill(warden, signal.SIGSTOP)
    try:
        host(repo, "git config branch.main.remote mine")
        inside(repo, "git config core.fsmonitor x")
    finally:
        os.kill(warden, signal.SIGCONT)
    assert "gained core.fsmonitor;" in reports(repo)
    assert host(repo, "git config branch.main.remote; ! git config core.fsmonitor") == "mine\n"


def test_a_missing_include_cannot_be_planted(repo):
    host(repo, "git config include.path ../local")
    repo.create()
    inside(repo, "echo '[core] pager=x' >planted; mv planted local")
    reports(repo)
    host(repo, "! git config core.pager")


def warden_of(box):
    """The process that has the sandbox's warden lock open."""
    lock = str(box.state / "sandboxes/demo/warden")

    def holders():
        find = ["sh", "-c", 'find /proc/[0-9]*/fd/3 -maxdepth 0 -lname "$0"', lock]
        return [int(link.split("/")[2]) for link in box.run(find, check=False).stdout.split()]

    return wait_until(lambda: len(found := holders()) == 1 and found[0], "the warden")


def kill_warden(box):
    """Stopped first, so that it leaves no child with its lock."""

    def is_alone():
        os.kill(warden, signal.SIGCONT)
        os.kill(warden, signal.SIGSTOP)
        wait_until(lambda: "T (stopped)" in (process / "status").read_text(), "the warden's stop")
        return (process / f"task/{warden}/children").read_text() == ""

    warden = warden_of(box)
    process = Path(f"/proc/{warden}")
    wait_until(is_alone, "a warden without a child")
    os.kill(warden, signal.SIGKILL)
    wait_until(lambda: not is_alive(warden), "the warden's end")


def test_the_guard_uses_no_inotify(repo):
    repo.create()
    host(repo, "git config branch.main.remote x")
    await_guard(repo, ".git/config")
    listing = repo.run(["ls", "-l", f"/proc/{warden_of(repo)}/fd"], check=False).stdout
    assert "signalfd" in listing and "inotify" not in listing


@pytest.mark.parametrize("lane", ["demo.sbx", "demo.fast.sbx"])
def test_a_connection_brings_back_a_killed_guard(repo, lane):
    repo.setup()
    repo.create()
    init = repo.init_pid()
    kill_warden(repo)
    host(repo, "git config branch.main.remote x")
    repo.ssh(lane, "until test ! -w .git/config; do sleep 0.01; done")
    assert "the guard of git was killed" in repo.sbx("exec", "demo", "true").stderr
    assert succeeding(repo) == [] and repo.init_pid() == init
    assert repo.sbx("stop", "demo").stderr == ""


def test_a_stop_tells_of_a_killed_guard(repo):
    repo.create()
    kill_warden(repo)
    assert "the guard of git was killed" in repo.sbx("stop", "demo").stderr
    assert repo.sbx("exec", "demo", "true").stderr == ""


def test_a_limit_of_the_guard_is_reported(repo):
    host(repo, "mkdir -p .git/modules/1/2/3/4/5/6/7/8/9/10/11/12/13")
    repo.create()
    assert "git is not guarded in" in reports(repo)


def test_what_changed_while_it_was_not_mounted_is_the_users(repo):
    repo.sbx("create", "--name", "demo", "shell", ".")
    host(repo, "git init -q ../second")
    inside(repo, "sleep 600 >/dev/null 2>&1 &")
    for command in (["mount", "demo", "../second:/work"], ["umount", "demo", "/work"]):
        repo.sbx(*command)
        # Once this is guarded again, the warden has seen the command.
        host(repo, "git config branch.main.remote x")
        await_guard(repo, ".git/config")
    host(repo, "git -C ../second config core.pager mine")
    repo.sbx("mount", "demo", "../second:/work")
    assert reports(repo) == "" and host(repo, "git -C ../second config core.pager") == "mine\n"
