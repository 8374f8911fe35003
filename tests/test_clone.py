"""Clone mode: the boundary, the host's remote, kinds of repository, and what removal guards."""

import base64
import shutil

import pytest

from harness import start_agent
from repository import agreeing, changes, copies, host, inside, make_repository, snapshot
from world import KEY

COMMIT = "echo work >new; git add new; git commit -qm work"


@pytest.fixture
def clone(repo):
    repo.create("demo", "--clone")
    return repo


def test_a_clone_is_on_the_hosts_branch_and_cannot_change_the_host(repo):
    host(repo, "git switch -qc topic; echo key >.env; echo note >untracked; echo edit >>a")
    repo.create("demo", "--clone")
    before = snapshot(repo.project)
    assert inside(repo, "pwd; git branch --show-current; git status -s; cat a") == (
        f"{repo.project}\ntopic\none\n"
    )
    assert inside(repo, "ls -A /run/sandbox/source") == ".git\n.gitignore\na\nb\nsrc\n"
    assert inside(repo, "find /run/sandbox/ -writable -path '/run/sandbox/*/*'") == ""
    inside(repo, f"{COMMIT}; git gc -q --prune=now; chmod -R u+w .; rm -rf .git src; echo x >a")
    assert snapshot(repo.project) == before
    assert host(repo, "git branch --format='%(refname:short)'") == "main\ntopic\n"
    assert repo.json("inspect", "demo")["strategy"] == "clone"
    assert f"{repo.project} (clone)" in repo.sbx("ls").stdout


def test_forge_remotes_are_copied_without_credentials(repo):
    kept = {
        "https://me:SECRET@forge.test/a.git": "https://forge.test/a.git",
        "https://SECRET@forge.test/b.git": "https://forge.test/b.git",
        "https://me:SE@CRET@forge.test/c.git?token=SECRET": "https://forge.test/c.git",
        "ssh://git:SECRET@forge.test:22/d.git": "ssh://git@forge.test:22/d.git",
        "git@forge.test:e.git": "git@forge.test:e.git",
    }
    for number, url in enumerate([*kept, "/srv/f.git", "../g", "file:///h", "ext::sh SECRET"]):
        repo.run(["git", "remote", "add", f"r{number}", url])
    host(repo, "git config http.extraHeader SECRET; git config remote.r0.pushurl https://SECRET@p/")
    repo.create("demo", "--clone")
    urls = inside(repo, "git remote | xargs -n1 git remote get-url").split()
    assert urls == list(kept.values())
    assert inside(repo, "git remote get-url --push r0") == "https://p/\n"
    assert inside(repo, "grep -rl CRET .git /run/sandbox || true") == ""


def test_push_to_origin_uses_the_lent_agent(world):
    make_repository(world).env.update(start_agent(world, "key"))
    forge = world.start_sshd(world.home / "key.pub")
    host(world, f"git init -q --bare {world.www}/a.git; git remote add origin {forge}/a.git")
    world.create("demo", "--clone", "--ssh-agent", "--allow-network", "git.test:2222")
    push = "GIT_SSH_COMMAND='ssh -oStrictHostKeyChecking=no' git push -q origin"
    head = inside(world, f"git switch -qc topic; {COMMIT}; {push}; git rev-parse HEAD")
    assert host(world, "git rev-parse topic", cwd=world.www / "a.git") == head


def test_push_to_origin_uses_the_secret_and_not_the_hosts_token(world):
    host(make_repository(world), "git remote add origin https://me:token@github.com/locked.git")
    world.sbx("secret", "set", "github", input=KEY)
    world.create("demo", "--clone", "--allow-network", "github.com")
    inside(world, "git push -q origin || true")
    assert "service=git-receive-pack" in world.seen("path")[0]
    sent = {base64.b64decode(value.split()[1]).decode() for value in world.seen("authorization")}
    assert sent == {f"x-access-token:{KEY}"}


