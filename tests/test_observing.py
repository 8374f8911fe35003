"""sbx events, sbx diagnose and sbx open."""

import json

import paramiko
import pytest

from harness import read_until, wait_until


def events(box, *args):
    return [
        (event["type"], event["detail"], event.get("rule")) for event in box.json("events", *args)
    ]


def test_events_tell_what_happened_and_keep_secrets(box):
    box.sbx("settings", "set", "ssh.acceptEnv", "APP_*")
    env = {"APP_MODE": "hunter2", "APP_KEY": "hunter2"}
    box.ssh("demo.sbx", "TOKEN=hunter2 /bin/echo hunter2", env=env)
    box.ssh("demo.sbx", "A='x hunter2' true")
    box.sbx("exec", "-e", "B=hunter2", "demo", "printf", "hunter2")
    box.run(box.client("sftp", "-b-", "demo.sbx"))
    box.ssh("-W", "localhost:1", "demo.sbx", check=False)
    wait_until(lambda: [e[0] for e in events(box)].count("disconnect") == 4, "the last event")
    seen = events(box, "demo")
    assert [e[1] for e in seen if e[0] == "command"] == ["/bin/echo", "(script)", "printf"]
    assert {("variables", "APP_MODE", None), ("transfer", "sftp", None)} <= set(seen)
    assert ("forward", "to localhost port 1 failed: Connection refused", None) in seen
    assert [e[1] for e in seen if e[0] == "refused" and "credential" in e[2]] == [
        "variables APP_KEY"
    ]
    assert events(box, "other") == []
    path = box.state / "events.jsonl"
    assert "hunter2" not in path.read_text() + box.log()
    assert path.stat().st_mode & 0o777 == 0o600


def test_whole_commands_on_request_and_escaped(box):
    box.sbx("settings", "set", "events.commandArguments", "true")
    box.ssh("demo.sbx", ": '\x1b[2J\nforged \u202e é'")
    assert ": '\\x1b[2J\\x0aforged \\xe2\\x80\\xae é'\n" in box.sbx("events").stdout


def test_the_size_is_bounded_and_follow_keeps_up(box):
    path = box.state / "events.jsonl"
    follower = box.start([box.program, "events", "--follow", "--json", "demo"])
    transport = box.transport()
    assert json.loads(read_until(follower.stdout, b"\n"))["type"] == "connect"
    for number in range(3):
        with path.open("a") as grown:
            grown.write("x" * (4 << 20) + "\n")
        for host in (f"last{number}.invalid", f"first{number}.invalid"):
            with pytest.raises(paramiko.ChannelException):
                transport.open_channel("direct-tcpip", (host, 1), ("", 0))
            assert host in json.loads(read_until(follower.stdout, b"\n"))["detail"]
    assert sum(part.stat().st_size for part in box.state.glob("events.jsonl*")) < 5 << 20


def failures(box):
    result = box.sbx("diagnose", "--json", check=False)
    checks = json.loads(result.stdout)["checks"]
    failed = {c["id"]: f"{c['message']} -> {c['cure']}" for c in checks if c["status"] == "fail"}
    assert result.returncode == bool(failed)
    return failed


def test_the_next_command_removes_what_an_interrupted_diagnose_left(box):
    sftp = box.root / "interrupting/sftp"
    sftp.parent.mkdir()
    sftp.write_text("#!/bin/sh\nkill $PPID\n")
    sftp.chmod(0o755)
    box.sbx("diagnose", env={"PATH": f"{sftp.parent}:{box.env['PATH']}"}, check=False)
    assert "Removed 'diagnose-" in box.sbx("ls").stderr
    assert box.sbx("ls", "-q").stdout == "demo\n"


def test_diagnose_passes_and_leaves_nothing(box):
    lines = box.sbx("diagnose").stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"pass"} and "Round trip" in lines[-1]
    assert box.sbx("ls", "-q").stdout == "demo\n"


@pytest.mark.parametrize(
    "spoil, said",
    [
        (lambda text: "Host *\n  ProxyCommand false\n" + text, "shadowed"),
        (lambda text: "Host other\n" + text, "shadowed"),
        (lambda text: text + text, "duplicated"),
        (lambda text: "Host other\n", "missing"),
        (lambda text: "Compression no\n" + text, "stale"),
    ],
)
def test_diagnose_cures_the_config(box, spoil, said):
    box.config.write_text(spoil(box.config.read_text()))
    failure = failures(box)["ssh_config"]
    assert said in failure
    box.run(["sh", "-c", failure.split("-> run: ")[1]])
    assert failures(box) == {}


def test_diagnose_finds_the_rest(box):
    box.sbx("daemon", "stop")
    (box.state / "ssh" / "config").write_text("")
    assert "stale" in failures(box)["ssh_config"]
    (box.state / "sandboxes" / "demo" / "sandbox.json").write_text("")
    box.sbx("logout", "-f")
    (box.state / "ssh" / "known_hosts").unlink()
    (box.state / "ssh" / "known_hosts").mkdir()
    box.settings.write_text("nonsense\n")
    assert set(failures(box)) == {"settings", "login", "sandboxes", "host_key", "round_trip"}


def test_diagnose_before_setup(fresh):
    assert failures(fresh) == {"ssh_config": "SSH is not set up -> run: sbx setup ssh"}


def test_open(fresh):
    folder = fresh.root / "a b#é"
    folder.mkdir()
    fresh.sbx("create", "--name", "demo", "shell", folder)
    assert "sbx setup ssh" in fresh.fails("open", "demo")
    fresh.setup()
    fresh.setup("--alias", "*.box")
    env = {"PATH": str(fresh.home)}
    assert "not on PATH" in fresh.fails("open", "demo", env=env)
    assert "unknown editor" in fresh.fails("open", "--with", "vi", "demo", env=env)
    where = f"demo.sbx{fresh.root}/a%20b%23%C3%A9"
    for editor, expected in [
        ("zed", f"ssh://{where}"),
        ("cursor", f"--folder-uri vscode-remote://ssh-remote+{where}"),
        ("code", f"--folder-uri vscode-remote://ssh-remote+{where}"),
    ]:
        (fresh.home / editor).write_text(f'#!/bin/sh\necho {editor} "$@"\n')
        (fresh.home / editor).chmod(0o755)
        assert fresh.sbx("open", "demo", env=env).stdout == f"{editor} {expected}\n"
    assert fresh.sbx("open", "--with", "zed", "demo", env=env).stdout.startswith("zed ")
