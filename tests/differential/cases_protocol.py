"""Orders of messages, windows and sizes that the ssh command never produces."""

import hashlib
import termios

from . import peer, wire
from .table import RACY, case, noise, numbers, row

OK = (0, b"ok\n", b"")
DATA = noise(3 << 20)
# Says when it has become one process, which any signal ends.
SLEEPER = "ulimit -c 0; exec perl -e '$| = 1; print qq(\\n); sleep'"


def sleeper(t, **options):
    channel = t.wire().start(SLEEPER, **options)
    channel.expect(b"\n")
    return channel


# Requests.

row("empty_command", lambda t: t.wire().run(""), (0, b"", b""))
row("command_is_not_utf8", lambda t: t.wire().run(b"printf '\xff\xfe'"), (0, b"\xff\xfe", b""))
row("unknown_channel_type", lambda t: t.wire().open("nosuch").refusal is not None, True)
row("unknown_global_request", lambda t: t.wire().ask("nosuch@example.org"), None)
row(
    "close_comes_last", lambda t: t.wire().start("echo a").wait("close").events[2:], ["close"], RACY
)
row("close_before_any_request", lambda t: t.wire().open().close().finish(), (None, b"", b""))


def refused_before(name, *request):
    """The request is refused, and leaves the channel usable."""

    def action(t):
        channel = t.wire().open()
        return channel.ask(*request), channel.ask("exec", "echo ok"), channel.finish()

    row(f"{name}_before_exec", action, (False, True, OK))


def refused_after(name, *request):
    def action(t):
        channel = t.wire().start("cat")
        return channel.ask(*request), channel.write(b"ok\n").eof().finish()

    row(f"{name}_after_exec", action, (False, OK))


refused_before("unknown_request", "nosuch@example.org")
refused_before("unknown_subsystem", "subsystem", "nosuch")
refused_before("keepalive", "keepalive@openssh.com")
refused_before("x11", "x11-req", False, "MIT-MAGIC-COOKIE-1", "00" * 16, 0)
refused_after("exec", "exec", "echo second")
refused_after("shell", "shell")
refused_after("subsystem", "subsystem", "sftp")
refused_after("variable", "env", "APP_A", "1")
refused_after("pty", "pty-req", "xterm", 80, 24, 0, 0, b"\0")
refused_after("unknown_request", "nosuch@example.org")
refused_after("keepalive", "keepalive@openssh.com")
refused_after("break", "break", 100)


@case(([True, False, True, True, False], (0, b"1\r\n\r\n", b"")), RACY)
def pipelined_requests_are_answered_in_order(t):
    channel = t.wire().open()
    for request in (
        ("env", "APP_A", "1"),
        ("nosuch",),
        ("pty-req", "vt100", 1, 1, 0, 0, b"\0"),
        ("exec", "echo $APP_A; read"),
        ("shell",),
    ):
        channel.send(wire.REQUEST, request[0], True, *request[1:])
    replies = [channel.reply() for _ in range(5)]
    channel.wire.until(lambda: channel.out.endswith(b"\n"))
    return replies, channel.write(b"\n").finish()


@case((OK, []), RACY)
def requests_without_replies(t):
    channel = t.wire().open().tell("nosuch").tell("env", "APP_A", "ok").tell("exec", "echo $APP_A")
    return channel.finish(), list(channel.replies)


@case((0, b"2\n", b""))
def last_variable_wins(t):
    channel = t.wire().open().tell("env", "APP_A", "1").tell("env", "APP_A", "2")
    return channel.tell("exec", "echo $APP_A").finish()


@case((0, b"100\n", b""))
def hundred_variables(t):
    channel = t.wire().open()
    for number in range(100):
        channel.tell("env", f"APP_{number}", "x" * 1000)
    return channel.tell("exec", "env | grep -c ^APP_").finish()


# Terminals.

PRINT_SIZE = f"ioctl STDIN, {termios.TIOCGWINSZ}, $w = q(.) x 8; print join q( ), unpack q(S4), $w"


def size_case(name, prepare, expected):
    def action(t):
        channel = t.wire().open()
        prepare(channel)
        return channel.tell("exec", f"perl -e '{PRINT_SIZE}'").finish()[1]

    row(name, action, expected)


size_case("size_in_pixels", lambda c: c.pty(97, 31, (970, 620)), b"31 97 970 620")
size_case("size_beyond_16_bits", lambda c: c.pty(65536 + 5, 65535), b"65535 5 0 0")
size_case(
    "resize_before_exec", lambda c: c.pty() and c.tell("window-change", 9, 8, 7, 6), b"8 9 7 6"
)
size_case("resize_before_pty", lambda c: c.tell("window-change", 9, 8, 7, 6).pty(), b"24 80 0 0")


