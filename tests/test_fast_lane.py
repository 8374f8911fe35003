"""What is particular to NAME.fast.sbx. The differential suite covers what it shares with sshd."""

import array
import contextlib
import fcntl
import os
import signal
import socket
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness import TIMEOUT, Instance, free_port, is_alive, read_until, shell, wait_until

HOST = "demo.fast.sbx"
LANE, SSH = "the fast lane", "SSH"


def events(box, kind):
    return [event for event in box.json("events") if event["type"] == kind]


def ways_in(box):
    return [event["detail"].partition(" from ")[0] for event in events(box, "connect")]


def lane_socket(box):
    connection = socket.socket(socket.AF_UNIX)
    box.clients.append(connection)
    connection.settimeout(TIMEOUT)
    connection.connect(box.ssh_options(HOST)["controlpath"])
    assert connection.recv(12) == struct.pack("!3I", 8, 1, 4)
    return connection


def test_stock_clients_take_the_lane(box):
    (box.project / "f").write_bytes(os.urandom(1 << 20))
    remote = shell(box.client("ssh"))
    box.run(["git", "init", "-q", "repo"])
    assert box.ssh(HOST, "echo $SANDBOX_NAME").stdout == "demo\n"
    box.run(box.client("scp", "f", f"{HOST}:a"))
    box.run(box.client("sftp", "-b-", HOST), input="get a b\n")
    box.run(["rsync", "-e", remote, "b", f"{HOST}:{box.project}/c"])
    box.run(["git", "clone", f"{HOST}:{box.project}/repo", "r"], env={"GIT_SSH_COMMAND": remote})
    assert (box.project / "c").read_bytes() == (box.project / "f").read_bytes()
    assert ways_in(box) == [LANE] * 5


def test_the_ordinary_name_stays_ssh(box):
    assert "controlpath" not in box.ssh_options("demo.sbx")
    box.ssh("demo.sbx", "true")
    assert ways_in(box) == [SSH]


def test_each_name_reaches_its_own_sandbox(box):
    box.create("other")
    box.sbx("rm", "--force", "demo")
    box.create("demo")
    box.setup("--alias", "*-box")
    for host, name in [("other.fast.sbx", "other"), (HOST, "demo"), ("demo.fast-box", "demo")]:
        assert box.ssh(host, "echo $SANDBOX_NAME").stdout == f"{name}\n"
    assert ways_in(box) == [LANE] * 3


def test_it_starts_a_stopped_sandbox(box):
    box.sbx("stop", "demo")
    box.ssh(HOST, "true")
    assert ways_in(box) == [LANE]


def test_without_a_daemon_ssh_falls_back_in_silence(box):
    box.sbx("daemon", "stop")
    assert [box.ssh(HOST, "true").stderr for _ in range(2)] == ["", ""]
    assert ways_in(box) == [SSH, LANE]


def test_it_comes_back_after_a_crash(box):
    pid = box.daemon_pid()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid), "the daemon's death")
    box.ssh(HOST, "true")
    box.ssh(HOST, "true")
    assert ways_in(box) == [SSH, LANE]


def test_a_restart_keeps_sessions_and_moves_the_lane(box):
    old, child = box.daemon_pid(), box.hold(HOST)
    box.sbx("daemon", "restart")
    box.ssh(HOST, "true")
    assert child.communicate(b"on\n", TIMEOUT) == (b"on\n", b"")
    assert ways_in(box) == [LANE] * 2
    wait_until(lambda: not is_alive(old), "the old daemon to leave")


def test_a_path_too_long_for_ssh_leaves_the_lane_out():
    box = Instance(folder="x" * 100)
    try:
        box.setup()
        box.create()
        assert box.ssh(HOST, "echo ok").stdout == "ok\n"
        assert ways_in(box) == [SSH]
    finally:
        box.close()


@pytest.mark.parametrize(
    "flags, named",
    [
        (["-R7000:127.0.0.1:7000"], "-R"),
        (["-L{project}/socket:localhost:1"], "Unix sockets"),
        (["-X"], "-X"),
        (["-A"], "-A"),
        (["-Tg"], "-g"),
        (["-o", "localcommand true"], "LocalCommand"),
    ],
)
def test_what_it_cannot_do_runs_once_over_ssh(box, flags, named):
    flags = [flag.format(project=box.project) for flag in flags]
    env = {"DISPLAY": ":9", "SSH_AUTH_SOCK": str(box.root / "agent")}
    done = box.ssh(*flags, HOST, "cat >>ran", input="once\n", env=env)
    assert "the fast lane leaves" in done.stderr and named in done.stderr
    assert box.inside("cat ~/ran") == "once\n"
    assert ways_in(box) == [SSH]


