"""run, inspect, prune, df, reset and completion."""

import os
import pty
import signal

import pytest

from harness import is_alive, read_until


def names(box):
    return box.sbx("ls", "-q").stdout.split()


def test_run_creates_and_then_reattaches(fresh):
    assert (
        fresh.sbx("run", "-e", "A=1", "shell", "--", "sh", "-c", "pwd; touch ~/x").stdout
        == f"{fresh.project}\n"
    )
    assert fresh.sbx("run", "shell", ".", "--", "-c", "ls ~; echo $A $0").stdout == "x\n1 bash\n"
    assert fresh.sbx("run", "-e", "A=2", input="echo $A $0").stdout == "2 -bash\n"
    assert (
        fresh.sbx("run", "--name", "shell-project", "--", "printenv", "A", cwd="/").stdout == "1\n"
    )
    assert fresh.sbx("run", "-d").stdout.strip() == fresh.json("inspect", "shell-project")["id"]
    fresh.fails("run", "--", "sh", "-c", "exit 42", status=42)
    assert names(fresh) == ["shell-project"]


@pytest.mark.parametrize(
    "args, said",
    [
        (["--memory", "1g"], "applies only to a new one"),
        (["--hide", ".env"], "applies only to a new one"),
        (["shell", ".:ro"], "does not mount"),
        (["demo"], "sbx run --name demo"),
        (["--name", "nosuch"], "not found"),
        (["-d", "--rm"], "cannot be combined"),
        (["--clone"], "--clone applies only to a new one"),
        (["--kit", "x"], "--kit applies only to a new one"),
    ],
)
def test_run_refuses(box, args, said):
    assert said in box.fails("run", *args)
    assert names(box) == ["demo"]


def test_run_on_a_terminal(box):
    master, terminal = pty.openpty()
    child = box.start([box.program, "run"], stdin=terminal, stdout=terminal)
    read_until(master, b"agent@demo")
    os.write(master, b"exit 3\n")
    assert child.wait() == 3
    os.close(master)
    os.close(terminal)


def test_rm_always_makes_a_new_sandbox(box):
    box.inside("touch ~/x")
    assert box.sbx("run", "--rm", "--", "ls", "/home/agent").stdout == ""
    box.fails("run", "--rm", "--", "false")
    assert "already exists" in box.fails("run", "--rm", "--name", "demo", "--", "true")
    child = box.start([box.program, "run", "--rm", "--", "sh", "-c", "echo ready; exec sleep 999"])
    read_until(child.stdout, b"ready")
    assert len(names(box)) == 2
    child.terminate()
    assert child.wait() == 128 + signal.SIGTERM
    assert names(box) == ["demo"]


def test_inspect(fresh):
    fresh.setup()
    fresh.create("demo", "-e", "TOKEN=hunter2", "--hide", ".env")
    held = fresh.hold()
    shown = fresh.json("inspect", "demo")
    assert (shown["state"], shown["workspace"]) == ("running", str(fresh.project))
    assert (shown["variables"], shown["hidden"]) == (["TOKEN"], [".env"])
    assert shown["sessions"] == [f"SSH (ssh, pid {held.pid})"]
    assert "hunter2" not in fresh.sbx("inspect", "demo").stdout


def test_prune(box):
    for name in ("old", "recent"):
        box.create(name)
    box.sbx("stop", "old", "recent")
    os.utime(box.state / "sandboxes" / "old" / "running", (86400, 86400))
    for until, expected in [
        ("1h30m", ["old"]),
        ("1970-01-02T00:30:00+01:00", []),
        ("86400", ["old"]),
    ]:
        assert [
            row["name"] for row in box.json("prune", "--dry-run", f"--filter=until={until}")
        ] == expected
    assert "invalid filter" in box.fails("prune", "--filter", "until=soon")
    assert "--force" in box.fails("prune")
    assert len(names(box)) == 3
    box.sbx("prune", "--force")
    assert names(box) == ["demo"]


def test_df(box):
    box.inside("head -c 3M /dev/urandom >~/a; ln ~/a ~/b; head -c 9M /dev/urandom >in-workspace")
    sizes = {row["name"]: row["bytes"] for row in box.json("df")}
    assert 3 << 20 < sizes["demo"] < 4 << 20 and sizes["host"] > 1 << 20
    assert "demo   3." in box.sbx("df").stdout


def test_reset(box):
    box.inside("touch kept")
    box.sbx("settings", "set", "ssh.acceptEnv", "TZ")
    processes = [box.init_pid(), box.daemon_pid()]
    assert "--force" in box.fails("reset")
    box.sbx("reset", "--force")
    assert not box.state.exists() and not any(map(is_alive, processes))
    assert "sbx" not in box.config.read_text()
    assert box.settings.exists() and (box.project / "kept").exists()


def complete_in_bash(box, line):
    script = """source <(sbx completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _sbx sbx "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" """
    return box.run(["bash", "-c", script, "bash", *line.split(" ")]).stdout.split()


def complete_in_fish(box, line):
    said = box.run(["fish", "-c", "sbx completion fish | source; complete -C $argv[1]", line])
    return said.stdout.split()


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish])
def test_completion(box, complete):
    for line, words in [
        ("sbx te", ["template"]),
        ("sbx daemon st", ["start", "status", "stop"]),
        ("sbx exec ", ["demo"]),
        ("sbx stop demo d", ["demo"]),
        ("sbx rm --f", ["--force", "--format"]),
        ("sbx cp d", ["demo:"]),
        ("sbx run --name d", ["demo"]),
        ("sbx settings get ssh.p", ["ssh.port"]),
        ("sbx create s", ["shell"]),
    ]:
        assert complete(box, line) == words, line


def test_completion_in_zsh(box):
    (box.home / ".zshrc").write_text(
        "autoload compinit; compinit -u -D; source <(sbx completion zsh); PS1='ready>'\n"
    )
    master, terminal = pty.openpty()
    box.start(
        ["setsid", "--ctty", "zsh", "-i"],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env={"TERM": "dumb"},
    )
    read_until(master, b"ready>")
    os.write(master, b"sbx exe\t d\t printenv SANDBOX_ID\n")
    read_until(master, box.json("inspect", "demo")["id"].encode())
    os.close(master)
    os.close(terminal)


def test_the_same_run_line_attaches_again(fresh):
    for _ in range(2):
        fresh.sbx("run", "--hide", ".env", "shell", ".:ro", "--", "true")
    assert fresh.sbx("run", "--", "touch", "file", check=False).returncode == 1
    assert "--hide applies only" in fresh.fails("run", "--hide", "other", "--", "true")
    assert fresh.sbx("ls", "-q").stdout == "shell-project\n"


def test_run_does_not_choose_among_a_folders_sandboxes(fresh):
    fresh.create("open")
    fresh.create("safe", "--hide", ".env")
    assert "several sandboxes: open, safe" in fresh.fails("run", "--", "true")


def test_planted_links_do_not_change_what_is_mounted(box):
    (box.root / "private").mkdir()
    box.inside(f"mkdir docs; ln -s docs docs:ro; ln -s {box.root}/private data")
    assert "planted" in box.fails("run", "--rm", "shell", ".", "data:/data", "--", "true")
    assert "Read-only" in box.fails("run", "--rm", "shell", "docs:ro", "--", "touch", "file")
