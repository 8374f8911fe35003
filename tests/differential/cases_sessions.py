"""Sessions without a terminal, through the ssh command."""

import select
import signal
import socket
import subprocess

from harness import TIMEOUT, read_until

from . import peer
from .table import RACY, Like, case, command, noise, numbers, on_the_lane, row

# But for 32 and 33, which are the C library's own, and which what make starts inherits as ignored.
DEFAULT_SIGNALS = "grep -cE 'SigBlk:.0{16}|SigIgn:.0{7}[01][08]0{7}' /proc/self/status"

# Status.

command("true", "true", repeat=RACY)
for code in (1, 42, 255):
    command(f"exit_{code}", f"exit {code}", status=code)
command("unknown_command", "nosuchcmd", status=127, err=Like(rb"bash: .*command not found\n"))
command("not_executable", "/dev/null", status=126, err=Like(rb"bash: .*Permission denied\n"))
command("syntax_error", "if", status=2, err=Like(rb"bash: -c: .*syntax error.*"))
command("death_by_signal", "kill -TERM $$", status=255)
command("death_of_own_group", "echo before; kill -KILL 0", b"before\n", status=255)
command("child_dies_by_signal", "exec 2>&-; sh -c 'kill -9 $$'; exit", status=137)
command("status_after_streams_close", "exec <&- >&- 2>&-; exit 7", status=7, repeat=RACY)


@case((True, 7))
def status_after_the_client_closed(t):
    t.make_gate()
    child = t.start(
        "exec >&- 2>&-; echo $$ >pid; read <gate; rm pid; exit 7", stdin=subprocess.DEVNULL
    )
    t.wait_for_file("pid")
    # Only a wait for ever could show that it stays open, so the lane is not waited for.
    closed = bool(select.select([child.stdout], [], [], 0 if t.is_lane else TIMEOUT)[0])
    t.open_gate()
    return closed, child.wait(TIMEOUT)


on_the_lane("status_after_the_client_closed", "End of output", (False, 7))


@case((0, b"on\n"))
def stopping_is_not_an_exit(t):
    child = t.start("echo $$; kill -STOP $$; echo on")
    pid = int(read_until(child.stdout, b"\n"))
    t.wait_for(f"grep -q '^State:.T' /proc/{pid}/status")
    t.sh(f"kill -CONT {pid}")
    return child.wait(TIMEOUT), child.stdout.read()


# Streams.

command("streams_are_apart", "echo out; echo err >&2", b"out\n", err=b"err\n", repeat=RACY)
command("no_final_newline", "printf a", b"a")
command("every_byte", "cat", bytes(range(256)), input=bytes(range(256)))
command("end_of_stdin", "wc -l; echo late", b"2\nlate\n", input=b"a\nb\n")
command("empty_stdin", "wc -c", b"0\n", repeat=RACY)
command("tail_of_stdout", "seq 50000", numbers(50000), repeat=RACY)
command("tail_of_stderr", "seq 50000 >&2", err=numbers(50000), repeat=RACY)
command(
    "both_streams_at_once",
    "seq 200000 & seq 200000 >&2; wait",
    numbers(200000),
    err=numbers(200000),
)
command("stderr_after_stdout_closes", "exec >&-; seq 30000 >&2", err=numbers(30000))
command("stdout_after_stderr_closes", "exec 2>&-; seq 30000", numbers(30000))
command("stdin_after_output_closes", "exec >&- 2>&-; test $(wc -c) = 3000000", input=noise(3000000))
command("echo_beyond_the_windows", "cat", noise(6 << 20), input=noise(6 << 20))
command("stdin_is_never_read", "echo done", b"done\n", input=noise(6 << 20))
command(
    "stdin_is_closed_early",
    "head -c1 | wc -c; exec <&-; seq 90000",
    b"1\n" + numbers(90000),
    input=noise(6 << 20),
)
command("stdin_in_small_reads", "dd bs=61 status=none | wc -c", b"3000000\n", input=noise(3000000))
command("dev_stdin", "cat /dev/stdin", b"in\n", input=b"in\n")
command("dev_stdout", "echo a >/dev/stdout; echo b >/dev/stderr", b"a\n", err=b"b\n")
command("process_substitution", "cat <(echo a)", b"a\n")
command("streams_are_pipes", "stat -Lc %F /dev/fd/[012]", b"fifo\n" * 3)
command(
    "streams_block",
    "grep -h flags /proc/self/fdinfo/[012]",
    b"flags:\t00\nflags:\t01\nflags:\t01\n",
)
command("escapes_are_data", "cat", b"\n~.\n~?\r\n", input=b"\n~.\n~?\r\n")


