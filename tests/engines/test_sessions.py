"""What works alike in every engine, both with descriptors handed over and through a trunk."""

import hashlib
import os
import random
import signal
import socket
from contextlib import closing

import pytest

import engine
from harness import TIMEOUT, free_port, read_until, wait_until
from registry import Registry
from test_kits import publish_agent
from world import KEY

HOSTS = ["demo.sbx", "demo.fast.sbx"]
NOISE = random.Random(9).randbytes(6_000_000)


@pytest.mark.parametrize("host", HOSTS)
def test_streams_and_status_arrive_whole(shared, host):
    done = shared.ssh(host, "cat; echo oops >&2; exit 7", input=NOISE, text=False, check=False)
    assert (done.returncode, done.stderr) == (7, b"oops\n")
    assert done.stdout == NOISE


def test_the_user_is_the_agent_with_the_images_variables(shared):
    script = "whoami; hostname; echo $HOME $FROM_IMAGE $TOKEN $PATH"
    user, host, home, image, token, path = shared.ssh("demo.sbx", script).stdout.split()
    assert (user, host, home) == ("agent", "demo", "/home/agent")
    assert (image, token) == ("yes", "not-for-the-engine")
    assert path.startswith("/run/sbx/bin:") and ":/opt/image/bin:" in path


def test_it_has_no_capabilities(shared):
    assert shared.inside("grep CapEff /proc/self/status").split()[1] == "0" * 16


def test_a_terminal_follows_its_window_and_drains_at_the_end(shared):
    channel = shared.transport().open_session()
    channel.settimeout(TIMEOUT)
    channel.get_pty(width=80, height=24)
    channel.exec_command(
        'stty size; until [ "$(stty size)" = "50 100" ]; do sleep 0.01; done; seq 20000'
    )
    output = channel.makefile("rb")
    assert output.readline() == b"24 80\r\n"
    channel.resize_pty(width=100, height=50)
    assert output.read().split() == [b"%d" % number for number in range(1, 20001)]
    assert channel.recv_exit_status() == 0


