"""sbx exec."""

import fcntl
import os
import pty
import signal
import struct
import termios

import pytest

from harness import read_until, wait_until


def test_runs_in_the_workspace_as_agent(box):
    assert box.inside("id -un; hostname; pwd") == f"agent\ndemo\n{box.project}\n"
    box.inside("mkdir sub; echo made >sub/file")
    status = (box.project / "sub" / "file").stat()
    assert (status.st_uid, status.st_gid) == (os.getuid(), os.getgid())
    assert box.sbx("exec", "-w", "sub", "demo", "cat", "file").stdout == "made\n"
    assert box.sbx("exec", "-w", "/usr", "demo", "--", "pwd").stdout == "/usr\n"


def test_arguments_stay_arguments(box):
    words = ["a b", "$(id)", "", "--help", "-t", "x" * 100_000, "y" * 100_000, "z" * 100_000]
    assert box.sbx("exec", "demo", "printf", "%s|", *words).stdout == "|".join(words) + "|"


def test_statuses(box):
    (box.project / "plain").touch()
    for args, status in [
        (["demo", "sh", "-c", "exit 42"], 42),
        (["demo", "sh", "-c", "kill -9 $$"], 137),
        (["demo", "nosuch"], 127),
        (["demo", "./plain"], 126),
        (["nosuch", "true"], 125),
        (["-w", "/nosuch", "demo", "true"], 125),
        (["-t", "demo", "sh", "-c", "exit 3"], 3),
        (["-d", "demo", "true"], 125),
        (["demo"], 125),
    ]:
        box.fails("exec", *args, status=status)


def test_streams(box):
    data = os.urandom(5 << 20)
    result = box.sbx("exec", "-i", "demo", "sh", "-c", "cat; echo end >&2", input=data, text=False)
    assert (result.stdout == data, result.stderr) == (True, b"end\n")
    assert box.sbx("exec", "demo", "wc", "-c", input="unread").stdout == "0\n"
    assert box.sbx("exec", "-it", "demo", "wc", "-l", input="a\nb\n").stdout.endswith("2\n")
    assert box.run(["sh", "-c", "sbx exec demo yes | head -1"]).stdout == "y\n"
    assert len(box.sbx("exec", "-t", "demo", "seq", "20000").stdout.split()) == 20000


def test_lost_output_is_an_error(box):
    with open("/dev/full", "w") as full:
        assert "No space" in box.fails("exec", "demo", "echo", "x", stdout=full, status=125)


def test_variables(box):
    (box.project / "vars").write_bytes(b"\xef\xbb\xbfA=file\r\n\r\n# c\r\n  B=x y=z\r\nOURS\r\n")
    args = ["exec", "-e", "A=flag", "--env-file", "vars", "-e", "ABSENT", "demo", "env"]
    lines = box.sbx(*args, env={"OURS": "copied", "CANARY": "1"}).stdout.splitlines()
    assert {"A=flag", "B=x y=z", "OURS=copied"} <= set(lines)
    assert not [line for line in lines if line.startswith(("CANARY", "ABSENT", "SBX_HOME"))]
    (box.project / "vars").write_text("A=1\nnot a name=hunter2\n")
    said = box.fails("exec", "--env-file", "vars", "demo", "true", status=125)
    assert "vars:2:" in said and "hunter2" not in said


def test_every_kind_of_session_has_one_path(box):
    path = box.inside("echo $PATH")
    assert box.ssh("demo.sbx", "echo $PATH").stdout == path
    assert box.ssh("-T", "demo.sbx", input="echo $PATH").stdout == path


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signals_are_passed_on(box, number):
    child = box.start(
        [box.program, "exec", "demo", "sh", "-c", "echo ready; exec sleep 999"],
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    read_until(child.stdout, b"ready\n")
    child.send_signal(number)
    assert child.wait() == 128 + number


def test_terminal(box):
    master, terminal = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    modes = termios.tcgetattr(terminal)
    script = "trap 'stty size' WINCH; trap 'exit 9' INT; stty size; while :; do sleep 0.05; done"
    argv = ["setsid", "--ctty", box.program, "exec", "-it", "demo", "sh", "-c", script]
    child = box.start(argv, stdin=terminal, stdout=terminal, stderr=terminal)
    read_until(master, b"31 97")
    wait_until(lambda: termios.tcgetattr(terminal) != modes, "raw mode")
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 20, 50, 0, 0))
    read_until(master, b"20 50")
    os.write(master, b"\3")
    assert child.wait() == 9
    assert termios.tcgetattr(terminal) == modes
    os.close(master)
    os.close(terminal)


def test_a_forced_stop_ends_it(box):
    child = box.start([box.program, "exec", "demo", "sh", "-c", "echo ready; exec sleep 999"])
    read_until(child.stdout, b"ready\n")
    assert f"sbx exec (pid {child.pid})" in box.fails("stop", "demo")
    box.sbx("stop", "--force", "demo")
    assert child.wait() != 0