@case((0, b"\r\n50 100 0 0", b""), RACY)
def resize_takes_effect_before_later_input(t):
    channel = t.wire().start(f"perl -e 'print qq(\\n); <STDIN>; {PRINT_SIZE}'", pty=True)
    channel.expect(b"\n")
    with channel.wire.one_write():
        for rows in range(1, 51):
            channel.tell("window-change", 100, rows, 0, 0)
        channel.write(b"\n")
    return channel.finish()


@case((0, b"\r\n8 9\r\n", b""), RACY)
def resize_right_after_exec(t):
    channel = t.wire().open().tell("pty-req", "xterm", 80, 24, 0, 0, b"\0")
    channel.tell("exec", "read; stty size").tell("window-change", 9, 8, 0, 0)
    return channel.write(b"\n").finish()


@case((True, OK))
def resize_without_a_pty(t):
    channel = t.wire().start("cat")
    return channel.ask("window-change", 9, 8, 0, 0), channel.write(b"ok\n").eof().finish()


@case((0, b"open\r\n", b""))
def eof_does_not_reach_a_pty(t):
    t.make_gate()
    channel = t.wire().start("read <gate; read -t0 || echo open", pty=True).eof()
    channel.wire.sync()
    t.open_gate()
    return channel.finish()


@case(7)
def pty_outlives_its_streams(t):
    t.make_gate()
    channel = t.wire().start("exec <&- >&- 2>&-; read <gate; exit 7", pty=True)
    channel.wait("eof")
    t.open_gate()
    return channel.finish()[0]


# Signals.

for name in ("HUP", "INT", "KILL", "QUIT", "TERM", "USR1", "USR2"):
    row(f"signal_{name}", lambda t, name=name: sleeper(t).tell("signal", name).finish()[0], name)
for name, reported in {
    "ABRT": "ABRT",
    "ALRM": "ALRM",
    "FPE": "FPE",
    "ILL": "ILL",
    "PIPE": "PIPE",
    "SEGV": "SEGV",
    "BUS": "SIG@openssh.com",
    "34": "SIG@openssh.com",
}.items():
    row(
        f"exit_signal_{name}",
        lambda t, name=name: t.wire().run(f"ulimit -c 0; kill -{name} $$")[0],
        reported,
    )
row("signal_on_a_pty", lambda t: sleeper(t, pty=True).tell("signal", "TERM").finish()[0], "TERM")


@case("TERM")
def other_signals_are_ignored(t):
    channel = sleeper(t)
    for name in ("SEGV", "ALRM", "STOP", "SIGINT", "int", "9", ""):
        channel.tell("signal", name)
    channel.wire.sync()
    return channel.tell("signal", "TERM").finish()[0]


@case("TERM")
def signal_reaches_the_group(t):
    channel = t.wire().start(f"({SLEEPER}) & wait")
    channel.expect(b"\n")
    return channel.tell("signal", "TERM").finish()[0]


@case(OK)
def signal_before_exec(t):
    channel = t.wire().open().tell("signal", "KILL")
    channel.wire.run("true")
    return channel.tell("exec", "cat").write(b"ok\n").eof().finish()


@case((0, b"ok\n", b""))
def signal_after_exit_spares_jobs(t):
    t.make_gate()
    channel = t.wire().start("(read <gate; echo ok) &").wait("exit").tell("signal", "KILL")
    channel.wire.run("true")
    t.open_gate()
    return channel.finish()


@case(0)
def signal_spares_sftp(t):
    channel = t.wire().open()
    channel.ask("subsystem", "sftp")
    channel.tell("signal", "KILL").wire.run("true")
    return channel.eof().finish()[0]


# EOF and closing.

row(
    "data_before_exec",
    lambda t: t.wire().open().write(b"ok\n").tell("exec", "head -1").finish(),
    OK,
    RACY,
)
row(
    "exec_data_and_eof_at_once",
    lambda t: t.wire().open().tell("exec", "cat").write(b"ok\n").eof().finish(),
    OK,
    RACY,
)
row("close_hangs_up_a_pty", lambda t: sleeper(t, pty=True).close().finish()[0], "HUP", RACY)
row("close_breaks_stdout", lambda t: t.wire().start("yes").close().finish()[0], "PIPE", RACY)
row("close_ends_stdin", lambda t: t.wire().start("cat; exit 6").close().finish()[0], 6, RACY)


