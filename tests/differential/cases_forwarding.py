"""-W, -L, -D, -R and -A, through the ssh command."""

import hashlib
import re
import socket
import struct

from harness import TIMEOUT, read_until, wait_until

from . import peer
from .table import RACY, Like, case, command, noise, row
from .target import DIAL

DATA = noise(5 << 20)
DIGEST = hashlib.sha256(DATA).hexdigest().encode()
STRICT = "-oExitOnForwardFailure=yes"


def stdio(name, address, data, reply, repeat=1):
    command(f"stdio_{name}", None, reply, flags=f"-W{address}", input=data, repeat=repeat)


stdio("localhost_finds_ipv4", f"localhost:{peer.COUNT}", b"hello\n", b"6", RACY)
stdio("localhost_finds_ipv6", f"localhost:{peer.ONLY_IPV6}", b"hello\n", b"6")
stdio("ipv4", f"127.0.0.1:{peer.COUNT}", b"hello\n", b"6")
stdio("ipv6", f"[::1]:{peer.ONLY_IPV6}", b"hello\n", b"6")
stdio("other_loopback_address", f"127.0.0.2:{peer.OTHER_LOOPBACK}", b"hello\n", b"6")
stdio("upper_case", f"LOCALHOST:{peer.COUNT}", b"hello\n", b"6")
stdio("nothing_sent", f"localhost:{peer.COUNT}", b"", b"0", RACY)
stdio("peer_closes_at_once", f"localhost:{peer.GREET}", b"", b"hello", RACY)
stdio("upload", f"localhost:{peer.DIGEST}", DATA, DIGEST)
stdio("echo", f"localhost:{peer.ECHO}", DATA, DATA)
stdio("peer_resets", f"localhost:{peer.RESET}", b"x", b"", RACY)
row("stdio_closed_port", lambda t: t.ssh(None, f"-Wlocalhost:{peer.CLOSED}")[:2], (255, b""))
row("stdio_wrong_family", lambda t: t.ssh(None, f"-W127.0.0.1:{peer.ONLY_IPV6}")[:2], (255, b""))


