"""Sessions with a pty, through the ssh command, which in some cases has a terminal itself."""

import os
import signal
import termios

from harness import TIMEOUT, read_until

from .cases_sessions import DEFAULT_SIGNALS, after_disconnect
from .table import RACY, case, command, numbers, on_the_lane, row

FLAGS = "-tt -oLogLevel=QUIET"
# Perl runs a handler between statements, so one long sleep could miss a signal just before it.
IDLE = "select undef, undef, undef, 0.05 while 1"


def on_pty(name, script, out=b"", **options):
    command(f"pty_{name}", script, out, flags=FLAGS, **options)


on_pty("tail_of_output", "seq 20000", numbers(20000, b"\r\n"), repeat=RACY)
on_pty("short_output", "echo a", b"a\r\n", repeat=RACY)
on_pty("status", "exit 42", status=42, repeat=RACY)
on_pty("death_by_signal", "kill -KILL $$", status=255)
on_pty("merges_stderr", "echo a; echo b >&2", b"a\r\nb\r\n")
on_pty("without_opost", "stty -opost; printf 'a\\nb'", b"a\nb")
on_pty("term", "echo $TERM; stty size", b"dumb\r\n0 0\r\n", env={"TERM": "dumb"})
on_pty("without_term", "printenv TERM", status=1)
on_pty("ssh_tty", 'test -c "$SSH_TTY" -a "$SSH_TTY" = "$(tty)" -a -O "$SSH_TTY"')
on_pty("dev_tty", "echo a >/dev/tty; echo b >/dev/stdout; echo c >$SSH_TTY", b"a\r\nb\r\nc\r\n")
on_pty("foreground_group", "test $(ps -o tpgid= -p $$) = $$")
on_pty("descriptors", "ls -1 /proc/self/fd", b"0\r\n1\r\n2\r\n3\r\n")
on_pty("signals_are_default", DEFAULT_SIGNALS, b"2\r\n")
on_pty("command_starts_at_home", "pwd", b"/home/agent\r\n")
on_pty("default_modes", "stty", b"speed 38400 baud; line = 0;\r\n-brkint -imaxbel\r\n")
on_pty("input_is_echoed", "read a; echo got $a", b"x\r\ngot x\r\n", input=b"x\n")
on_pty("nested", "script -qec 'tty -s' /dev/null </dev/null")


@case((0, b"alive\n"), RACY)
def pty_job_does_not_hold_the_session(t):
    t.make_gate()
    status = t.ssh("trap '' HUP; (read <gate; echo alive >out) & exit 0", "-tt")[0]
    t.open_gate()
    return status, t.wait_for_file("out")


@case(True)
def pty_exit_hangs_up_its_jobs(t):
    return t.wait_for_death(t.ssh("sleep 987 & echo $!", "-tt")[1])


@case(True, RACY)
def pty_disconnect_ends_the_command(t):
    child = t.start("echo $$; exec sleep 987", "-tt")
    pid = read_until(child.stdout, b"\n")
    child.kill()
    return t.wait_for_death(pid)


@case(True)
def pty_disconnect_ends_a_shells_jobs(t):
    child = t.start(None, "-tt")
    child.stdin.write(b"sh -c 'echo $$ >~/job; exec sleep 987' &\n")
    pid = t.wait_for_file("job")
    t.sh("rm job")
    child.kill()
    return t.wait_for_death(pid)


TRAP_HUP = "trap 'echo HUP >out; kill $!; exit' HUP; sleep 987 & echo; wait"
row("pty_disconnect_sends_hup", lambda t: after_disconnect(t, TRAP_HUP, "-tt"), b"HUP\n")
row(
    "pty_multiplexed_client_dies",
    lambda t: after_disconnect(t, TRAP_HUP, "-tt", t.master()),
    b"HUP\n",
)


@case((0, b"300000\n"))
def pty_takes_a_large_paste(t):
    child = t.start("stty raw -echo; echo; head -c 300000 | wc -c", "-tt")
    read_until(child.stdout, b"\n")
    out, _ = child.communicate(b"x" * 300000, TIMEOUT)
    return child.returncode, out


class Terminal:
    """ssh on a local pty, after `stty` has been run there with the settings."""

    def __init__(self, t, script, settings="sane"):
        self.fd, slave = os.openpty()
        t.cleanup.callback(os.close, self.fd)
        t.cleanup.callback(os.close, slave)
        t.instance.run(["stty", *settings.split()], stdin=slave)
        self.child = t.start(
            script,
            "-t",
            "-oLogLevel=QUIET",
            stdin=slave,
            stdout=slave,
            env={"TERM": "dumb"},
            start_new_session=True,
        )

    def read(self, marker=b"\n"):
        return read_until(self.fd, marker)

    def type(self, keys):
        os.write(self.fd, keys)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.fd, (rows, columns))
        self.child.send_signal(signal.SIGWINCH)