@case((0, b"ok"), RACY)
def data_and_close_at_once(t):
    return t.wire().start("cat >f").write(b"ok").close().finish()[0], t.sh("cat f")


@case(True, RACY)
def pty_exec_and_close_at_once(t):
    channel = t.wire().open().tell("pty-req", "xterm", 80, 24, 0, 0, b"\0").tell("exec", "cat")
    return channel.close().finish()[0] is not None


@case((0, noise(500000)))
def close_keeps_unread_input(t):
    t.make_gate()
    channel = t.wire().start("read <gate; cat >f").write(noise(500000))
    channel.wire.until(lambda: not channel.unsent)
    channel.close().wire.sync()
    t.open_gate()
    return channel.finish()[0], t.sh("cat f")


@case(OK)
def input_after_exit_is_dropped(t):
    t.make_gate()
    channel = t.wire().start("(read <gate; echo ok) &").wait("exit").write(DATA)
    channel.wire.until(lambda: not channel.unsent)
    t.open_gate()
    return channel.finish()


@case(OK)
def extended_input_is_dropped(t):
    channel = t.wire().start("cat")
    channel.send(wire.EXTENDED_DATA, 1, b"noise")
    return channel.write(b"ok\n").eof().finish()


@case(OK)
def empty_data_is_not_eof(t):
    channel = t.wire().start("cat")
    channel.send(wire.DATA, b"")
    return channel.write(b"ok\n").eof().finish()


@case(OK)
def sessions_closed_at_every_stage(t):
    client, channels = t.wire(), []
    for _ in range(10):
        channels += [
            client.open().close(),
            client.open().tell("exec", "true").close(),
            client.start("seq 9999").close(),
            client.start("true").wait("exit").close(),
        ]
    for channel in channels:
        channel.wait("close")
    return client.run("echo ok")


# Windows and packets.

for name, options in {
    "window_of_one_byte": {"window": 1},
    "odd_window": {"window": 777},
    "packets_of_11_bytes": {"packet": 11},
    "largest_window": {"window": 0xFEFFFFFF, "packet": 1 << 24},
}.items():
    row(
        name,
        lambda t, options=options: t.wire().start("seq 99; seq 99 >&2", **options).finish(),
        (0, numbers(99), numbers(99)),
    )


def starved(t, script, **options):
    """Output waits behind a window of zero until the program has exited."""
    channel = t.wire().start(script, window=0, **options).wait("exit")
    channel.unacknowledged = wire.WINDOW
    return channel.resume().finish()


row("output_waits_for_a_window", lambda t: starved(t, "echo a; echo b >&2"), (0, b"a\n", b"b\n"))
row(
    "pty_output_waits_for_a_window",
    lambda t: starved(t, "seq 500", pty=True),
    (0, numbers(500, b"\r\n"), b""),
)


def beside(name, stall):
    """A channel is stalled, and another moves megabytes both ways."""

    def action(t):
        client = t.wire()
        stall(client)
        return client.start("cat").write(DATA).eof().finish()

    row(f"{name}_holds_up_no_other", action, (0, DATA, b""))


def stop_reading(channel):
    channel.stalled = True
    channel.wire.until(lambda: channel.window == 0)


def fill(channel):
    channel.write(bytes(12 << 20))
    channel.wire.until(lambda: len(channel.unsent) < 11 << 20)


beside("unread_stdout", lambda client: stop_reading(client.start("yes")))
beside("unread_stderr", lambda client: stop_reading(client.start("yes >&2")))
beside("unread_pty", lambda client: stop_reading(client.start("yes", pty=True, window=9999)))
beside("unread_forward", lambda client: stop_reading(client.dial(peer.FLOOD)))
beside("full_stdin", lambda client: fill(client.start("exec yes", window=0)))
beside("full_forward", lambda client: fill(client.dial(peer.DEAF)))


@case((True, (0, hashlib.sha256(DATA * 3).hexdigest().encode(), b"")))
def full_stdin_pushes_back_and_recovers(t):
    t.make_gate()
    channel = t.wire().start("read <gate; sha256sum | head -c64").write(DATA * 3)
    for _ in range(20):
        channel.wire.run("true")
    held_back = len(channel.unsent) > len(DATA)
    t.open_gate()
    return held_back, channel.eof().finish()


@case([(0, b"%d" % number, b"") for number in range(100)])
def hundred_sessions_at_once(t):
    client = t.wire()
    channels = [client.start("exec cat").write(b"%d" % number) for number in range(100)]
    return [channel.eof().finish() for channel in channels]