def is_refused(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


def to(t, port):
    return f"-L{t.loopback}:{port}:localhost:{port}"


def local(t, port, *flags):
    """Forwards a local port to the server's, and returns a function that connects to it."""
    t.hold(to(t, port), *flags)
    return lambda: t.local_port(port)


row("local_echo", lambda t: peer.exchange(local(t, peer.ECHO)(), DATA), DATA)
row(
    "local_with_rekey_and_compression",
    lambda t: peer.exchange(local(t, peer.DIGEST, "-C", "-oRekeyLimit=256K")(), DATA),
    DIGEST,
)


@case([b"%d" % size for size in range(100)])
def local_hundred_at_once(t):
    connect = local(t, peer.COUNT)
    connections = [connect() for _ in range(100)]
    return [peer.exchange(each, bytes(size)) for size, each in enumerate(connections)]


@case((b"hello", b"after"))
def local_peer_half_closes_first(t):
    connection = local(t, peer.SPEAK_FIRST)()
    greeting = peer.read_all(connection)
    peer.exchange(connection, b"after")
    return greeting, t.wait_for_file("heard")


@case((b"", b"1"))
def local_survives_a_closed_port(t):
    connect = local(t, peer.COUNT, to(t, peer.CLOSED))
    return peer.read_all(t.local_port(peer.CLOSED)), peer.exchange(connect(), b"x")


@case([b"1", b"", b"1", b"hello", b"1"] * 4)
def local_in_a_row_to_each_kind_of_peer(t):
    ports = [peer.COUNT, peer.CLOSED, peer.ONLY_IPV6, peer.GREET, peer.COUNT]
    t.hold(*(to(t, port) for port in set(ports)))
    return [
        peer.read_all(t.local_port(port))
        if port in (peer.CLOSED, peer.GREET)
        else peer.exchange(t.local_port(port), b"x")
        for port in ports * 4
    ]


@case(DATA)
def local_unread_forward_holds_up_no_other(t):
    connect = local(t, peer.ECHO, to(t, peer.FLOOD))
    t.local_port(peer.FLOOD).recv(1)
    return peer.exchange(connect(), DATA)


@case(0)
def local_client_leaves_a_flood(t):
    child = t.hold(to(t, peer.FLOOD))
    with t.local_port(peer.FLOOD) as connection:
        connection.recv(1)
    child.stdin.close()
    return child.wait(TIMEOUT)


@case(b"1")
def local_from_a_unix_socket(t):
    t.hold(f"-L{t.local}/l:localhost:{peer.COUNT}")
    return peer.exchange(t.local_socket("l"), b"x")


@case((b"late", 0))
def local_connection_outlives_the_command(t):
    child = t.start("echo $$; cat", to(t, peer.ECHO))
    pid = read_until(child.stdout, b"\n")
    connection = t.local_port(peer.ECHO)
    connection.sendall(b"x")
    connection.recv(1)
    child.stdin.close()
    t.wait_for_death(pid)
    return peer.exchange(connection, b"late"), child.wait(TIMEOUT)


@case(True, 3)
def local_port_is_free_after_a_kill(t):
    t.hold(to(t, peer.ECHO)).kill()
    return wait_until(lambda: is_refused((t.loopback, peer.ECHO)), "the port to close")


@case((255, b""))
def local_port_in_use(t):
    t.hold(to(t, peer.ECHO))
    return t.ssh("touch ran", STRICT, to(t, peer.ECHO))[:2]


@case(b"1")
def local_without_a_session(t):
    t.start(None, "-N", STRICT, to(t, peer.COUNT))
    wait_until(lambda: not is_refused((t.loopback, peer.COUNT)), "the port to open")
    return peer.exchange(t.local_port(peer.COUNT), b"x")


@case((0, b"1"))
def local_added_to_a_master(t):
    status = t.ssh(None, t.master(), "-Oforward", f"-L{t.local}/l:localhost:{peer.COUNT}")[0]
    return status, peer.exchange(t.local_socket("l"), b"x")


def socks(name, *steps):
    """Each step is a request and the size of its reply."""

    def action(t):
        t.hold(f"-D{t.loopback}:1080")
        connection = t.local_port(1080)
        for request, size in steps:
            connection.sendall(request)
            assert len(connection.recv(size)) == size
        return peer.exchange(connection, b"hello")

    row(name, action, b"5")


HELLO = (b"\5\1\0", 2)
socks("socks4", (b"\4\1" + struct.pack("!H4B", peer.COUNT, 127, 0, 0, 1) + b"\0", 8))
socks("socks4a", (b"\4\1" + struct.pack("!H4B", peer.COUNT, 0, 0, 0, 1) + b"me\0localhost\0", 8))
socks("socks5_ipv4", HELLO, (b"\5\1\0\1" + struct.pack("!4BH", 127, 0, 0, 1, peer.COUNT), 10))
socks("socks5_name", HELLO, (b"\5\1\0\3\x09localhost" + struct.pack("!H", peer.COUNT), 10))
socks("socks5_ipv6", HELLO, (b"\5\1\0\4" + struct.pack("!15xBH", 1, peer.ONLY_IPV6), 10))


def remote(name, port, handler, script, out, **options):
    row(
        f"remote_{name}",
        lambda t: t.ssh(script, STRICT, f"-R{port}:{t.local_service(handler)}", **options),
        (0, out, b""),
    )


remote("ipv4", 7101, peer.count, f"echo hello | {DIAL} 127.0.0.1 7101", b"6")
remote("ipv6", 7102, peer.count, f"echo hello | {DIAL} ::1 7102", b"6")
remote("echo", 7103, peer.echo, f"{DIAL} localhost 7103", DATA, input=DATA)
remote(
    "peer_closes_at_once",
    7104,
    peer.greet,
    "for i in {1..40}; do cat </dev/tcp/127.0.0.1/7104; done",
    b"hello" * 40,
)
remote(
    "many_at_once",
    7105,
    peer.greet,
    "for i in {1..40}; do cat </dev/tcp/127.0.0.1/7105 & done; wait",
    b"hello" * 40,
)
remote(
    "wildcard_binds_loopback",
    "*:7106",
    peer.greet,
    "awk '$4 == \"0A\" && $2 ~ /:1BC2/ { print $2 }' /proc/net/tcp",
    b"0100007F:1BC2\n",
)


@case(b"hello")
def remote_port_zero(t):
    child = t.hold(f"-R0:{t.local_service(peer.greet)}")
    port = int(re.search(rb"Allocated port (\d+)", read_until(child.stderr, b" for remote"))[1])
    return t.sh(f"cat </dev/tcp/127.0.0.1/{port}")


def is_listening(port):
    return f"grep -qE ':{port:04X} 0+:0000 0A' /proc/net/tcp /proc/net/tcp6"


@case((0, b"hello", b""), 4)
def remote_port_is_free_after_disconnect(t):
    result = t.ssh("cat </dev/tcp/127.0.0.1/7110", STRICT, f"-R7110:{t.local_service(peer.greet)}")
    t.wait_for(f"! {is_listening(7110)}")
    return result


@case(True)
def remote_port_is_free_after_a_kill(t):
    child = t.hold(f"-R7111:{t.local_service(peer.greet)}")
    assert t.holds(is_listening(7111))
    child.kill()
    return t.wait_for(f"! {is_listening(7111)}")


@case([b"hello", b""] * 3)
def remote_cancel_and_reuse(t):
    master, forward, heard = t.master(), f"-R7112:{t.local_service(peer.greet)}", []
    for order in ("-Oforward", "-Ocancel") * 3:
        assert t.ssh(None, master, order, forward)[0] == 0
        heard.append(t.ssh("cat </dev/tcp/127.0.0.1/7112", master)[1])
    return heard


@case((255, b"", b"Error: remote port forwarding failed for listen port 7113\r\n"))
def remote_port_in_use(t):
    forward = f"-R7113:{t.local_service(peer.greet)}"
    t.hold(forward)
    return t.ssh("true", STRICT, forward)


@case((0, b"end\n"))
def remote_target_is_missing(t):
    return t.ssh("cat </dev/tcp/127.0.0.1/7114; echo end", STRICT, f"-R7114:{t.local}/nosuch")[:2]


LIST_KEYS = "ssh-add -L | cut -d' ' -f1"
ONE_KEY = (0, b"ssh-ed25519\n", b"")

row("agent_lists_keys", lambda t: t.ssh(LIST_KEYS, "-A", env=t.agent()), ONE_KEY, 4)
row(
    "agent_signs",
    lambda t: t.ssh("ssh-add -L >/tmp/key.pub; ssh-add -T /tmp/key.pub", "-A", env=t.agent()),
    (0, b"", b""),
)
row(
    "agent_only_when_asked",
    lambda t: t.ssh("ssh-add -l", env=t.agent()),
    (2, b"", Like(rb"Could not open a connection .*")),
)
row(
    "agent_socket_is_private",
    lambda t: t.ssh(
        "stat -c %U:%a $SSH_AUTH_SOCK ${SSH_AUTH_SOCK%/*} | grep -q '^agent:.00$'",
        "-A",
        env=t.agent(),
    ),
    (0, b"", b""),
)
row(
    "agent_many_at_once",
    lambda t: t.ssh("for i in {1..20}; do ssh-add -l & done | wc -l", "-A", env=t.agent()),
    (0, b"20\n", b""),
)


@case(True)
def agent_socket_goes_with_the_connection(t):
    path = t.ssh("test -S $SSH_AUTH_SOCK && printf $SSH_AUTH_SOCK", "-A", env=t.agent())[1]
    return path and t.wait_for(f"test ! -e {path.decode()}")


@case((ONE_KEY, ONE_KEY))
def agent_serves_later_sessions_of_its_connection(t):
    env = t.agent()
    master = t.master("-A", env=env)
    return t.ssh(LIST_KEYS, master, "-A", env=env), t.ssh(LIST_KEYS, master)


@case((1, b"", b""))
def agent_is_not_named_to_another_connection(t):
    t.hold("-A", env=t.agent())
    return t.ssh("printenv SSH_AUTH_SOCK")


@case(b"ssh-ed25519\n")
def agent_outlasts_a_second_connection(t):
    env = t.agent()
    # The server may notice only a moment later that the second has gone.
    first = t.start(f"echo; read; until ssh-add -l >&2; do :; done; {LIST_KEYS}", "-A", env=env)
    read_until(first.stdout, b"\n")
    t.ssh("true", "-A", env=env)
    return first.communicate(b"\n", TIMEOUT)[0]
