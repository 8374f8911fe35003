"""Too slow for CI: an upgrade from the installation at SBX_OLD_PREFIX, and a long deadline."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import PREFIX, Instance, free_port, is_alive, read_until, wait_until
from repository import changes, host, inside, make_repository
from test_observing import failures
from test_ports import count, serve
from test_upheaval import LANES


def install(source, prefix):
    """As a package manager does, which leaves running programs their old files."""
    shutil.rmtree(prefix, ignore_errors=True)
    shutil.copytree(source, prefix)


def is_new(daemon):
    return Path(f"/proc/{daemon}/exe").read_bytes() == (PREFIX / "bin/sbxd").read_bytes()


@pytest.fixture
def old(tmp_path):
    install(Path(os.environ["SBX_OLD_PREFIX"]), tmp_path / "prefix")
    box = make_repository(Instance(tmp_path / "prefix"))
    box.upgrade = lambda: install(PREFIX, tmp_path / "prefix")
    box.setup()
    yield box
    box.close()


@pytest.mark.parametrize("restarts", [True, False], ids=["new daemon", "old daemon"])
def test_an_upgrade_with_connections_open(old, restarts):
    port = free_port()
    old.create("demo", "--clone", "-p", f"{port}:3000", "--deny-network", "denied.test")
    old.create("stopped", "--strategy", "cow")
    old.sbx("stop", "stopped")
    inside(old, "echo home >~/kept; echo new >a; git commit -qam work")
    serve(old)
    held, daemon, init = [old.hold(lane) for lane in LANES], old.daemon_pid(), old.init_pid()

    old.upgrade()
    if restarts:
        old.sbx("daemon", "restart")
    assert is_new(old.daemon_pid()) == restarts and not is_new(daemon)
    held += [old.hold(lane) for lane in LANES]
    assert "5 open connections" in old.fails("rm", "demo")
    for ssh in held:
        ssh.stdin.write(b"still here\n")
        read_until(ssh.stdout, b"still here\n")

    for lane in LANES:
        assert old.ssh("-tt", lane, "cat ~/kept; exit 7", check=False).returncode == 7
        assert old.ssh("-W", "localhost:3000", lane, input="abc").stdout == "3"
        old.run(old.client("scp", f"{lane}:/home/agent/kept", old.home / lane))
        assert (old.home / lane).read_text() == "home\n"
    assert "mux_client_request_session" in old.ssh("-v", LANES[1], "true").stderr
    assert count(("127.0.0.1", port)) == 5
    inside(old, "curl -s http://denied.test/ || :")
    assert old.json("policy", "log", "demo")["blocked"][0]["host"] == "denied.test:80"
    old.sbx("mount", "demo", f"{old.home}/.gitconfig:/extra:ro")
    assert inside(old, "head -n 1 /extra") == "[user]\n"
    host(old, "sbx umount demo /extra; sbx cp b demo:/tmp; sbx cp demo:/tmp/b ../b; cmp b ../b")
    assert host(old, "git fetch -q sandbox-demo; git log -1 --format=%s FETCH_HEAD") == "work\n"
    assert changes(old) == {"a": "modified"}
    assert old.init_pid() == init and inside(old, "cat a", "stopped") == "one\n"
    old.create("new")
    assert failures(old) == {}

    assert [ssh.communicate()[1] for ssh in held] == [b""] * 4
    assert [ssh.returncode for ssh in held] == [0] * 4
    if restarts:
        wait_until(lambda: not is_alive(daemon), "the old daemon's end")
    old.sbx("stop", "--force", "demo")
    assert not is_alive(init) and inside(old, "cat ~/kept") == "home\n"


def test_a_frozen_daemon_fails_a_connection_in_the_stated_time(box):
    daemon = box.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    waiting = [box.start([box.program, "exec", "demo", "true"])]
    waiting.append(box.start(box.client("ssh", "demo.sbx", "true")))
    try:
        box.sbx("policy", "deny", "network", "new.test")
        box.sbx("stop", "demo")
        for client in waiting:
            assert b"did not answer within 15 s" in client.communicate()[1]
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert box.ssh("demo.sbx", "echo ok").stdout == "ok\n"