@case([b"%d\n" % number for number in range(20)])
def dialogue(t):
    child, heard = t.start("cat"), []
    for number in range(20):
        child.stdin.write(b"%d\n" % number)
        heard.append(read_until(child.stdout, b"\n"))
    return heard


@case(5)
def exit_with_stdin_left_open(t):
    return t.start("exit 5").wait(TIMEOUT)


def reader_leaves(t, script, *flags, **options):
    """As in `ssh HOST yes | head -1`."""
    child = t.start(script, *flags, **options)
    read_until(child.stdout, b"\n")
    child.stdout.close()
    return child.wait(TIMEOUT)


row("reader_leaves_with_stdin_open", lambda t: reader_leaves(t, "yes"), 255, RACY)
row(
    "reader_leaves_with_stdin_closed",
    lambda t: reader_leaves(t, "yes", stdin=subprocess.DEVNULL),
    255,
    RACY,
)
row(
    "reader_leaves_and_the_script_goes_on",
    lambda t: (reader_leaves(t, "yes; echo $? >status; exit 3"), t.sh("cat status")),
    (3, b"141\n"),
)
row("reader_leaves_a_multiplexed_session", lambda t: reader_leaves(t, "yes", t.master()), 255)


def into_file(t, script, mode="wb", before=b""):
    """Both streams go to one open file, as with `>log 2>&1`."""
    (t.local / "log").write_bytes(before)
    with open(t.local / "log", mode) as log:
        status = t.start(script, stdout=log, stderr=log).wait(TIMEOUT)
    return status, (t.local / "log").read_bytes()


row(
    "output_is_appended",
    lambda t: into_file(t, "seq 90000", "ab", b"a"),
    (0, b"a" + numbers(90000)),
)
row(
    "streams_share_a_file",
    lambda t: len(into_file(t, "seq 200000 & seq 200000 >&2; wait")[1]),
    2 * len(numbers(200000)),
)


@case((0, noise(3 << 20)[5:], b""))
def stdin_is_a_file(t):
    (t.local / "f").write_bytes(noise(3 << 20))
    with open(t.local / "f", "rb", buffering=0) as file:
        file.seek(5)
        return t.ssh("cat", stdin=file)


@case((noise(6 << 20), 0))
def streams_are_one_socket(t):
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            child = t.start("cat", stdin=theirs, stdout=theirs)
        return peer.exchange(ours, noise(6 << 20)), child.wait(TIMEOUT)


@case((0, b"ok\n"))
def broken_stderr_does_not_stop_the_command(t):
    child = t.start("read; seq 200000 >&2 && echo ok")
    child.stderr.close()
    child.stdin.write(b"\n")
    return child.wait(TIMEOUT), child.stdout.read()


@case(b"on\n")
def background_flag_returns_while_the_command_runs(t):
    t.make_gate()
    child = t.start("read <gate; echo on", "-f")
    assert child.wait(TIMEOUT) == 0
    t.open_gate()
    return child.stdout.read()


# The process and its environment.

