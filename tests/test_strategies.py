"""What each strategy gives a sandbox, and how diff and apply bring its changes back."""

import os
import pty

import pytest

from harness import read_until
from repository import PRIVATE, agreeing, changes, copies, host, inside, snapshot

EVERY_KIND = r"""echo more >>a; rm b; chmod +x src/main.c; head -c 70000 /dev/urandom >binary
rm -r src/deep; echo file >src/deep; ln -s /nowhere link; mkdir -p new/dir; : >new/dir/empty
printf 'x\r\n' >'-odd "name*'; echo y >"$(printf 'line\nbreak\377')"; rm .gitignore
mkdir .gitignore; echo z >.gitignore/now-a-folder"""
LISTING = "find . -name .git -prune -o ! -type d -printf '%p %m %l\\n' -type f -exec cksum {} +"


@pytest.fixture(params=PRIVATE)
def private(repo, request):
    repo.create("demo", "--strategy", request.param)
    return repo


def test_a_worktree_is_detached_and_unknown_to_the_host(repo):
    host(repo, "git tag v1; echo later >a; git commit -qam later")
    before = snapshot(repo.project)
    repo.create("demo", "--strategy", "worktree", "--ref", "v1")
    assert inside(repo, "git branch --show-current; cat a; git count-objects") == (
        "one\n0 objects, 0 kilobytes\n"
    )
    inside(repo, "git commit -q --allow-empty -m work; git branch -qD main")
    assert snapshot(repo.project) == before
    assert "--force" in agreeing(repo, "rm", "demo").stderr


def test_cow_is_a_live_view_of_everything(repo):
    host(repo, "echo edit >>a; echo key >.env")
    repo.create("demo", "--strategy", "cow")
    host(repo, "echo later >later")
    before = snapshot(repo.project)
    assert inside(repo, "cat a .env later") == "one\nedit\nkey\nlater\n"
    head = inside(repo, "echo x >>b; git commit -qam work; git rev-parse HEAD")
    repo.sbx("stop", "demo")
    assert inside(repo, "git rev-parse HEAD") == head
    assert snapshot(repo.project) == before and changes(repo) == {"b": "modified"}
    repo.sbx("rm", "--force", "demo")
    assert host(repo, "git rev-parse refs/sandboxes/demo/main") == head


def test_copy_skips_build_folders_but_nothing_tracked(repo):
    host(
        repo,
        """mkdir -p node_modules/x dist src/build/in; touch node_modules/x/y dist/out src/build/out
        touch src/build/in/kept build .env; git add src/build/in; ln -s /etc link; mkfifo fifo
        chmod 750 a; touch -d @1000000 a""",
    )
    repo.create("demo", "--strategy", "copy")
    found = "./.env ./.gitignore ./a ./b ./build ./link ./src/build/in/kept ./src/deep/file"
    assert inside(repo, "find . ! -type d | sort").split() == [*found.split(), "./src/main.c"]
    assert inside(repo, "stat -c '%a %Y' a; readlink link") == "750 1000000\n/etc\n"
    assert changes(repo) == {}
    inside(repo, "mkdir Pods; echo x >Pods/new; echo x >src/build/in/kept")
    assert changes(repo) == {"src/build/in/kept": "modified"}
    assert changes(repo, "Pods") == {"Pods/new": "added"}
    repo.sbx("apply", "demo")
    assert "Pods" in agreeing(repo, "rm", "demo").stderr


def test_auto_says_what_it_took(repo):
    def said():
        return repo.sbx("run", "--rm", "--strategy", "auto", "--", "cat", "a")

    assert "worktree; the checkout is clean" in said().stderr
    host(repo, "echo edit >a")
    result = said()
    assert "uncommitted changes were left behind" in result.stderr and result.stdout == "one\n"
    host(repo, "rm -rf .git")
    result = said()
    assert "strategy copy" in result.stderr and result.stdout == "edit\n"


def test_every_kind_of_change_is_applied_and_makes_a_patch(private):
    listing = f"{LISTING} | LC_ALL=C sort | cat -v"
    assert changes(private) == {} and private.sbx("diff", "demo").stdout == ""
    host(private, "cp -a . ../patched")
    wanted = inside(private, f"{EVERY_KIND}; {listing}")
    found = changes(private)
    assert (found["a"], found["b"], found["binary"]) == ("modified", "deleted", "added")
    patch = private.sbx("diff", "demo", text=False).stdout
    private.run(["git", "apply"], input=patch, text=False, cwd=private.root / "patched")
    assert host(private, listing, cwd=private.root / "patched") == wanted
    assert "unapplied" in private.fails("rm", "demo").replace("uncommitted", "unapplied")
    private.sbx("apply", "demo")
    assert host(private, listing) == wanted
    assert changes(private) == {}
    assert agreeing(private, "rm", "demo").returncode == 0 and copies(private) == []