def test_words_of_the_command_are_not_options(box):
    assert box.ssh("-p22", "-oUser=f", "-e", "N", HOST, "echo", "-f", "-N").stdout == "-f -N\n"
    assert ways_in(box) == [LANE]


def test_a_refused_session_gives_its_ports_to_ssh(box):
    """Without a command, as for -N in a config, the forward has been made before the refusal."""
    port = free_port()
    options = ["-T", "-oExitOnForwardFailure=yes", f"-L127.0.0.1:{port}:localhost:1"]
    assert box.ssh(*options, HOST, input="echo ok\n").stdout == "ok\n"
    assert ways_in(box) == [SSH]


def test_a_half_taken_port_gets_the_warning_of_ssh(box):
    with socket.create_server(("127.0.0.1", 0)) as other:
        done = box.ssh(f"-L{other.getsockname()[1]}:localhost:1", HOST, "true")
    assert "Address already in use" in done.stderr


def test_a_stdio_forward_is_not_refused_for_its_flags(box):
    greet = "import socket; s = socket.create_server(('', 7)); print(); s.accept()[0].send(b'hi')"
    server = box.start([box.program, "exec", "demo", "python3", "-uc", greet])
    read_until(server.stdout, b"\n")
    assert box.ssh("-N", "-Wlocalhost:7", HOST).stdout == "hi"
    assert ways_in(box) == [LANE]


def test_the_users_persistence_hides_no_error(box):
    with open(box.config, "a") as config:
        config.write("Host *\n  ControlPersist 20\n")
    box.sbx("logout", "--force")
    box.sbx("daemon", "stop")
    assert "signed out" in box.ssh(HOST, "true", check=False).stderr


def test_control_commands_change_nothing(box):
    pid = box.daemon_pid()
    forward = ["-Oforward", f"-L{free_port()}:localhost:1"]
    for order in (["-Ocheck"], ["-Oexit"], ["-Ostop"], forward):
        assert "leaves -O" in box.ssh(*order, HOST, check=False).stderr
    box.ssh(HOST, "true")
    assert (box.daemon_pid(), ways_in(box)) == (pid, [LANE])


def test_variables_follow_the_same_rules(box):
    box.sbx("settings", "set", "ssh.acceptEnv", "APP_*")
    env = {"APP_A": "a=1", "APP_TOKEN": "t", "OTHER": "o"}
    done = box.ssh("-oSendEnv=OTHER", HOST, "echo $APP_A $APP_TOKEN $OTHER", env=env)
    assert (done.stdout, ways_in(box)) == ("a=1\n", [LANE])
    assert {event["detail"] for event in events(box, "refused")} == {
        "variables APP_TOKEN",
        "variables OTHER",
    }


def test_forwards_follow_the_same_rule(box):
    """The sandbox has no route, so the unspecified address could only be its own."""
    assert "only the sandbox's loopback" in box.ssh("-W0.0.0.0:1", HOST, check=False).stderr
    port = free_port()
    box.hold(HOST, f"-L{port}:0.0.0.0:2")
    with socket.create_connection(("127.0.0.1", port), TIMEOUT) as connection:
        assert connection.recv(1) == b""
    assert [event["detail"] for event in events(box, "refused")] == [
        f"a forward to 0.0.0.0 port {number}" for number in (1, 2)
    ]


@pytest.mark.parametrize("junk", [b"GET / HTTP/1.0\r\n\r\n", b"\5\1\2", b"\4\1" + b"x" * 3000])
def test_bad_socks_ends_only_that_connection(box, junk):
    port = free_port()
    child = box.hold(HOST, f"-D{port}")
    with socket.create_connection(("127.0.0.1", port), TIMEOUT) as connection:
        connection.sendall(junk)
        with contextlib.suppress(ConnectionResetError):
            assert connection.recv(1) == b""
    assert child.communicate(b"on\n", TIMEOUT)[0] == b"on\n"


