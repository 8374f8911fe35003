"""The daemon's life, and who may talk to it."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PREFIX, Instance, is_alive, read_until, wait_until
from test_observing import failures


def test_status_starts_nothing(fresh):
    status = fresh.json("daemon", "status")
    assert status["status"] == "stopped" and "pid" not in status
    assert fresh.sbx("daemon", "stop").stdout == "Daemon not running\n"
    assert os.listdir(fresh.state) == ["bases"]
    fresh.sbx("daemon", "start", "-d")
    assert is_alive(fresh.daemon_pid())
    assert fresh.state.stat().st_mode & 0o777 == 0o700


def test_racing_clients_start_one_daemon(box):
    box.sbx("daemon", "stop")
    box.sbx("stop", "demo")
    with ThreadPoolExecutor(16) as pool:
        results = list(
            pool.map(lambda _: box.ssh("demo.sbx", "readlink /proc/self/ns/pid"), range(16))
        )
    assert len({(result.stdout, result.stderr) for result in results}) == 1
    assert results[0].stderr == ""
    assert box.log().count("started, pid") == 2


def test_it_keeps_nothing_of_its_starter(fresh):
    def spoil():
        signal.signal(signal.SIGQUIT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGTSTP])
        os.umask(0o027)

    with open(fresh.root / "inherited", "w") as inherited:
        fresh.sbx(
            "create",
            "--name",
            "demo",
            "shell",
            ".",
            env={"SECRET": "hunter2"},
            pass_fds=[inherited.fileno()],
            preexec_fn=spoil,
        )
    pid = fresh.daemon_pid()
    process = Path(f"/proc/{pid}")
    assert b"hunter2" not in (process / "environ").read_bytes()
    assert os.readlink(process / "cwd") == "/"
    assert not [fd for fd in (process / "fd").iterdir() if "inherited" in os.readlink(fd)]
    status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
    assert int(status["SigBlk"], 16) == 0
    assert int(status["SigIgn"], 16) == 1 << (signal.SIGPIPE - 1)
    assert os.getsid(pid) != os.getsid(0)
    assert fresh.inside("umask; grep -E 'Sig(Ign|Blk)' /proc/self/status").split() == [
        "0022",
        "SigBlk:",
        "0" * 16,
        "SigIgn:",
        "0" * 16,
    ]


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_sandboxes_outlive_it(box, how):
    job = box.inside("setsid sleep 999 >/dev/null 2>&1 & echo $!").strip()
    held, pid = box.hold(), box.daemon_pid()
    if how == "stop":
        box.sbx("daemon", "stop")
    else:
        os.kill(pid, signal.SIGKILL)
    assert held.wait() == 255
    wait_until(lambda: not is_alive(pid), "the daemon's end")
    assert box.ssh("demo.sbx", f"cat /proc/{job}/comm").stdout == "sleep\n"


def test_restart_drops_no_connection(box):
    held, old = box.hold(), box.daemon_pid()
    box.sbx("daemon", "restart")
    assert box.daemon_pid() not in (old, None)
    assert "1 open connection" in box.fails("stop", "demo")
    assert held.communicate(b"still here\n")[0] == b"still here\n"
    wait_until(lambda: not is_alive(old), "the old daemon's end")


def test_foreground(fresh):
    daemon = fresh.start([fresh.program, "daemon", "start"])
    read_until(daemon.stderr, b"running")
    assert fresh.daemon_pid() == daemon.pid
    assert "already running" in fresh.fails("daemon", "start")
    daemon.terminate()
    assert daemon.wait() == 0


def test_logs_follow(box):
    follower = box.start([box.program, "daemon", "logs", "--follow", "-n", "1"])
    assert b"started" in read_until(follower.stdout, b"\n")
    box.sbx("daemon", "stop")
    read_until(follower.stdout, b"sbxd stopped")


def test_a_frozen_daemon_is_reported_and_can_be_replaced(box):
    os.kill(box.daemon_pid(), signal.SIGSTOP)
    assert box.sbx("ls", "-q").stdout == "demo\n"
    assert "did not answer within 5 s" in box.fails("daemon", "status")
    assert list(failures(box)) == ["daemon"]
    box.sbx("daemon", "restart")
    assert box.ssh("demo.sbx", "echo ok").stdout == "ok\n"


def test_a_frozen_sandbox_delays_no_other(box):
    box.create("frozen")
    os.kill(box.init_pid("frozen"), signal.SIGSTOP)
    waiting = box.start(box.client("ssh", "frozen.sbx", "true"))
    assert box.ssh("demo.sbx", "echo ok").stdout == "ok\n"
    assert box.sbx("ls", "-q").stdout == "demo\nfrozen\n"
    assert b"did not answer within 10 s" in waiting.communicate()[1]
    box.sbx("stop", "frozen")
    assert box.ssh("frozen.sbx", "echo ok").stdout == "ok\n"


def test_a_peer_in_another_pid_namespace_is_refused(box):
    argv = ["unshare", "--map-current-user", "--pid", "--fork", box.program]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    result = box.run([*argv, "ssh", "proxy", "demo.sbx"], check=False, env=env)
    assert "inside a sandbox" in result.stderr and result.stdout == ""


@pytest.mark.root
def test_both_ends_check_the_other_users_id(box):
    for path in [*box.state.parents[:4], box.state, box.state / "sbxd.sock"]:
        path.chmod(0o777)
    other = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    result = box.run([*other, box.program, "ssh", "proxy", "demo.sbx"], check=False)
    assert "belongs to another user" in result.stderr
    knock = "import socket; s = socket.socket(1); s.connect('sbxd.sock'); print(s.recv(999))"
    assert "serves only uid 0" in box.run([*other, "python3", "-c", knock], cwd=box.state).stdout


@pytest.mark.parametrize("folder", ["a b%h 'q' $x #[é]", "long" * 40])
def test_awkward_paths(folder):
    box = Instance(folder=folder)
    try:
        shutil.copytree(PREFIX, box.root / "moved")
        box.program = str(box.root / "moved" / "bin" / "sbx")
        box.setup()
        box.create("n" * 63)
        result = box.run(["env", "-i", *box.client("/usr/bin/ssh", "n" * 63 + ".sbx", "echo ok")])
        assert (result.stdout, result.stderr) == ("ok\n", "")
    finally:
        box.close()


def test_xdg_directories(fresh):
    del fresh.env["SBX_HOME"]
    fresh.env["XDG_CONFIG_HOME"] = str(fresh.root / "xdg")
    fresh.state = fresh.home / ".local" / "state" / "sbx"
    fresh.sbx("settings", "set", "ssh.acceptEnv", "TZ")
    fresh.create()
    assert (fresh.root / "xdg" / "sbx" / "settings.ini").exists()
    assert (fresh.state / "sandboxes" / "demo").is_dir()
