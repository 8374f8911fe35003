"""The limits of docs/troubleshooting.md that no other file tests. tests/soak has the slow ones."""

import pytest

from differential.wire import Wire
from test_network import SEND_TO_PROXY


def refusals(box):
    return [event["rule"] for event in box.json("events") if event["type"] == "refused"]


def test_remote_forwards(box):
    box.sbx("settings", "set", "ssh.remoteForward", "*")
    transport = box.transport()
    wire = Wire(transport)
    assert all(wire.listen() for _ in range(256)) and wire.listen() is None
    assert refusals(box) == ["a connection has at most 256"]
    assert wire.run("echo ok") == (0, b"ok\n", b"")


@pytest.mark.parametrize("count, size", [(128, 1), (4, 65000)])
def test_variables(box, count, size):
    box.sbx("settings", "set", "ssh.acceptEnv", "APP_*")
    channel = Wire(box.transport()).open()
    granted = [channel.ask("env", f"APP_{number}", "x" * size) for number in range(count + 1)]
    assert granted == [True] * count + [False]
    assert refusals(box) == ["a session takes at most 128 variables, of 256 KiB in all"]
    assert channel.ask("exec", "env | grep -c ^APP_")
    assert channel.finish() == (0, b"%d\n" % count, b"")


def test_the_depth_of_a_copied_tree(box):
    box.run(["mkdir", "-p", "d/" * 256])
    box.sbx("cp", "d", "demo:/tmp/d")
    box.sbx("cp", "demo:/tmp/d", "back")
    assert (box.project / "back" / ("d/" * 255)).is_dir()
    box.run(["mkdir", "d/" * 257])
    assert "more than 256 deep" in box.fails("cp", "d", "demo:/tmp/e")
    assert "more than 256 deep" in box.fails("cp", f"demo:{box.project}/d", "out")


def test_the_head_of_a_request(online):
    def ask(method, headers):
        request = f"b'{method} HTTP/1.1\\r\\nHost: api.test\\r\\n' + {headers} + b'\\r\\n'"
        script = SEND_TO_PROXY.replace("s.recv(12)", "s.makefile('rb').read()")
        return online.sbx("exec", "demo", "python3", "-c", script, request).stdout

    tunnel, plain = "CONNECT api.test:80", "GET http://api.test/"
    for method in (tunnel, plain):
        assert "more than 256 headers" in ask(method, "b'A: b\\r\\n' * 256")
        assert "64 KiB" in ask(method, "b'A: ' + b'b' * 70000 + b'\\r\\n'")
    assert ask(tunnel, "b'A: b\\r\\n' * 255").startswith("HTTP/1.1 200")
    assert ask(tunnel, "b'A: ' + b'b' * 65000 + b'\\r\\n'").startswith("HTTP/1.1 200")


def test_network_rules(fresh):
    lists = [",".join(f"h{n}.test" for n in range(at, 20_000, 4)) for at in range(4)]
    for hosts in lists:
        fresh.sbx("policy", "allow", "network", hosts)
    assert "at most 20000 rules" in fresh.fails("policy", "allow", "network", "one-more.test")


def test_a_secret(fresh):
    store = ["secret", "set", "github", "--force"]
    fresh.sbx(*store, input="x" * 8192 + "\n")
    for value in ("x" * 8193, "x" * 100_000, "two\nlines"):
        assert "819" in fresh.fails(*store, input=value)