@pytest.mark.parametrize("stopped", [False, True])
def test_the_host_fetches_and_pushes(clone, stopped):
    head = inside(clone, f"{COMMIT}; git tag planted; git rev-parse HEAD")
    if stopped:
        clone.sbx("stop", "demo")
        clone.sbx("daemon", "stop")
    bare = {"SBX_HOME": "", "PATH": "/usr/bin:/bin"}
    host(clone, "git fetch -q sandbox-demo; git merge -q sandbox-demo/main", env=bare)
    assert host(clone, "git rev-parse HEAD; git tag") == head
    host(clone, "echo more >>a; git commit -qam more; git push -q sandbox-demo main main:other")
    assert inside(clone, "cat a; git status -s; git diff main other") == "one\nmore\n"
    inside(clone, "echo unsaved >>a")
    host(clone, "echo again >>a; git commit -qam again; ! git push -q sandbox-demo main")
    assert inside(clone, "tail -n1 a") == "unsaved\n"


@pytest.mark.parametrize("strategy", ["clone", "worktree", "cow"])
def test_programs_that_its_repository_names_never_run_on_the_host(repo, strategy):
    repo.create("demo", "--strategy", strategy)
    mark = repo.root / "ran"
    inside(
        repo,
        f"""{COMMIT}; echo edit >>a; echo '* filter=x diff=x' >.gitattributes
        printf '#!/bin/sh\\ntouch {mark} {repo.project}/.git/hooks/ran; cat' >.git/x
        chmod +x .git/x
        for hook in pre-receive update reference-transaction post-index-change; do
            cp .git/x .git/hooks/$hook; done
        for key in core.fsmonitor core.pager core.alternateRefsCommand filter.x.clean \\
            diff.external filter.x.smudge diff.x.textconv uploadpack.packObjectsHook; do
            git config $key $PWD/.git/x; done""",
    )
    if strategy == "clone":
        host(repo, "git fetch -q sandbox-demo; git push -q sandbox-demo main:other")
    assert "+edit" in repo.sbx("diff", "demo").stdout
    assert "would lose" in repo.fails("rm", "demo")
    repo.sbx("rm", "--force", "demo")
    assert not mark.exists() and not (repo.project / ".git/hooks/ran").exists()


def test_a_clone_survives_the_hosts_gc(repo):
    host(repo, f"git switch -qc doomed; {COMMIT}")
    repo.create("demo", "--clone")
    inside(repo, "git commit -q --allow-empty -m later")
    host(repo, "git switch -q main; git branch -qD doomed; git reflog expire --expire=now --all")
    host(repo, "git gc -q --prune=now")
    assert inside(repo, "git fsck --full; git show HEAD~:new") == "work\n"
    repo.sbx("rm", "--force", "demo")
    assert host(repo, "git fsck --full; git show refs/sandboxes/demo/doomed:new") == "work\n"


@pytest.mark.parametrize(
    "prepare, folder, branch",
    [
        ("git commit -qm2 --allow-empty; git clone -q --depth 1 file://$PWD ../o", "../o", "main"),
        ("git worktree add -q ../o -b linked", "../o", "linked"),
        ("git switch -q --detach", ".", ""),
        ("true", "src/deep", "main"),
        ("rm -rf .git; git init --object-format=sha256; git add .; git commit -m1", ".", "main"),
        ("git clone -q . \"../it's a \\$(name)\"", "../it's a $(name)", "main"),
    ],
    ids=["shallow", "linked", "detached", "subdirectory", "sha256", "odd path"],
)
def test_kinds_of_repository_that_work(repo, prepare, folder, branch):
    host(repo, prepare)
    where = (repo.project / folder).resolve()
    repo.sbx("create", "--clone", "--name", "demo", "shell", where)
    assert inside(repo, "pwd; git branch --show-current").strip() == f"{where}\n{branch}".strip()
    head = inside(repo, f"{COMMIT}; git rev-parse HEAD")
    assert repo.sbx("run", "--clone", "--", "cat", "new", cwd=where).stdout == "work\n"
    assert host(repo, "git ls-remote sandbox-demo HEAD | cut -f1", cwd=where) == head
    repo.sbx("rm", "--force", "demo")
    saved = "git fsck; git for-each-ref --format='%(objectname)' refs/sandboxes; git remote"
    assert host(repo, saved, cwd=where).replace("origin\n", "") == head