command(
    "identity",
    "id -un; echo $HOME $USER $LOGNAME $SHELL",
    b"agent\n/home/agent agent agent /bin/bash\n",
)
command("commands_start_at_home", "pwd", b"/home/agent\n")
command("path", "printenv PATH | tr : '\\n' | grep -cxE '(/usr(/local)?)?/bin'", b"3\n")
command(
    "ssh_connection",
    "set -- $SSH_CONNECTION; echo $# $1 $3; test $2 -gt 0 -a $4 -gt 0",
    b"4 127.0.0.1 127.0.0.1\n",
)
command("ssh_client", 'set -- $SSH_CONNECTION; test "$SSH_CLIENT" = "$1 $2 $4"')
command(
    "absent_variables",
    "printenv SSH_TTY TERM SSH_AUTH_SOCK DISPLAY SSH_ORIGINAL_COMMAND",
    status=1,
    env={"TERM": "xterm", "DISPLAY": ":9"},
)
command("command_is_not_a_login", "echo $0; shopt -q login_shell", b"bash\n", status=1)
command(
    "shell_is_a_login",
    None,
    b"-bash\n/home/agent\n",
    flags="-T",
    input=b"echo $0; pwd; shopt -q login_shell\n",
)
command("shell_status", None, flags="-T", input=b"exit 9\n", status=9)
command("nested_login_shell", "bash --login -c bash", b"hi\n", flags="-T", input=b"echo hi\n")
command("signals_are_default", DEFAULT_SIGNALS, b"2\n")
command("no_controlling_terminal", "ps -o tty= -p $$; tty", b"?\nnot a tty\n", status=1)
command("session_leader", "set -- $(ps -o sid=,pgid= -p $$); test $1:$2 = $$:$$")
command("umask", "umask; touch file; mkdir dir", b"0022\n")
command("quoting", "printf '%s|' 'a  b' \"c'd\" 'é\n'", "a  b|c'd|é\n|".encode())
command("long_command", f"printf {'x' * 100000} | wc -c", b"100000\n")
command("accepted_variable", "echo $APP_A", b"1\n", flags="-oSetEnv=APP_A=1")
command("empty_variable", "printenv APP_A", b"\n", flags="-oSetEnv=APP_A=")
command(
    "odd_variable",
    "printenv APP_A",
    "a=b\n'é' $x\n".encode(),
    flags="-oSendEnv=APP_*",
    env={"APP_A": "a=b\n'é' $x"},
)
command(
    "unlisted_variables",
    "echo ${CANARY-unset} $HOME",
    b"unset /home/agent\n",
    flags="-oSendEnv=*",
    env={"CANARY": "1"},
)


def with_line_in(t, name, line):
    """Puts a line at the top of a start-up file, for the length of the case."""
    t.sh(f"sed -i '1i {line}' {name}")
    t.cleanup.callback(t.sh, f"sed -i 1d {name}")


@case((0, b"read\n", b""))
def commands_read_bashrc(t):
    with_line_in(t, ".bashrc", "MARK=read")
    return t.ssh("echo $MARK")


@case((b"read\n", b"\n"))
def only_shells_read_profile(t):
    with_line_in(t, ".profile", "MARK=read")
    return t.ssh(None, "-T", input=b"echo $MARK")[1], t.ssh("echo $MARK")[1]


@case((0, b"0\n1\n2\n3\n", b""))
def no_descriptor_of_another_session(t):
    master = t.master()
    read_until(t.start("echo ready; cat", master, "-tt").stdout, b"ready")
    return t.ssh("ls /proc/self/fd", master)


# Background jobs and disconnecting.


@case(((0, b"", b""), b"alive\n"))
def nohup_job_outlives_the_connection(t):
    t.make_gate()
    result = t.ssh("nohup sh -c 'read x <gate; echo alive >out' >/dev/null 2>&1 </dev/null &")
    t.open_gate()
    return result, t.wait_for_file("out")


@case((4, b"late\n"))
def job_with_stdout_holds_the_session(t):
    t.make_gate()
    child = t.start("(read <gate; echo late) & echo $$; exit 4")
    t.wait_for_death(read_until(child.stdout, b"\n"))
    t.open_gate()
    return child.wait(TIMEOUT), child.stdout.read()


@case((0, b"0\n"))
def stdin_ends_when_the_shell_exits(t):
    child = t.start("exec 3<&0; wc -c <&3 &")
    return child.wait(TIMEOUT), child.stdout.read()


def after_disconnect(t, script, *flags):
    child = t.start(script, *flags)
    read_until(child.stdout, b"\n")
    child.send_signal(signal.SIGKILL)
    return t.wait_for_file("out")


row(
    "disconnect_ends_stdin_without_a_signal",
    lambda t: after_disconnect(t, "echo; cat; echo $? >out"),
    b"0\n",
)
row("disconnect_breaks_stdout", lambda t: after_disconnect(t, "yes; echo $? >out"), b"141\n")
row(
    "multiplexed_client_dies",
    lambda t: after_disconnect(t, "echo; cat; echo $? >out", t.master()),
    b"0\n",
)
