"""Keepalives, rekeying, compression, algorithms and multiplexing."""

import contextlib
import socket

from harness import TIMEOUT, read_until

from .table import case, command, noise, numbers, on_the_lane, row

DATA = noise(2 << 20)

# Unanswered keepalives would end this after three seconds.
command(
    "keepalives",
    "sleep 4; echo ok",
    b"ok\n",
    flags="-oServerAliveInterval=1 -oServerAliveCountMax=2",
)
command("rekey_while_echoing", "cat", DATA, input=DATA, flags="-oRekeyLimit=64K")
command("rekey_while_uploading", "wc -c", b"2097152\n", input=DATA, flags="-oRekeyLimit=64K")
command(
    "rekey_while_downloading",
    "seq 400000; exit 3",
    numbers(400000),
    status=3,
    flags="-oRekeyLimit=64K",
)
command(
    "rekey_around_the_exit", "echo a; exit 3", b"a\n", status=3, flags="-oRekeyLimit=16", repeat=3
)
command("rekey_with_a_pty", "seq 50000", numbers(50000, b"\r\n"), flags="-qtt -oRekeyLimit=16K")
command("compression_of_noise", "cat", DATA, input=DATA, flags="-C")
command("compression_of_zeros", "cat", bytes(8 << 20), input=bytes(8 << 20), flags="-C")
command(
    "compression_with_rekey",
    "cat",
    numbers(200000),
    input=numbers(200000),
    flags="-C -oRekeyLimit=64K",
)
row(
    "compression_is_agreed",
    lambda t: t.ssh("true", "-vC")[2].count(b"compression: zlib@openssh.com"),
    2,
)
row("strict_key_exchange", lambda t: b"strict KEX" in t.ssh("true", "-vvv")[2], True)
on_the_lane("compression_is_agreed", "Transport", 0)
on_the_lane("strict_key_exchange", "Transport", False)
row(
    "version_looks_like_openssh",
    lambda t: t.handshake().remote_version.startswith("SSH-2.0-OpenSSH_"),
    True,
)
for option in (
    "Ciphers=aes256-gcm@openssh.com",
    "Ciphers=chacha20-poly1305@openssh.com",
    "Ciphers=aes128-ctr",
    "Ciphers=aes256-ctr",
    "KexAlgorithms=curve25519-sha256",
    "KexAlgorithms=diffie-hellman-group14-sha256",
):
    command(option.partition("=")[2], "cat", noise(99999), input=noise(99999), flags=f"-o{option}")


@case(([0] * 30, 0))
def thirty_sessions_at_once(t):
    master = t.master()
    children = [t.start("echo; cat", master) for _ in range(30)]
    for child in children:
        read_until(child.stdout, b"\n")
    for child in children:
        child.stdin.close()
    return [child.wait(TIMEOUT) for child in children], t.ssh(None, master, "-Ocheck")[0]


@case(list(range(20)))
def sessions_in_turn(t):
    master = t.master()
    return [t.ssh(f"exit {status}", master)[0] for status in range(20)]


@case((b"1\n", b"\n", b"not a tty\n"))
def sessions_share_nothing(t):
    master = t.master("-oSendEnv=APP_*")
    first = t.ssh("echo $APP_A", master, "-oSetEnv=APP_A=1")[1]
    t.ssh("true", master, "-tt")
    return first, t.ssh("echo $APP_A", master)[1], t.ssh("tty", master)[1]


@case(1)
def sessions_share_ssh_connection(t):
    master = t.master()
    return len({t.ssh("echo $SSH_CONNECTION", master) for _ in range(2)})


@case((255, True))
def master_exit_hangs_up(t):
    master = t.master()
    child = t.start("echo $$; exec sleep 987", master, "-tt")
    pid = read_until(child.stdout, b"\n")
    t.ssh(None, master, "-Oexit")
    return child.wait(TIMEOUT), t.wait_for_death(pid)


@case((0, numbers(400000), b""))
def unread_session_holds_up_no_other(t):
    master = t.master()
    read_until(t.start("yes", master).stdout, b"\n")
    return t.ssh("seq 400000", master)


@case((255, (0, b"ok\n", b"")))
def master_survives_a_refused_subsystem(t):
    master = t.master()
    return t.ssh("nosuch", master, "-s")[0], t.ssh("echo ok", master)


@case((0, b"ok\n", b""))
def garbage_ends_only_its_connection(t):
    wire = t.wire()
    broken = t.transport()
    broken.sock.sendall(noise(300))
    with contextlib.suppress(OSError):  # The server may have hung up already.
        broken.sock.shutdown(socket.SHUT_WR)
    broken.join(TIMEOUT)
    assert not broken.is_active()
    return wire.run("echo ok")