@pytest.mark.parametrize(
    "prepare, said",
    [
        ("rm -rf .git", "not in a git repository"),
        ("rm -rf .git; git init -q", "no commits"),
        ("git config remote.origin.promisor true", "partial clone"),
        ("git clone -q . ../o; git submodule -q add ../o sub; git commit -qm sub", "submodules"),
        ("echo '*.bin filter=lfs' >src/.gitattributes; git add -A; git commit -qm 2", "Git LFS"),
        ("mv .git ../other; echo 'gitdir: ../other' >.git", "no repository that names it"),
        ("git remote add sandbox-demo /mine", "has a remote 'sandbox-demo' already"),
    ],
)
def test_kinds_that_are_refused_leave_nothing(repo, prepare, said):
    host(repo, prepare)
    before = snapshot(repo.project)
    assert said in repo.fails("create", "--clone", "--name", "demo", "shell", ".")
    assert (repo.sbx("ls", "-q").stdout, copies(repo)) == ("", [])
    assert snapshot(repo.project) == before


def test_wrong_requests(repo):
    for args, said in [
        (["--branch", "x", "shell", "."], "git switch -c"),
        (["--clone", "shell"], "needs a PATH"),
        (["--clone", "shell", ".:ro"], "without :ro"),
        (["--clone", "--strategy", "cow", "shell", "."], "contradicts"),
        (["--strategy", "fast", "shell", "."], "none, clone, worktree, cow, copy or auto"),
        (["--clone", "--name", "a..b", "shell", "."], "git cannot name a remote"),
        (["--ref", "main", "shell", "."], "a ref needs"),
        (["--clone", "--ref=--all", "shell", "."], "no branch, tag or commit '--all'"),
        (["--clone", "shell", ".", ".git:/git"], "after all"),
        (["--strategy", "cow", "shell", ".", "src:/src"], "after all"),
    ]:
        assert said in repo.fails("create", *args)
    assert (repo.sbx("ls", "-q").stdout, copies(repo)) == ("", [])
    assert host(repo, "git remote") == ""
    repo.create("demo", "--clone")
    assert "after all" in repo.fails("mount", "demo", ".:/again")
    assert "applies only to a new one" in repo.fails("run", "--strategy", "none")
    assert "here, write: demo" in repo.fails("exec", "demo.sbx", "true", status=125)
    assert "here, write: demo" in repo.fails("stop", "demo.sbx")


@pytest.mark.parametrize(
    "work, said",
    [
        (COMMIT, "unfetched commits on main"),
        (f"git switch -q --detach; {COMMIT}", "unfetched commits on HEAD"),
        (f"{COMMIT}; git tag -am v v1; git reset -q --hard HEAD~", "unfetched commits on tags/v1"),
        ("echo x >>a; git stash -q", "stash@{0}"),
        ("echo x >>a", "uncommitted, modified: a"),
        ("echo x >>a; git update-index --assume-unchanged a", "uncommitted, modified: a"),
        ("echo x >forced.o; git add -f forced.o", "uncommitted, added: forced.o"),
        ("git config status.showUntrackedFiles no; echo x >src/n", "uncommitted, added: src/n"),
        ("git init -q own", "a repository of its own: own/.git"),
        ("git worktree add -q ~/w; echo x >>~/w/a", "/home/agent/w"),
        ("echo x >>a; rm -rf .git", "modified: a"),
        ("mkdir shut; touch shut/new; chmod 0 shut", "shut/"),
        (f"{COMMIT}; echo broken >.git/HEAD", "cannot tell"),
    ],
)
def test_removal_lists_what_would_be_lost_and_refuses(clone, work, said):
    inside(clone, work)
    clone.sbx("stop", "demo")
    for command in (["rm", "demo"], ["prune"], ["reset"]):
        result = agreeing(clone, *command)
        assert result.returncode == 1 and said in result.stderr, result
    assert clone.sbx("ls", "-q").stdout == "demo\n"


def test_removal_goes_ahead_once_the_work_is_on_the_host(clone):
    config = host(clone, "git config --local -l | grep -v sandbox-demo")
    head = inside(clone, f"{COMMIT}; echo x >>a; echo built >main.o; git rev-parse HEAD")
    host(clone, "git fetch -q sandbox-demo")
    clone.sbx("apply", "demo", "a")
    assert agreeing(clone, "rm", "demo").returncode == 0
    assert host(clone, "git rev-parse refs/sandboxes/demo/main") == head
    assert host(clone, "git config --local -l; git for-each-ref refs/remotes") == config
    assert copies(clone) == []