def remote_modes(t, settings):
    return Terminal(t, "echo $(stty -a) END", settings).read(b"END")


def copies(key, value):
    row(
        f"terminal_copies_{key}",
        lambda t: f" {key} = {value};".encode() in remote_modes(t, f"{key} {value}"),
        True,
    )


for key, value in {
    "erase": "^H",
    "intr": "^X",
    "quit": "^Y",
    "kill": "^K",
    "eof": "^B",
    "susp": "^T",
    "werase": "^E",
    "lnext": "^N",
    "eol": "^A",
}.items():
    copies(key, value)
row(
    "terminal_copies_a_disabled_key",
    lambda t: b"stop = <undef>;" in remote_modes(t, "stop undef"),
    True,
)
row("terminal_copies_iutf8", lambda t: b" iutf8" in remote_modes(t, "iutf8"), True)
row("terminal_copies_no_iutf8", lambda t: b" -iutf8" in remote_modes(t, "-iutf8"), True)
row("terminal_size", lambda t: Terminal(t, "stty size", "rows 31 cols 97").read(), b"31 97\r\n")


def typing(name, keys, expected, settings="sane"):
    """A row for the bytes that a program reads after the keys."""

    def action(t):
        terminal = Terminal(t, "echo; cat >typed", settings)
        terminal.read()
        terminal.type(keys)
        return terminal.child.wait(TIMEOUT), t.sh("cat typed")

    row(f"terminal_{name}", action, expected)


typing("return_and_eof", b"a\r\x04", (0, b"a\n"))
typing("escapes_that_are_text", b"~~a~.\r~b\r\x04", (0, b"~a~.\n~b\n"))
typing("erases_with_its_own_key", b"ab\x08c\r\x04", (0, b"ac\n"), "erase ^H")
typing("erases_a_whole_character", "aé\x7f\r\x04".encode(), (0, b"a\n"), "iutf8")
typing("erases_one_byte", "aé\x7f\r\x04".encode(), (0, b"a\xc3\n"), "-iutf8")


@case(9)
def terminal_interrupts_with_its_own_key(t):
    command = f"exec perl -le '$SIG{{INT}} = sub {{ exit 9 }}; print; {IDLE}'"
    terminal = Terminal(t, command, "intr ^X")
    terminal.read()
    terminal.type(b"\x18")
    return terminal.child.wait(TIMEOUT)


@case([b"40 120\r\n", b"1 1\r\n", b"500 1000\r\n"])
def terminal_resizes(t):
    terminal = Terminal(
        t,
        f"exec perl -le '$SIG{{WINCH}} = sub {{ system qw(stty size) }}; print; {IDLE}'",
    )
    terminal.read()
    sizes = []
    for size in ((40, 120), (1, 1), (500, 1000)):
        terminal.resize(*size)
        sizes.append(terminal.read())
    return sizes


@case((3, b"-bash 148\n"))
def terminal_has_job_control(t):
    terminal = Terminal(t, None)
    terminal.read(b"# " if t.sh("id -u") == b"0\n" else b"$ ")
    terminal.type(b"sh -c 'echo $((6*7))!; exec sleep 987'\r")
    terminal.read(b"42!")
    terminal.type(b"\x1a")
    terminal.read(b"Stopped")
    terminal.type(b"echo $0 $? >~/out; kill -9 %1; disown -a; exit 3\r")
    return terminal.child.wait(TIMEOUT), t.sh("cat out")


@case((255, True))
def terminal_escape_disconnects(t):
    terminal = Terminal(t, "echo $$; exec sleep 987")
    pid = terminal.read()
    terminal.type(b"\r~.")
    return terminal.child.wait(TIMEOUT), t.wait_for_death(pid)


@case((0, b"\non\n"))
def terminal_escapes_rekey_and_break(t):
    terminal = Terminal(t, "echo; cat >typed")
    terminal.read()
    terminal.type(b"\r~R~Bon\r\x04")
    return terminal.child.wait(TIMEOUT), t.sh("cat typed")


@case(True)
def terminal_escape_lists_channels(t):
    terminal = Terminal(t, "echo; cat")
    terminal.read()
    terminal.type(b"~#")
    return read_until(terminal.child.stderr, b"\n") == b"~#\r\n"


on_the_lane("terminal_escape_lists_channels", "Escapes", False)
