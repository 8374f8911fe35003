"""Where sbx means to differ. Each case names its row in docs/differences.md."""

import struct
import threading

import paramiko

from harness import read_until

from . import peer, wire
from .cases_sessions import with_line_in
from .cases_terminal import remote_modes
from .table import difference

# The lanes run a case at the same time, and share one file of settings.
SETTINGS = threading.Lock()


def with_setting(t, key, value, restored):
    """sbx reads its settings anew for each request. sshd is not affected."""
    if t.is_sbx:
        t.cleanup.enter_context(SETTINGS)
        t.instance.sbx("settings", "set", key, value)
        t.cleanup.callback(t.instance.sbx, "settings", "set", key, restored)


def logs_in(t, method, *credentials):
    try:
        getattr(t.handshake(), f"auth_{method}")(*credentials)
    except paramiko.AuthenticationException:
        return False
    return True


@difference("Log-in", sshd=[False] * 3, sbx=[True] * 3)
def any_credentials_log_in(t):
    return [
        logs_in(t, "none", "agent"),
        logs_in(t, "password", "agent", "dummy"),
        logs_in(t, "publickey", "agent", paramiko.ECDSAKey.generate()),
    ]


@difference("User name", sshd=(255, b""), sbx=(0, b"agent\n"))
def any_user_is_agent(t):
    return t.ssh("id -un", "-lsomeone")[:2]


@difference("Start directory", sshd=False, sbx=True)
def interactive_shell_starts_in_the_workspace(t):
    t.ssh(None, "-tt", input=b"pwd >~/where; exit\n")
    return t.sh("cat where") == f"{t.instance.project}\n".encode()


@difference("Terminal modes", sshd=True, sbx=False)
def other_terminal_modes_are_not_copied(t):
    return b" ixany" in remote_modes(t, "ixany")


@difference("Terminal modes", sshd=True, sbx=False)
def modes_in_the_request_are_not_read(t):
    channel = t.wire().open()
    channel.pty(modes=struct.pack("!BIB", 3, 8, 0))
    return b"erase = ^H" in channel.tell("exec", "stty -a").finish()[1]


@difference("Second pty request", sshd=False, sbx=True)
def second_pty_request_is_only_refused(t):
    client = t.transport()
    channel = client.open_session()
    channel.get_pty()
    try:
        channel.get_pty()
        raise AssertionError("it was granted")
    except (paramiko.SSHException, EOFError):
        pass
    try:
        return bool(client.open_session())
    except (paramiko.SSHException, EOFError, OSError):
        return False


@difference("Break", sshd=True, sbx=False)
def break_is_refused(t):
    return t.wire().start("cat", pty=True).ask("break", 100)


@difference("Signal replies", sshd=[True], sbx=[])
def signal_gets_no_reply(t):
    channel = t.wire().start("echo; cat")
    channel.expect(b"\n")
    channel.send(wire.REQUEST, "signal", True, "KILL")
    return list(channel.wait("close").replies)


@difference("Unlisted variables", sshd=(False, b"\n"), sbx=(True, b"\n"))
def unlisted_variable_is_acknowledged(t):
    channel = t.wire().open()
    return channel.ask("env", "CANARY", "1"), channel.tell("exec", "echo $CANARY").finish()[1]


@difference("Failure to start", sshd=1, sbx=126)
def command_too_long_to_run(t):
    status, _, err = t.wire().run("#" * 200000)
    assert b"Argument list too long" in err
    return status


@difference("Early EOF", sshd=1, sbx=0)
def eof_before_exec_is_kept(t):
    t.make_gate()
    channel = t.wire().open().eof().tell("exec", "read <gate; read -t0")
    channel.wire.run("true")
    t.open_gate()
    return channel.finish()[0]


@difference("Early signals", sshd=0, sbx="KILL")
def signal_just_before_exec_is_delivered(t):
    channel = t.wire().open()
    with channel.wire.one_write():
        channel.tell("signal", "KILL").tell("exec", "cat")
    channel.wire.run("true")
    return channel.eof().finish()[0]