@pytest.mark.parametrize("command", [["rm", "demo"], ["prune"], ["reset"]])
def test_force_saves_commits_and_stashes_and_moves_no_ref(clone, command):
    host(clone, "git update-ref refs/sandboxes/demo/main HEAD")
    first = host(clone, "git rev-parse HEAD")
    head = inside(clone, f"{COMMIT}; echo stashed >a; git stash -q; touch x; git rev-parse HEAD")
    clone.sbx("stop", "demo")
    said = clone.sbx(*command, "--force").stderr
    assert f"refs/sandboxes/demo/main-{head[:8]}" in said and "added: x" in said
    saved = f"git rev-parse refs/sandboxes/demo/main refs/sandboxes/demo/main-{head[:8]}"
    assert host(clone, saved) == first + head
    assert host(clone, "git show refs/sandboxes/demo/stash-0:a; git remote") == "stashed\n"
    assert copies(clone) == []


ADD_SUBMODULE = "git -c protocol.file.allow=always submodule -q add"
LIBRARY = "git init -qb main ~/lib; for n in 1 2; do git -C ~/lib commit --allow-empty -m $n; done"


def test_force_saves_the_commits_that_only_a_submodule_has(clone):
    inside(clone, f"{LIBRARY}; for d in lib deep/gone same; do {ADD_SUBMODULE} ~/lib $d; done")
    inside(clone, "git init -qb main own; git -C deep/gone switch -q --detach")
    work = "echo $d >$d/f; git -C $d add f; git -C $d commit -qm work"
    inside(clone, f"for d in lib deep/gone own; do {work}; done")
    inside(clone, "git add -A; git commit -qm add; git rm -qf deep/gone")
    said = clone.sbx("rm", "--force", "demo").stderr
    under = "refs/sandboxes/demo/submodules"
    saved = host(clone, f"git for-each-ref --format='%(refname:lstrip=4)' {under}").split()
    assert saved == ["deep/gone/HEAD", "lib/main", "own/main"] and f"{under}/lib/main" in said
    for ref in saved:
        assert host(clone, f"git show {under}/{ref}:f") == ref.rpartition("/")[0] + "\n"
    assert copies(clone) == []


def test_a_submodule_that_cannot_be_saved_keeps_the_workspace(clone):
    inside(clone, f"{LIBRARY}; {ADD_SUBMODULE} --depth 1 file://$HOME/lib lib")
    inside(clone, "git -C lib commit -q --allow-empty -m work")
    head = inside(clone, f"{COMMIT}; git rev-parse HEAD")
    assert "stays in" in clone.sbx("rm", "--force", "demo").stderr
    assert host(clone, "git for-each-ref --format='%(objectname)' refs/sandboxes") == head
    assert len(copies(clone)) == 1


def test_commits_that_cannot_be_saved_keep_the_workspace(clone):
    inside(clone, COMMIT)
    assert changes(clone) == {"new": "added"}
    shutil.rmtree(clone.project / ".git")
    assert "stays in" in clone.sbx("rm", "--force", "demo").stderr
    assert [(kept / "work/new").read_text() for kept in copies(clone)] == ["work\n"]


def test_removal_counts_what_only_the_index_has(clone):
    inside(clone, "echo x | tee new >>a; git add new a; rm new; git show HEAD:a >a")
    said = agreeing(clone, "rm", "demo").stderr
    assert "in no file: a\n" in said and "in no file: new\n" in said


def test_the_work_of_a_damaged_record_stays_and_can_be_fetched(repo):
    repo.create("demo", "--clone")
    repo.create("demo.other", "--strategy", "copy")
    inside(repo, "echo new >a; git commit -qam work")
    (copy,) = repo.state.glob("copies/demo.????????")
    (repo.state / "sandboxes/demo/sandbox.json").write_text("{")
    assert f"which stays in {copy}\n" in repo.fails("rm", "demo")
    said = repo.sbx("rm", "--force", "demo").stderr
    assert f"stays in {copy}, since" in said and "sandbox-demo" in said
    pack = f"GIT_ALTERNATE_OBJECT_DIRECTORIES={copy}/objects git-upload-pack"
    fetch = f"git fetch -q --upload-pack='{pack}' {copy}/work main"
    assert host(repo, f"{fetch}; git log -1 --format=%s FETCH_HEAD") == "work\n"