def test_paths_are_applied_apart_and_again(private):
    inside(private, "echo 1 >a; echo 1 >src/main.c; echo 1 >src/new")
    assert "no change to apply at b" in private.fails("apply", "demo", "a", "b")
    assert "not in the workspace" in private.fails("apply", "demo", "../elsewhere")
    private.sbx("apply", "demo", ".", cwd=private.project / "src")
    assert host(private, "cat a src/main.c src/new") == "one\n1\n1\n"
    inside(private, "echo code >src/main.c; rm src/new")
    assert changes(private) == {"a": "modified", "src/main.c": "modified", "src/new": "deleted"}
    private.sbx("apply", "demo")
    assert host(private, "git status -s; echo mine >a") == " M a\n"
    assert changes(private) == {}
    inside(private, "echo 2 >a")
    assert "a has a conflict" in private.fails("apply", "demo")


def test_a_conflict_with_the_host_stops_everything(private):
    inside(private, "echo x >>a; rm b; echo x >new; echo x >>src/main.c; echo x >fine")
    host(private, "echo mine >>a; echo mine >>b; echo mine >new; rm src/main.c; echo mine >own")
    before = snapshot(private.project)
    assert conflicts(private) == {"a", "b", "new", "src/main.c"}
    assert "nothing was applied" in private.fails("apply", "demo")
    assert snapshot(private.project) == before
    private.sbx("apply", "demo", "fine")
    assert host(private, "cat fine own") == "x\nmine\n"


def test_a_removed_folder_keeps_what_the_host_put_there_since(private):
    inside(private, "rm -r src")
    host(private, "echo mine >src/deep/mine")
    private.sbx("apply", "demo", check=False)
    assert (private.project / "src/deep/mine").read_text() == "mine\n"


def test_a_folder_that_became_a_link(private):
    inside(private, "mv src lib; ln -s lib src")
    private.sbx("apply", "demo")
    assert host(private, "readlink src; cat lib/deep/file") == "lib\ndeep\n"


def test_nothing_is_written_through_a_link_and_a_late_failure_is_undone(private):
    inside(private, "echo x >>a; rm -r b src/deep; mkdir m z; echo x >m/new; echo x >z/planted")
    host(private, "mkdir ../outside; ln -s ../outside z")
    before = snapshot(private.project)
    assert "a link or a file is in the way of z/planted" in private.fails("apply", "demo")
    assert snapshot(private.project) == before
    assert snapshot(private.root / "outside") == {}


def test_a_link_of_the_sandboxs_is_never_followed(private):
    host(private, "mkdir ../outside; echo SECRET >../outside/main.c")
    outside = snapshot(private.root / "outside")
    inside(private, "rm -r src a; ln -s ../outside src; ln -s ../outside/main.c a; ln -s .git g")
    assert "SECRET" not in private.sbx("diff", "demo").stdout
    private.sbx("apply", "demo")
    inside(private, "rm src a g; mkdir -p src g/hooks; echo x | tee src/main.c a g/hooks/x")
    private.sbx("apply", "demo")
    assert snapshot(private.root / "outside") == outside
    assert host(private, "cat a src/main.c; test ! -e .git/hooks/x") == "x\nx\n"


def test_nothing_is_applied_into_git_in_any_spelling(private):
    before = snapshot(private.project)
    inside(
        private,
        r"""for dir in .git .GiT src/.git '.git ' .git. GIT~1 "$(printf '.g\342\200\214it')"; do
        mkdir -p "$dir/hooks"; echo x >"$dir/hooks/pre-commit"; done; echo x >src/deep/.Git""",
    )
    assert "nothing is written into a .git" in private.sbx("apply", "demo").stderr
    private.fails("apply", "demo", ".GiT/hooks/pre-commit")
    assert snapshot(private.project) == before


@pytest.mark.parametrize("strategy", ["cow", "copy"])
@pytest.mark.parametrize("lead", ["echo 'gitdir: store' >.git", "ln -s store .git"])
def test_nor_into_a_git_directory_of_another_name(repo, strategy, lead):
    host(repo, f"mv .git store; {lead}")
    repo.create("demo", "--strategy", strategy)
    inside(repo, "echo x >store/hooks/pre-commit; echo x >a")
    assert repo.sbx("apply", "demo").stdout == "modified  a\n"


@pytest.mark.parametrize("strategy", ["cow", "copy"])
def test_a_hidden_file_is_neither_read_nor_emptied(repo, strategy):
    host(repo, "echo key | tee .env src/.env")
    repo.create("demo", "--strategy", strategy, "--hide", ".env")
    assert inside(repo, "cat .env src/.env; mv src lib 2>/dev/null || true") == ""
    repo.sbx("stop", "demo")
    assert inside(repo, "find . -name .env -exec cat {} +") == ""
    repo.sbx("apply", "demo")
    assert host(repo, "find . -name .env -exec cat {} +") == "key\nkey\n"


@pytest.mark.parametrize("strategy", PRIVATE)
def test_a_strict_sandbox_can_work(repo, strategy):
    repo.create("demo", "--strict", "--strategy", strategy)
    inside(repo, "echo x >a; test ! -e .git || git commit -qam work")
    assert changes(repo) == {"a": "modified"}