def test_a_stalled_reader_holds_up_no_other_channel(shared):
    transport = shared.transport()
    stalled = transport.open_session()
    stalled.exec_command("cat /dev/zero")
    wait_until(lambda: len(stalled.in_buffer) >= stalled.in_window_size // 2, "a full window")
    assert shared.ssh("demo.sbx", "cat", input=NOISE, text=False).stdout == NOISE
    stalled.close()
    wait_until(lambda: "/dev/zero" not in shared.inside("ps | grep -v grep"), "its SIGPIPE")


def test_sftp_and_cp_need_nothing_of_the_image(shared):
    (shared.project / "noise").write_bytes(NOISE)
    shared.run(shared.client("sftp", "-b-", "demo.sbx"), input="put noise /tmp/sent\n")
    shared.sbx("cp", "demo:/tmp/sent", "back")
    shared.sbx("cp", "back", "demo:/tmp/again")
    shared.run(shared.client("scp", "demo.fast.sbx:/tmp/again", "last"))
    assert (shared.project / "last").read_bytes() == NOISE


def test_forwards_and_published_ports(shared):
    shared.inside("nc -ll -p 7000 -e sha256sum </dev/null >/dev/null 2>&1 &")
    wait_until(lambda: ":7000" in shared.inside("netstat -ltn"), "the server")
    local, published = free_port(), free_port()
    shared.sbx("port", "publish", "demo", f"{published}:7000")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        back = f"-R7001:127.0.0.1:{ours.getsockname()[1]}"
        shared.hold("demo.sbx", "-oExitOnForwardFailure=yes", f"-L{local}:localhost:7000", back)
        for port in (local, published):
            with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
                client.sendall(NOISE)
                client.shutdown(socket.SHUT_WR)
                assert client.recv(64).decode() == hashlib.sha256(NOISE).hexdigest()
        shared.start([shared.program, "exec", "demo", "sh", "-c", "echo hi | nc 127.0.0.1 7001"])
        with ours.accept()[0] as accepted:
            assert read_until(accepted, b"\n") == b"hi\n"


def test_traffic_meets_the_policy(shared):
    request = r"printf 'GET http://denied.test/ HTTP/1.1\r\nHost: denied.test\r\n\r\n'"
    assert "Blocked by sbx's network policy" in shared.inside(f"{request} | nc 127.0.0.1 65128")


@pytest.mark.root
def test_allowed_traffic_passes_and_secrets_stay_outside(wired, runtime):
    wired.allow("api.test")
    wired.sbx("secret", "set-custom", "--host", "api.test", "--env", "API_KEY", input=KEY)
    engine.create(wired, "demo", runtime=runtime)
    (wired.www / "big").write_bytes(NOISE)
    fetched = wired.inside("wget -qO- http://api.test/big | sha256sum")
    assert fetched.startswith(hashlib.sha256(NOISE).hexdigest())
    assert KEY not in wired.inside("env; cat /run/sbx/environment")
    assert wired.inside("echo $API_KEY").strip()


def test_a_kit_installs_and_runs_at_every_start(site):
    (site.root / "kit").mkdir()
    (site.root / "kit" / "spec.yaml").write_text(
        'schemaVersion: "2"\nkind: mixin\nname: counter\nsetup:\n'
        "  install: [{command: echo installed >/home/agent/log}]\n"
        "  startup: [{command: [sh, -c, echo started >>/home/agent/log]}]\n"
    )
    engine.create(site, "demo", "--force", "--kit", site.root / "kit")
    site.sbx("stop", "demo")
    assert site.inside("cat ~/log").split() == ["installed", "started", "started"]


def test_an_image_is_pulled_only_if_it_is_missing(site):
    def asks_registry(name, *flags):
        registry.asked.clear()
        words = [*engine.flags(), "--template", f"{registry.address}/team/image", *flags]
        site.sbx("create", "--name", name, *words, "shell")
        assert site.inside("echo $PULLED_FROM", name) == f"{registry.address}\n"
        return bool(registry.asked)

    with closing(Registry(site.root)) as registry:
        site.env["CONTAINERS_REGISTRIES_CONF"] = str(settings := site.root / "registries.conf")
        settings.write_text(f'[[registry]]\nlocation = "{registry.address}"\ninsecure = true\n')
        assert asks_registry("first")
        assert not asks_registry("second")
        assert asks_registry("third", "--pull", "always")


def test_output_that_a_trunks_end_cuts_is_an_error(site):
    def kill_near_end():
        os.kill(site.init_pid(), signal.SIGKILL)

    def kill_stream():
        os.kill(engine.carrier(site), signal.SIGKILL)

    def stop():
        site.sbx("stop", "--force", "demo")

    engine.create(site, "demo", runtime=engine.RUNTIME or (None if engine.IS_CLOUD else "other"))
    job = "(while kill -0 $$ 2>/dev/null; do sleep 0.1; done; echo; sleep 999) &"
    for end in (kill_near_end, kill_stream, stop):
        site.inside("nc -ll -p 7000 -e sh -c 'echo; sleep 999' </dev/null >/dev/null 2>&1 &")
        wait_until(lambda: ":7000" in site.inside("netstat -ltn"), "the server")
        readers = [
            site.start([site.program, "exec", "demo", "sh", "-c", job]),
            *(site.start(site.client("ssh", host, job)) for host in HOSTS),
            *(site.start(site.client("ssh", "-Wlocalhost:7000", host)) for host in HOSTS),
        ]
        assert all(child.stdout.read(1) for child in readers)
        # The statuses have arrived once a later one has.
        site.inside("true")
        end()
        assert all(child.wait(TIMEOUT) != 0 for child in readers), (end, readers)
        assert b"dropped before the output ended" in readers[0].stderr.read()
        wait_until(lambda: site.json("inspect", "demo")["status"] != "running", "the trunk's end")


@pytest.mark.root
def test_an_agent_is_installed_and_runs(wired):
    publish_agent(wired, "#!/bin/sh\nfor word; do :; done; echo codex $word\n")
    # A pod installs it by itself.
    flags = engine.flags("node" if engine.IS_CLOUD else "busybox")
    assert wired.sbx("run", *flags, "codex", "--", "prompt").stdout == "codex prompt\n"