@case((0, DATA, b""))
def compression_through_paramiko(t):
    return t.wire(compress=True).start("cat").write(DATA).eof().finish()


@case(OK)
def rekey_with_no_channel(t):
    client = t.wire()
    for _ in range(3):
        client.transport.renegotiate_keys()
    return client.run("echo ok")


@case(OK)
def ignore_messages(t):
    channel = t.wire().start("cat")
    channel.wire.transport.send_ignore(9999)
    return channel.write(b"ok\n").eof().finish()


# Forwards.

row(
    "forward_takes_no_exec",
    lambda t: t.wire().dial(peer.ECHO).tell("exec", "true").write(b"a").eof().finish(),
    (None, b"a", b""),
)
row("forward_to_port_zero", lambda t: t.wire().dial(0).refusal is not None, True)
row("forward_closed_at_once", lambda t: t.wire().dial(peer.FLOOD).close().finish()[0], None, RACY)
row(
    "forward_close_keeps_unsent_input",
    lambda t: (
        t.wire().dial(peer.RECORD).write(b"last").close().finish()[0],
        t.wait_for_file("heard"),
    ),
    (None, b"last"),
    RACY,
)
row("cancel_of_no_forward", lambda t: t.wire().ask("cancel-tcpip-forward", "localhost", 7200), None)


@case((7201, None))
def same_remote_forward_twice(t):
    client = t.wire()
    return client.listen(port=7201), client.listen(port=7201)


@case([True, True, False, True, False], RACY)
def pipelined_remote_forwards_are_answered_in_order(t):
    client = t.wire()
    port = client.listen()
    for name in ("cancel-", "", "", "cancel-", "cancel-"):
        client.send(wire.GLOBAL_REQUEST, f"{name}tcpip-forward", True, "localhost", port)
    return [client.reply() is not None for _ in range(5)]


def offered(host):
    def action(t):
        client = t.wire()
        port = client.listen(host)
        client.start(f"cat </dev/tcp/127.0.0.1/{port}")
        channel = client.offer()
        details = channel.details
        return (
            channel.kind,
            details.get_text(),
            details.get_int() == port,
            details.get_text(),
            details.get_int() > 0,
        )

    row(
        f"remote_offer_names_{host or 'no_host'}",
        action,
        ("forwarded-tcpip", host, True, "127.0.0.1", True),
    )


for host in ("localhost", "127.0.0.1", "0.0.0.0", ""):
    offered(host)


def called_back(t):
    """A session that prints what it reads from a remote forward, whose port it also returns."""
    client = t.wire()
    port = client.listen()
    return client.start(f"cat </dev/tcp/127.0.0.1/{port}"), port


@case((0, b"", b""))
def remote_offer_refused(t):
    session, _ = called_back(t)
    session.wire.offer(accept=False)
    return session.finish()


@case(OK, RACY)
def remote_offer_accepted_and_closed_at_once(t):
    session, _ = called_back(t)
    session.wire.offer().write(b"ok\n").close().wait("close")
    return session.finish()


@case(OK)
def remote_connection_survives_cancel(t):
    session, port = called_back(t)
    channel = session.wire.offer()
    assert session.wire.ask("cancel-tcpip-forward", "localhost", port)
    channel.write(b"ok\n").eof()
    return session.finish()


@case(OK)
def unanswered_offer_holds_up_no_other(t):
    session, _ = called_back(t)
    session.wire.until(lambda: session.wire.offers)
    return session.wire.run("echo ok")


@case((0, b"", b""))
def agent_request_on_an_idle_session(t):
    client = t.wire()
    client.open().tell("auth-agent-req@openssh.com").close().finish()
    return client.run('test -S "$SSH_AUTH_SOCK"')


@case((1, b"", b""))
def agent_request_after_exec(t):
    client = t.wire()
    client.start("cat").tell("auth-agent-req@openssh.com").eof().finish()
    return client.run("printenv SSH_AUTH_SOCK")


def cross_a_close(t, before):
    """Wire fails on any message that follows a CLOSE."""
    client = t.wire()
    channel = client.start(f"head -c {len(before)}").write(before)
    channel.close_sent = True  # As if the server's CLOSE were still on its way.
    channel.wait("close")
    for _ in range(channel.credit // 16000):
        client.send(wire.DATA, channel.remote_id, bytes(16000))
    client.sync()
    return bytes(channel.out)


@case([b"", b"x"])
def data_that_crosses_a_close_gets_no_answer(t):
    return [cross_a_close(t, before) for before in (b"", b"x")]