def test_an_edit_that_keeps_size_and_time_is_seen(private):
    inside(private, "touch -r a ~/time; echo eno >a; touch -r ~/time a")
    assert changes(private) == {"a": "modified"}


@pytest.mark.root
@pytest.mark.parametrize("strategy", PRIVATE)
def test_what_root_brings_back_belongs_to_the_folders_owner(repo, strategy):
    host(repo, "chown -R 4321:4321 .")
    repo.create("demo", "--strategy", strategy)
    inside(repo, "mkdir new; echo x | tee a new/file; test ! -e .git || git commit -qam work")
    repo.sbx("apply", "demo")
    repo.sbx("rm", "--force", "demo")
    assert host(repo, "cat new/file; find . ! -user 4321") == "x\n"


def test_a_long_copy_shows_progress(repo):
    host(repo, "seq 1000 | xargs touch")
    assert "Copying the workspace" in repo.create("demo", "--strategy", "copy").stderr


def test_the_hosts_own_refs_are_not_work(repo):
    tags = "seq 10001 | sed \"s,.*,$(git rev-parse HEAD) refs/tags/&,\" >.git/packed-refs"
    host(repo, f"{tags}; echo x >a; git stash -q")
    repo.create("demo", "--strategy", "cow")
    inside(repo, "git branch same")
    assert agreeing(repo, "rm", "demo").returncode == 0
    assert host(repo, "git for-each-ref refs/sandboxes") == ""


def test_a_private_file_stays_private(repo):
    host(repo, "chmod 600 a")
    repo.create("demo", "--strategy", "worktree")
    inside(repo, "echo x >>a; chmod +x a")
    repo.sbx("apply", "demo")
    assert host(repo, "stat -c %a a") == "700\n"


def test_a_patch_cannot_drive_the_terminal(repo):
    repo.create("demo", "--strategy", "cow")
    inside(repo, r"printf '\033[2Khidden\n' >a")
    master, terminal = pty.openpty()
    repo.sbx("diff", "demo", stdout=terminal)
    assert b"\033" not in read_until(master, b"hidden")
    os.close(master)
    os.close(terminal)


def test_a_direct_mount_has_nothing_to_apply(box):
    assert "on the host already" in box.fails("apply", "demo")


@pytest.mark.parametrize("strategy", ["none", *PRIVATE])
def test_a_workspace_named_through_a_link_is_at_both_paths(repo, strategy):
    link = repo.root / "link"
    link.symlink_to(repo.project)
    repo.sbx("create", "--name", "demo", "--strategy", strategy, "shell", link)
    assert inside(repo, f"echo x >{link}/a; cat {repo.project}/a") == "x\n"
    if strategy != "none":
        repo.sbx("apply", "demo", link / "a")
    assert repo.sbx("run", "--", "cat", "a", cwd=link).stdout == "x\n"
    assert (link / "a").read_text() == "x\n"


def conflicts(box):
    return {row["path"] for row in box.json("diff", "demo") if row["conflict"]}


def test_cow_tells_a_file_that_the_host_deleted_from_a_new_one(repo):
    """Build folders stand for the directories that creation has no time to list."""
    host(repo, "mkdir -p build dist gone; echo one | tee build/old dist/old gone/old")
    repo.create("demo", "--strategy", "cow")
    inside(repo, "sed -i s/one/1/ a build/old gone/old; touch new gone/new dist/new")
    host(repo, "rm -r a build/old gone")
    assert conflicts(repo) == {"a", "build/old", "gone/old"}
    assert "nothing was applied" in repo.fails("apply", "demo")
    repo.sbx("apply", "demo", "new", "dist")
    inside(repo, "touch dist/newer; sed -i s/one/1/ dist/old")
    host(repo, "rm dist/old")
    assert conflicts(repo) == {"a", "build/old", "gone/old", "dist/old"}


def test_cow_on_a_linked_worktree_has_git(repo):
    host(repo, "git worktree add -q ../linked; git worktree add -q --detach ../other")
    before = snapshot(repo.project)
    repo.sbx("create", "--name", "demo", "--strategy", "cow", "shell", "../linked")
    assert inside(repo, f"git status -s; ls {repo.project}") == ""
    head = inside(repo, "echo x >>a; git commit -qam work; git rev-parse HEAD")
    assert snapshot(repo.project) == before and changes(repo) == {"a": "modified"}
    repo.sbx("apply", "demo")
    assert "unfetched commits on linked" in agreeing(repo, "rm", "demo").stderr
    repo.sbx("rm", "--force", "demo")
    assert host(repo, "git for-each-ref --format='%(objectname)' refs/sandboxes") == head


def test_cow_guards_work_in_submodules_and_other_worktrees(repo):
    host(repo, "git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm lib")
    repo.create("demo", "--strategy", "cow")
    inside(repo, "git -C lib commit -q --allow-empty -m work; git worktree add -q --detach ~/tree")
    said = agreeing(repo, "rm", "demo").stderr
    assert "a submodule: .git/modules/lib" in said and "may have changes: tree" in said
