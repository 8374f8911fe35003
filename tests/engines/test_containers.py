"""Sandboxes in Podman and Docker."""

import json
import os
import shutil
from pathlib import Path

import pytest

import engine
from harness import IS_ROOT, read_until, wait_until

GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.test"]
HOG = "dd if=/dev/zero of=/dev/null bs=99M count=1".split()
# Whether sbx may enter a container on our kernel, and so mounts the workspaces itself.
CAN_ENTER = IS_ROOT or engine.NAME == "podman"


def ask(site, *words):
    return site.run([engine.NAME, *words]).stdout


def container(site, name="demo"):
    return "sbx-" + site.json("inspect", name)["id"]


def refusal(site, *flags):
    said = site.fails("create", "--name", "demo", *flags, "shell", ".")
    assert site.json("ls") == []
    return said


def runs_as_hosts_root(site):
    return "\nUid:\t0\t" in Path(f"/proc/{site.init_pid()}/status").read_text()


def make_repository(site):
    (site.project / "tracked").write_text("one\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        site.run([*GIT, *words])


def test_the_container_has_no_network_privilege_or_variables(shared):
    described = ask(shared, "inspect", container(shared))
    host = json.loads(described)[0]["HostConfig"]
    assert (host["NetworkMode"], host["Privileged"]) == ("none", False)
    assert not host["CapAdd"] and host["SecurityOpt"] == ["no-new-privileges"]
    assert "not-for-the-engine" not in described
    assert shared.json("inspect", "demo")["engine"] == engine.NAME


def test_workspace_files_are_the_host_users(shared):
    shared.inside("mkdir made && echo text >made/file")
    assert (shared.project / "made" / "file").stat().st_uid == os.geteuid()


def test_sudo_lets_a_containers_root_pretend_to_change_owners(shared):
    script = "touch /tmp/owned; ! chown 5 /tmp/owned && sudo chown 5 /tmp/owned"
    done = shared.sbx("exec", "demo", "sh", "-c", script, check=False)
    assert (done.returncode == 0) == (shared.inside("id -u") == "0\n"), done


@pytest.mark.root
def test_root_gets_no_setuid_files(shared):
    shared.inside("cp /bin/busybox planted; chmod 4755 planted || true")
    assert not (shared.project / "planted").stat().st_mode & 0o6000


@pytest.mark.root
def test_under_root_new_files_belong_to_the_workspaces_owner(site):
    os.chown(site.project, 4321, 4322)
    engine.create(site, "demo")
    site.sbx("stop", "demo")
    assert site.inside("touch file ~/file /tmp/file && whoami") == "agent\n"
    assert (site.project / "file").stat()[4:6] == (4321, 4322)
    site.run(site.client("sftp", "-b-", "demo.sbx"), input="ls\n")


def test_only_a_start_calls_the_engine_and_nothing_is_pulled(site, runtime):
    calls, wrapper = site.root / "calls", site.root / "bin" / engine.NAME
    real = shutil.which(engine.NAME, path=site.env["PATH"])
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho "$1" >>{calls}\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    site.env["PATH"] = f"{wrapper.parent}:{site.env['PATH']}"
    site.sbx("create", "--name", "demo", *engine.flags(runtime=runtime), "shell", ".")
    before = calls.read_text()
    site.sbx("daemon", "restart")
    site.ssh("demo.sbx", "true")
    site.inside("true")
    assert calls.read_text() == before and "start" in before and "pull" not in before

    site.sbx("stop", "demo")
    kept = wrapper.read_text()
    wrapper.write_text("#!/bin/sh\necho Cannot connect to the daemon >&2; exit 1\n")
    for said in (site.ssh("demo.sbx", check=False).stderr, site.fails("rm", "-f", "demo")):
        assert "Cannot connect to the daemon" in said and f"{engine.NAME} info" in said
    wrapper.write_text(kept)
    site.ssh("demo.sbx", "true")


def test_files_outlive_stops_and_new_mounts_and_rm_leaves_nothing(site, runtime):
    def everything():
        lists = ("ps -aq", "images -aq", "volume ls -q")
        return [sorted(ask(site, *words.split()).split()) for words in lists]

    before, other = everything(), site.root / 'a, "b"=c'
    other.mkdir()
    (other / "note").write_text("mounted\n")
    engine.create(site, "demo", runtime=runtime)
    # Only a container's root can write the image's files.
    places = "~/kept /kept /data/kept" if site.inside("id -u") == "0\n" else "~/kept"
    site.inside(f"touch {places}")
    if runtime or not CAN_ENTER:
        assert "first run: sbx stop demo" in site.fails("mount", "demo", other)
    for target in ("/mnt/one", "/home/agent/deep/two"):
        site.sbx("stop", "demo")
        site.sbx("mount", "demo", f"{other}:{target}:ro")
        script = f"ls {places} >&2 && cat {target}/note && ! touch {target}/new"
        assert site.ssh("demo.sbx", script).stdout == "mounted\n"
    assert (everything()[1] == before[1]) == (CAN_ENTER and not runtime)
    site.sbx("rm", "-f", "demo")
    assert everything() == before


def test_a_container_that_was_removed_is_reported_and_can_be_replaced(site, runtime):
    engine.create(site, "demo", runtime=runtime)
    site.inside("echo kept >~/file")
    client = site.start(site.client("ssh", "demo.sbx", "echo ready; sleep 999"))
    read_until(client.stdout, b"ready\n")
    ask(site, "rm", "--force", container(site))
    assert client.wait() != 0
    wait_until(lambda: site.json("inspect", "demo")["status"] == "stopped", "its end")
    said = site.ssh("demo.sbx", "true", check=False).stderr
    assert f"has been removed from {engine.NAME}" in said and "sbx reset-root demo" in said
    site.sbx("reset-root", "-f", "demo")
    assert site.inside("cat ~/file") == "kept\n"


def test_hidden_files_and_gits_config_are_guarded(site, runtime):
    def config_is_guarded():
        return site.sbx("exec", "demo", "touch", ".git/config", check=False).returncode == 1

    make_repository(site)
    (site.project / "keys").mkdir()
    for name in (".env", "keys/one"):
        (site.project / name).write_text("secret")
    engine.create(site, "demo", "--hide", ".env", "--hide", "keys", runtime=runtime)
    assert site.inside("cat .env; ls keys; ! touch .git/hooks/x && ! mv .git other") == ""
    assert config_is_guarded()
    site.run(["git", "config", "replaced.by", "host"])
    wait_until(config_is_guarded, "the guard")
    assert "replaced" in site.inside("cat .git/config")


def test_a_link_on_the_way_to_a_mount_is_refused(site, runtime):
    words = [*engine.flags(runtime=runtime), "shell", f"{site.project}:/mnt/work"]
    site.sbx("create", "--name", "demo", *words)
    script = "! mv /run /moved && mv /mnt /moved && ln -s moved /mnt"
    moved = site.sbx("exec", "demo", "sh", "-c", script, check=False).returncode == 0
    assert moved == (site.inside("id -u") == "0\n")
    site.sbx("stop", "demo")
    assert (site.ssh("demo.sbx", "true", check=False).returncode != 0) == moved
    site.sbx("reset-root", "-f", "demo")
    site.ssh("demo.sbx", "true")


def test_the_engine_is_not_called_once_a_sandbox_can_write_its_settings(site):
    (later := site.root / "later").mkdir()
    engine.attach(site).env["REGISTRY_AUTH_FILE"] = str(later / "auth.json")
    (later / "auth.json").write_text("{}")
    site.sbx("create", "--name", "demo", *engine.flags(), "shell")
    site.sbx("stop", "demo")
    site.sbx("mount", "demo", later)
    assert "which a sandbox can write" in site.ssh("demo.sbx", check=False).stderr
    site.sbx("umount", "demo", later)


def test_a_clone_is_private(site):
    make_repository(site)
    engine.create(site, "demo", "--clone")
    site.inside("echo two >tracked; test -d /run/sandbox/objects; ! touch /run/sandbox/objects/x")
    assert "+two" in site.sbx("diff", "demo").stdout
    assert (site.project / "tracked").read_text() == "one\n"


def test_cow_leaves_the_folder_alone_until_apply(site):
    if not CAN_ENTER:
        assert "use --strategy copy" in refusal(site, *engine.flags(), "--strategy", "cow")
        return
    (site.project / "dir").mkdir()
    (site.project / "dir" / "old").touch()
    (site.project / ".gitignore").write_text(".env\n")
    (site.project / ".env").write_text("secret\n")
    make_repository(site)
    engine.create(site, "demo", "--strategy", "cow", "--hide", ".env")
    site.inside("echo two >tracked && rm -r dir && mkdir dir && touch dir/new && ! test -s .env")
    site.sbx("stop", "demo")
    assert site.inside("cat tracked; ls dir") == "two\nnew\n"
    assert site.run(["git", "status", "--porcelain"]).stdout == ""
    assert "unapplied" in site.fails("rm", "demo")
    site.sbx("apply", "demo")
    assert os.listdir(site.project / "dir") == ["new"]
    assert (site.project / "tracked").read_text() == "two\n"
    site.sbx("rm", "--force", "demo")
    assert not any((site.state / "copies").iterdir())


def test_mounts_change_while_it_runs_if_it_can_be_entered(shared, runtime):
    (other := shared.root / "other").mkdir()
    shared.run(["git", "init", other])
    done = shared.sbx("mount", "demo", f"{other}:/home/agent/deep/other", check=False)
    assert (done.returncode == 0) == (CAN_ENTER and not runtime), done
    if done.returncode == 0:
        shared.inside("cd ~/deep && touch own other/made && ! touch other/.git/config")
        assert (other / "made").stat().st_uid == os.geteuid()
        shared.sbx("umount", "demo", other)
        assert shared.inside("ls -A ~/deep/other") == ""


def test_strict_confines_and_is_never_the_hosts_root(site):
    engine.create(site, "demo", "--strict")
    site.inside("touch file ~/file /tmp/file && ! touch /file /data/file && ! unshare -U true")
    assert (site.project / "file").stat().st_uid == os.geteuid()
    assert not runs_as_hosts_root(site)


@pytest.mark.root
def test_only_docker_leaves_the_agent_the_hosts_root(site):
    engine.create(site, "demo")
    site.inside("touch /file")
    assert runs_as_hosts_root(site) == (engine.NAME == "docker")


def test_a_saved_root_is_an_image_for_new_sandboxes(site):
    engine.create(site, "demo")
    could_write = site.inside("touch ~/left; touch /kept; ls / | grep -x kept || true")
    assert "save -o FILE" in site.fails("template", "save", "-o", "file", "demo", "localhost/saved")
    site.sbx("template", "save", "demo", "localhost/saved")
    site.sbx("rm", "--force", "demo")
    engine.create(site, "demo", image="saved")
    script = "! test -e ~/left && echo $FROM_IMAGE; ls / | grep -x kept || true"
    assert site.inside(script) == f"yes\n{could_write}"


def test_a_home_gets_the_dotfiles_once_and_reset_leaves_nothing(site):
    (site.home / "dotfiles").mkdir()
    (site.home / "dotfiles" / ".vimrc").write_text("first\n")
    site.sbx("settings", "set", "sandbox.dotfiles", site.home / "dotfiles")
    engine.create(site, "demo")
    assert site.inside("cat ~/.vimrc; echo second >~/.vimrc") == "first\n"
    site.sbx("stop", "demo")
    assert site.inside("cat ~/.vimrc") == "second\n"
    made = container(site)
    site.sbx("reset", "--force")
    assert made not in ask(site, "ps", "--all")


@pytest.mark.root
def test_limits_hold(site):
    engine.create(site, "demo", "--memory", "32m", "--pids", "20", "--cpus", "0.5")
    site.fails("exec", "demo", *HOG, status=137)
    forks = "for i in $(seq 30); do sleep 9 >/dev/null 2>&1 & done"
    assert "can't fork" in site.sbx("exec", "demo", "sh", "-c", forks, check=False).stderr
    host = json.loads(ask(site, "inspect", container(site)))[0]["HostConfig"]
    assert host["NanoCpus"] == 500_000_000


@pytest.mark.ordinary_user
def test_a_limit_is_enforced_or_refused(site):
    flags = [*engine.flags(), "--memory", "32m"]
    made = site.sbx("create", "--name", "demo", *flags, "shell", ".", check=False)
    if made.returncode == 0:
        site.fails("exec", "demo", *HOG, status=137)
    else:
        assert "cannot enforce the limits" in made.stderr and site.json("ls") == []


@pytest.mark.root
def test_programs_that_ignore_the_proxy_meet_the_policy_too(wired):
    wired.allow("api.test")
    engine.create(wired, "demo", runtime=None)
    script = "wget -Y off -qO- http://api.test/; wget -Y off -qO- http://other.test/ 2>&1 || true"
    assert wired.inside(script).startswith("hello\nwget: bad address")


@pytest.mark.parametrize(
    "flags, said",
    [
        (["--strict", "--runtime", "other"], "--strict needs runc"),
        (["--strategy", "cow", "--runtime", "other"], "use --strategy copy"),
        (["--pull", "sometimes"], "--pull takes"),
        (["--network", "cluster"], "needs --cloud"),
        (["--cloud"], "contradicts"),
        (["--engine", "lxc"], "takes podman, docker or sbx"),
        (["--template=--privileged"], "is not the name of an image"),
        (["--template", "localhost/absent", "--pull", "never"], "has no image localhost/absent"),
        (["--runtime", "absent"], "absent"),
    ],
)
def test_what_cannot_work_is_refused(site, flags, said):
    assert said in refusal(site, *engine.flags(), *flags)


def test_an_engine_needs_an_image_and_its_program(site):
    assert "name one with --template" in refusal(site, "--engine", engine.NAME)
    assert "needs --engine" in refusal(site, "--runtime", "runsc")
    site.env["DOCKER_CONFIG"] = "settings"
    assert "which a sandbox can write" in refusal(site, *engine.flags())
    del site.env["DOCKER_CONFIG"]
    (site.project / engine.NAME).symlink_to(shutil.which(engine.NAME, path=site.env["PATH"]))
    site.env["PATH"] = f"{site.project}:{site.home}"
    assert f"{engine.NAME} is not installed" in refusal(site, *engine.flags())
