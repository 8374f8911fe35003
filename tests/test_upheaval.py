"""What outlasts a killed daemon, a restart and a reboot. tests/faults has the random faults."""

import os
import signal
from pathlib import Path

import pytest

from harness import free_port, is_alive, wait_until
from repository import changes, host, inside
from test_ports import COUNTER, count

LANES = ["demo.sbx", "demo.fast.sbx"]


def kill(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, pids)), "their end")


def helpers(box):
    """Every process on the host that was started for this instance."""
    option, found = f"--state-dir={box.state}\0".encode(), []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [int(path.parent.name)] * (option in path.read_bytes())
        except OSError:
            continue
    return found


def test_the_next_command_after_a_kill_restores_all(box):
    port, ssh_port = free_port(), free_port()
    box.sbx("port", "publish", "demo", f"{port}:3000")
    box.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", box.home / "key"])
    box.sbx("settings", "set", "ssh.authorizedKeys", box.home / "key.pub")
    box.sbx("settings", "set", "ssh.port", ssh_port)
    (box.project / "counter.py").write_text(COUNTER)
    box.inside("setsid python3 counter.py >ready 2>&1 & until [ -s ready ]; do sleep 0.01; done")
    kill(box.daemon_pid())
    assert count(("127.0.0.1", port)) == 5
    box.sbx("exec", "demo", "true")
    for lane in LANES:
        assert box.ssh(lane, "pgrep -xc python3").stdout == "1\n"
    assert "mux_client_request_session" in box.ssh("-v", LANES[1], "true").stderr
    scan = box.run(["ssh-keyscan", "-t", "ed25519", "-p", ssh_port, "127.0.0.1"]).stdout
    assert scan.split()[2] in (box.state / "ssh/known_hosts").read_text()
    assert count(("127.0.0.1", port)) == 5


def test_policy_and_names_hold_after_a_kill(online):
    online.sbx("policy", "deny", "network", "--sandbox", "demo", "other.test")
    address = online.inside("getent hosts api.test")
    kill(online.daemon_pid())
    assert online.inside("getent hosts api.test") == address
    assert "failed" not in online.curl("-f http://api.test/")
    assert "failed" in online.curl("-f http://other.test/")


def test_rm_sees_the_connections_of_every_daemon(box):
    held, daemons = [], []
    for _ in range(2):
        held += [box.hold(lane) for lane in LANES]
        daemons.append(box.daemon_pid())
        box.sbx("daemon", "restart")
    held.append(box.hold())
    assert all(map(is_alive, daemons))
    refusal = box.fails("rm", "demo")
    assert "5 open connections" in refusal and all(str(ssh.pid) in refusal for ssh in held)
    for ssh in held[:2]:
        assert ssh.communicate(b"still here\n")[0] == b"still here\n" and ssh.returncode == 0
    wait_until(lambda: not is_alive(daemons[0]), "the first daemon's end")
    box.sbx("rm", "--force", "demo")
    assert all(ssh.wait() != 0 for ssh in held[2:])
    wait_until(lambda: not is_alive(daemons[1]), "the second daemon's end")


def test_restarts_refuse_no_newcomer(box):
    restarts = box.start(["sh", "-ec", "for i in 1 2 3 4 5 6 7 8; do sbx daemon restart; done"])
    while restarts.poll() is None:
        for lane in LANES:
            assert box.ssh(lane, "echo ok").stdout == "ok\n"
    assert restarts.returncode == 0


@pytest.mark.parametrize("differs", ["start time", "boot id"])
def test_a_reboot_leaves_sandboxes_stopped_and_intact(repo, differs):
    port = free_port()
    repo.setup()
    repo.create("demo", "--strategy", "cow", "-p", f"{port}:3000")
    inside(repo, "echo home >~/kept; echo root >/srv/kept; echo work >a")
    held = [repo.hold(lane) for lane in LANES]
    kill(repo.daemon_pid())
    kill(*helpers(repo), repo.init_pid())
    assert all(ssh.wait() != 0 for ssh in held)
    # After the boot, the pid of init is a stranger's.
    stranger = repo.start(["cat"])
    running = repo.state / "sandboxes/demo/running"
    started = int(Path(f"/proc/{stranger.pid}/stat").read_text().split()[21])
    boot = running.read_text().split()[2]
    running.write_text(f"{stranger.pid} {started} {boot}")
    assert repo.json("ls")[0]["status"] == "running"
    rest = f"{started - 1} {boot}" if differs == "start time" else f"{started} {boot[::-1]}"
    running.write_text(f"{stranger.pid} {rest}")

    assert repo.json("ls")[0]["status"] == repo.json("daemon", "status")["status"] == "stopped"
    host(repo, "sbx stop demo; sbx daemon stop")
    assert stranger.communicate(b"alive")[0] == b"alive"
    assert changes(repo) == {"a": "modified"}
    for lane in reversed(LANES):
        read = repo.ssh(lane, f"cat ~/kept /srv/kept {repo.project}/a").stdout
        assert read == "home\nroot\nwork\n"
    assert repo.sbx("port", "ls", "demo").stderr == ""


def test_an_interrupted_apply_is_named_even_if_its_folder_is_away(box):
    away = box.root / "unmounted"
    (box.state / "pending/apply-1.left").write_text(f"open\0{away}\0.sbx-apply-left\0")
    said = box.sbx("ls").stderr
    assert f"not all could be undone in {away}" in said and ".sbx-apply-left" in said
    assert box.sbx("ls").stderr == ""