@difference("Connection variables", sshd=False, sbx=True)
def ssh_connection_is_made_up(t):
    return t.ssh("echo $SSH_CONNECTION")[1].endswith(b" 22\n")


@difference("Message of the day", sshd=True, sbx=False)
def no_motd(t):
    t.holds("echo 'of the day' >/etc/motd")
    t.cleanup.callback(t.holds, "rm /etc/motd")
    return b"of the day" in t.ssh(None, "-tt", input=b"exit\n")[1]


@difference("SFTP", sshd=255, sbx=0)
def chatty_bashrc_does_not_break_scp(t):
    (t.local / "f").touch()
    with_line_in(t, ".bashrc", "echo hello")
    return t.run("scp", "f", "{host}:")[0]


@difference("Forward destinations", sshd=None, sbx=wire.PROHIBITED)
def forwards_reach_only_loopback(t):
    # Linux takes the unspecified address for the namespace's own.
    return t.wire().dial(peer.ECHO, "0.0.0.0").refusal


@difference("Failed forwards", sshd=wire.CONNECT_FAILED, sbx=wire.PROHIBITED)
def closed_port_is_prohibited(t):
    return t.wire().dial(peer.CLOSED).refusal


@difference("Remote forwards", sshd=(7301, 7302), sbx=(7301, None))
def remote_forward_needs_the_setting(t):
    with_setting(t, "ssh.remoteForward", "7301", "*")
    client = t.wire()
    return client.listen(port=7301), client.listen(port=7302)


@difference("Low ports", sshd=None, sbx=80)
def remote_forward_on_a_low_port(t):
    return t.wire().listen(port=80)


@difference("Half-free ports", sshd=peer.ECHO, sbx=None)
def remote_forward_needs_the_ipv4_port(t):
    return t.wire().listen(port=peer.ECHO)


@difference("Other forwards", sshd=(0, b"600:agent\n"), sbx=(255, b""))
def remote_unix_socket_is_refused(t):
    return t.ssh(
        "stat -c %a:%U r.sock",
        "-oExitOnForwardFailure=yes",
        f"-R/home/agent/r.sock:{t.local}/l.sock",
    )[:2]


@difference("Other forwards", sshd=None, sbx=wire.PROHIBITED)
def local_unix_socket_is_refused(t):
    client = t.wire()
    client.start("ssh-agent -Ds -a agent.sock & cat; kill $!").expect(b"\n")
    return client.open("direct-streamlocal@openssh.com", "/home/agent/agent.sock", "", 0).refusal


@difference("Other forwards", sshd=wire.CONNECT_FAILED, sbx=wire.PROHIBITED)
def tunnel_is_refused(t):
    return t.wire().open("tun@openssh.com", 1, 0).refusal


@difference("Agent path", sshd=2, sbx=1)
def agent_path_is_stable(t):
    env = t.agent()
    children = [t.start("printenv SSH_AUTH_SOCK; cat", "-A", env=env) for _ in range(2)]
    return len({read_until(child.stdout, b"\n") for child in children})


@difference("Keepalive replies", sshd=False, sbx=True)
def keepalive_is_granted(t):
    return t.wire().ask("keepalive@openssh.com") is not None


@difference("Order of replies", sshd=[True, False], sbx=[False, True])
def automatic_reply_overtakes_a_remote_forward(t):
    client = t.wire()
    with client.one_write():
        client.send(wire.GLOBAL_REQUEST, "tcpip-forward", True, "localhost", 0)
        client.send(wire.GLOBAL_REQUEST, "nosuch@example.org", True)
    return [client.reply() is not None for _ in range(2)]


@difference("Channel limit", sshd=1030, sbx=1024)
def channels_are_limited(t):
    client = t.wire()
    return sum(client.open().refusal is None for _ in range(1030))
