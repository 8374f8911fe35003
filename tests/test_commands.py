"""The command line: help, create, ls, stop and rm."""

import json
import os
import pty
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PREFIX, is_alive, read_until


def all_commands(sbx):
    listing = sbx.sbx("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [re.split(r"\s{2,}", line.strip())[0].split() for line in listing.splitlines()]


def test_every_command_has_help_with_an_example(fresh):
    commands = all_commands(fresh)
    assert ["setup", "ssh", "remove"] in commands
    for words in [*commands, ["daemon"], ["settings"], ["setup"], ["ssh"]]:
        text = fresh.sbx(*words, "--help").stdout
        assert text.startswith(f"Usage: sbx {' '.join(words)}")
        assert re.search(r"Example:\n  .*sbx ", text)
    assert fresh.sbx("help", "rm").stdout == fresh.sbx("rm", "-h").stdout
    assert os.listdir(fresh.state) == ["bases"]


def test_version(fresh):
    version = fresh.json("version")["client"]["version"]
    assert re.fullmatch(r"v\d+\.\d+\.\d+", version)
    assert fresh.sbx("--version").stdout == f"sbx version {version}\n"


@pytest.mark.parametrize(
    "args, said",
    [
        (["craete"], "did you mean: sbx create"),
        (["daemon", "stauts"], "did you mean: sbx daemon status"),
        (["setup", "ssh", "remov"], "unexpected argument 'remov'"),
        (["zzzzzz"], "unknown command 'zzzzzz'"),
        (["ls", "--bogus"], "unknown flag --bogus"),
        (["create", "--name"], "--name needs a value"),
        (["stop"], "an argument is missing"),
        (["rm"], "or pass --all"),
        (["ls", "-q", "--json"], "cannot be combined"),
        (["ls", "--format", "yaml"], "--format yaml is not supported"),
        (["--debug", "ls"], "--debug is not supported"),
        (["create", "nosuch", "."], "unknown agent 'nosuch'"),
        (["create", "shell", "missing"], "cannot use missing as a workspace"),
        (["stop", "nosuch"], "error: sandbox 'nosuch' not found"),
        (["\x1b[2Jx"], "\\x1b[2Jx"),
    ],
)
def test_misuse_is_named(fresh, args, said):
    assert said in fresh.fails(*args)


def test_bad_names_are_refused(fresh):
    for name in ["a", "x" * 64, "-a", "a-", "../x", "a b", "a;id", "a\nb", "default", "X.Fast", ""]:
        assert "invalid sandbox name" in fresh.fails("create", f"--name={name}", "shell", ".")
        assert "invalid sandbox name" in fresh.fails("rm", "--force", "--", name)
    assert fresh.json("ls") == []


def test_ls(box):
    box.sbx("create", "--name", "Bare.1", "shell")
    box.sbx("stop", "bare.1")
    bare, demo = box.json("ls")
    assert (bare["name"], bare["status"], bare["workspaces"]) == ("Bare.1", "stopped", [])
    assert (demo["status"], demo["workspaces"]) == ("running", [str(box.project)])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", demo["created_at"])
    assert box.sbx("list", "-q").stdout == "Bare.1\ndemo\n"
    table = [line.split() for line in box.sbx("ls").stdout.splitlines()]
    assert table[0] == ["SANDBOX", "AGENT", "STATUS", "PORTS", "WORKSPACE", "CREATED"]
    assert table[2][:3] == ["demo", "shell", "running"]
    assert box.inside("pwd", name="bare.1") == "/home/agent/workspace\n"


def test_names_collide_whatever_their_case(box):
    assert "already exists" in box.fails("create", "--name", "DEMO", "shell", ".")
    assert box.ssh("Demo.sbx", "echo $SANDBOX_NAME").stdout == "demo\n"


def test_default_names(fresh):
    for parent in "ab":
        (fresh.root / parent / "My App_2").mkdir(parents=True)
        fresh.sbx("create", "shell", fresh.root / parent / "My App_2")
    assert fresh.sbx("ls", "-q").stdout.split() == ["shell-my-app-2", "shell-my-app-2-2"]
    assert "already exists" in fresh.fails("create", "shell", fresh.root / "b" / "My App_2")


def test_one_of_many_racing_creates_wins(fresh):
    with ThreadPoolExecutor(8) as pool:
        args = ("create", "--name", "demo", "shell", ".")
        results = pool.map(lambda _: fresh.sbx(*args, check=False).returncode, range(8))
    assert sorted(results) == [0] + [1] * 7
    assert fresh.inside("echo ok") == "ok\n"


def test_stop_keeps_the_home_and_lets_programs_finish(box):
    job = "trap 'echo saved >~/note; exit' TERM HUP; echo ready; while :; do sleep 9 & wait; done"
    (box.project / "job").write_text(job)
    assert box.inside("(setsid sh job 2>&1 &) | head -1") == "ready\n"
    init = box.init_pid()
    assert box.json("stop", "demo") == [
        {"action": "stopped", "resource": "sandbox", "name": "demo"}
    ]
    assert not is_alive(init)
    box.sbx("stop", "demo")
    assert box.inside("cat ~/note") == "saved\n"


def test_rm_asks_first(box):
    assert "--force" in box.fails("rm", "demo", input="y\n")
    for answer, flags, left in [("y", ["--no-input"], 1), ("n", [], 1), ("y", [], 0)]:
        master, terminal = pty.openpty()
        child = box.start([box.program, "rm", *flags, "demo"], stdin=terminal)
        if not flags:
            read_until(child.stderr, b"[y/N] ")
            os.write(master, f"{answer}\n".encode())
        assert child.wait() == left
        assert len(box.json("ls")) == left
        os.close(master)
        os.close(terminal)


def test_rm_takes_the_home_and_leaves_the_workspace(box):
    box.inside(
        """echo kept >file; cd; touch gone; mkdir -p locked/in; chmod 0 locked/in locked
        python3 -c 'import os
for _ in range(3000): os.mkdir("d"); os.chdir("d")'"""
    )
    box.create("other")
    result = box.sbx("rm", "--force", "--json", "nosuch", "demo", check=False)
    assert result.returncode == 1
    assert [row["action"] for row in json.loads(result.stdout)] == ["failed", "removed"]
    assert list((box.state / "scratch").iterdir()) == []
    assert (box.project / "file").read_text() == "kept\n"
    box.create()
    assert "gone" not in box.inside("ls ~")
    box.sbx("rm", "--all", "--force")
    assert box.json("ls") == []


@pytest.mark.parametrize("text, said", [("{", "damaged"), ('{"version": 99}', "newer sbx")])
def test_a_bad_record_affects_one_sandbox(box, text, said):
    box.create("other")
    record = box.state / "sandboxes" / "other" / "sandbox.json"
    record.write_text(text)
    listing = box.sbx("ls", "-q")
    assert listing.stdout == "demo\n" and said in listing.stderr
    assert said in box.fails("exec", "other", "true", status=125)
    assert record.read_text() == text


def test_mounts_that_expose_secrets_are_refused(box):
    keys = box.root / "dotfiles" / "ssh"
    (keys / "deeper").mkdir(parents=True)
    (box.home / ".ssh").symlink_to(keys)
    (box.root / "link").symlink_to(box.home)
    for path, why in [
        ("/", "home directory"),
        (box.home, "home directory"),
        (box.root, "home directory"),
        (box.root / "link", "home directory"),
        (keys.parent, "private directory"),
        (keys / "deeper", "private directory"),
        (box.state.parent, "private directory"),
        (box.state / "sandboxes", "private directory"),
        (box.settings.parent, "private directory"),
        (PREFIX / "bin", "our program"),
        (PREFIX / "libexec", "our program"),
        ("/proc", "/proc"),
        ("/etc", "would cover"),
    ]:
        assert why in box.fails("create", "--name", "bad", "shell", path), path
    assert box.sbx("ls", "-q").stdout == "demo\n"


def test_the_accounts_home_is_refused_whatever_home_says(fresh):
    home = fresh.run(["sh", "-c", "getent passwd $(id -u) | cut -d: -f6"]).stdout.strip()
    assert "home directory" in fresh.fails("create", "shell", home)


def test_a_workspace_that_went_away_is_reported(box):
    box.sbx("stop", "demo")
    box.project.rename(box.root / "moved")
    assert json.loads(box.sbx("ls", "--json", cwd="/").stdout)[0]["workspace_missing"]
    assert "No such file" in box.ssh("demo.sbx", "true", check=False, cwd="/").stderr
    box.project.symlink_to(box.home)
    assert "symbolic link" in box.fails("exec", "demo", "true", status=125)


@pytest.mark.ordinary_user
def test_without_namespaces_nothing_runs(fresh):
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    argv = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", forbid, "sh"]
    result = fresh.run([*argv, fresh.program, "create", "shell", "."], check=False)
    assert result.returncode == 1
    assert "sysctl user.max_user_namespaces" in result.stderr
    assert fresh.json("ls") == []