def test_rm_sees_a_session(box):
    child = box.hold(HOST)
    assert f"ssh, pid {child.pid}" in box.fails("rm", "demo", input="")
    box.sbx("rm", "--force", "demo")
    assert child.wait(TIMEOUT) == 255


def test_logout_ends_and_refuses(box):
    child = box.hold(HOST)
    box.sbx("logout", "--force")
    assert child.wait(TIMEOUT) == 255 and b"signed out" in child.stderr.read()
    for flags in ([HOST, "touch ran"], ["-Wlocalhost:1", HOST]):
        done = box.ssh(*flags, check=False)
        assert done.returncode == 255 and "signed out" in done.stderr
    box.inside("test ! -e ~/ran")


def test_the_clients_descriptors_stay_outside_and_as_found(box):
    (box.project / "log").touch()
    source, feed = os.pipe()
    ours, theirs = socket.socketpair()
    with open(box.project / "log", "ab") as log, ours, theirs:
        given = [source, theirs.fileno(), log.fileno()]
        before = [fcntl.fcntl(fd, fcntl.F_GETFL) for fd in given]
        script = "stat -Lc %i /proc/self/fd/[012] | xargs; cat"
        child = box.start(box.client("ssh", HOST, script), stdin=source, stdout=theirs, stderr=log)
        inside = set(map(int, read_until(ours, b"\n").split()))
        assert len(inside) == 3 and not inside & {os.fstat(fd).st_ino for fd in given}
        assert [fcntl.fcntl(fd, fcntl.F_GETFL) for fd in given] == before
        os.close(feed)
        assert child.wait(TIMEOUT) == 0
        assert [fcntl.fcntl(fd, fcntl.F_GETFL) for fd in given] == before
    os.close(source)


def test_stdin_is_left_alone_once_ssh_has_exited(box):
    source, feed = os.pipe()
    box.ssh(HOST, "true", stdin=source)
    os.write(feed, b"next")
    os.close(feed)
    assert box.run(["cat"], stdin=source).stdout == "next"
    os.close(source)


def test_stalled_clients_hold_up_nobody_and_leave_nothing(box):
    threads = Path(f"/proc/{box.daemon_pid()}/task")
    box.ssh(HOST, "true")
    before = len(list(threads.iterdir()))
    children = [box.start(box.client("ssh", HOST, "yes")) for _ in range(10)]
    for child in children:
        read_until(child.stdout, b"\n")
    assert [box.ssh(host, "echo ok").stdout for host in (HOST, "demo.sbx")] == ["ok\n"] * 2
    for child in children:
        child.kill()
    wait_until(lambda: len(list(threads.iterdir())) <= before, "the threads to end")


def test_the_bytes_of_a_killed_client_are_counted(box):
    child = box.start(box.client("ssh", HOST, "echo 1234; cat"), stdin=subprocess.PIPE)
    read_until(child.stdout, b"\n")
    child.kill()
    assert "0 bytes in, 5 out" in wait_until(lambda: events(box, "disconnect"), "it")[0]["detail"]


@pytest.mark.parametrize("size", [60_000, 5_000_000])
@pytest.mark.parametrize("way", ["ssh", "exec"])
def test_output_cannot_change_after_the_exit(box, way, size):
    """sendfile() lends a file's pages. The reader lags for as long as the client lets it."""
    file = box.project / "file"
    file.write_bytes(b"A" * size)
    send = shell(["python3", "-c", "import os\nwhile os.sendfile(1, 0, None, 1 << 20): pass"])
    words = ["bash", "-c", f"{send} <{file}"]
    lane = box.client("ssh", HOST, shell(words))
    child = box.start(lane if way == "ssh" else [box.program, "exec", "demo", *words])
    received = b""
    while len(received) < size - 60_000:
        received += os.read(child.stdout.fileno(), size - 60_000 - len(received))
    wait_until(lambda: waiting_input(child.stdout) == 60_000, "the rest")
    box.ssh(HOST, "true")
    # A reader that has read nothing may be waiting for the exit.
    if (child.poll() if received else child.wait(TIMEOUT)) is not None:
        with open(file, "r+b") as same:
            same.write(b"B" * size)
    assert received + child.communicate(timeout=TIMEOUT)[0] == b"A" * size


def test_input_is_copied_and_never_lent(box):
    file = box.root / "file"
    file.write_bytes(b"A" * 5_000_000)
    script = "head -c 4990000 >/dev/null; echo read; read <~/gate; tr -d A"
    box.inside("mkfifo ~/gate")
    child = box.start(box.client("ssh", HOST, script), stdin=subprocess.PIPE)
    with open(file, "r+b") as source:
        while os.sendfile(child.stdin.fileno(), source.fileno(), None, 1 << 20):
            pass
        read_until(child.stdout, b"read\n")
        wait_until(lambda: waiting_input(child.stdin) == 0, "the daemon to take it all")
        os.pwrite(source.fileno(), b"B" * 5_000_000, 0)
    box.inside("echo >~/gate")
    assert child.communicate(timeout=TIMEOUT)[0] == b""


def start_shell(box):
    """Returns both ends of an interactive shell's terminal."""
    master, slave = os.openpty()
    box.start(
        ["setsid", "-c", "bash", "--norc", "--noediting", "-i"],
        stdin=slave,
        stdout=slave,
        stderr=slave,
        env={"PS1": "> "},
    )
    return master, slave


def test_a_daemon_in_the_same_terminal_is_not_stopped(box):
    box.sbx("daemon", "stop")
    master, slave = start_shell(box)
    os.write(master, f"{shell([box.program, 'daemon', 'start'])} &\n".encode())
    read_until(master, b"is running")
    os.write(master, f"{shell(box.client('ssh', HOST, 'echo $((6*7))'))}\n".encode())
    assert b"own terminal" in read_until(master, b"42\r\n")
    box.sbx("daemon", "stop")
    os.close(master)
    os.close(slave)


def waiting_input(terminal):
    count = array.array("i", [0])
    fcntl.ioctl(terminal, termios.FIONREAD, count)
    return count[0]


def test_what_is_typed_for_the_shell_never_reaches_a_background_ssh(box):
    master, slave = start_shell(box)
    command = shell(box.client("ssh", HOST, "echo $((6*7)); cat >typed"))
    os.write(master, f"{command}\n".encode())
    read_until(master, b"42\r\n")
    os.write(master, b"first\n")
    wait_until(lambda: box.inside("cat ~/typed || true"), "the first line")
    os.write(master, b"\x1a")
    read_until(master, b"Stopped")
    for order in ("true", "bg"):
        # The shell reads only after the gate, so until then the line is there for the taking.
        os.mkfifo(box.project / order)
        os.write(master, f"{order}; echo $((7*7)); cat {order}; read x; echo got$x\n".encode())
        read_until(master, b"49\r\n")
        os.write(master, b"secret\n")
        wait_until(lambda: waiting_input(slave) == 7, "the line to wait")
        box.ssh(HOST, "true")
        (box.project / order).write_text("")
        read_until(master, b"gotsecret")
    os.write(master, b"fg\n")
    read_until(master, b"typed'\r\n")
    os.write(master, b"last\n\x04")
    read_until(master, b"> ")
    assert box.inside("cat ~/typed") == "first\nlast\n"
    os.close(master)
    os.close(slave)


def packet(*numbers, tail=b""):
    return struct.pack(f"!{len(numbers) + 1}I", 4 * len(numbers) + len(tail), *numbers) + tail


@pytest.mark.parametrize(
    "junk",
    [
        b"SSH-2.0-OpenSSH\r\n",
        packet(),
        packet(0x10000002, 0, 99),
        packet(0x10000006, 0, 1, 1, tail=b"\0" * 13),
        # A session whose descriptors do not come.
        packet(0x10000002, 0, 0, 0, 0, 0, 0, 0, 0, 1, tail=b"w") + bytes(3),
    ],
)
def test_bad_packets_end_only_that_connection(box, junk):
    child = box.hold(HOST)
    connection = lane_socket(box)
    connection.sendall(junk)
    assert connection.recv(1) == b""
    assert child.communicate(b"on\n", TIMEOUT)[0] == b"on\n"


def test_a_process_in_another_pid_namespace_is_refused(box):
    path = box.ssh_options(HOST)["controlpath"]
    script = (
        f"import socket; s = socket.socket(socket.AF_UNIX); s.connect({path!r}); print(s.recv(9))"
    )
    wall = ["bwrap", "--unshare-pid", "--dev-bind", "/", "/"]
    assert box.run([*wall, "/usr/bin/python3", "-c", script]).stdout == "b''\n"
    assert "inside a sandbox or container" in box.log()
