"""The network policy, with real clients against the servers of world.py."""

import hashlib
import json
import os
import shutil
import sys

import pytest
from harness import read_until, wait_until

DIRECT = "--noproxy '*'"
ROUTES = pytest.mark.parametrize("route", ["", DIRECT], ids=["proxy", "direct"])
SEND_TO_PROXY = """import socket, sys
s = socket.create_connection(("127.0.0.1", 65128))
try:
    s.sendall(eval(sys.argv[1]))
    s.shutdown(socket.SHUT_WR)
    print(s.recv(12).decode())
except OSError:
    print("reset")
"""
# Runs a command as on a kernel without nftables: socket(AF_NETLINK, _, NETLINK_NETFILTER) fails.
WITHOUT_NFTABLES = """import ctypes, errno, os, struct, sys
ALLOW, FAIL, EQUALS = 0x7FFF0000, 0x50000, 4
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(library.seccomp_init(ALLOW))
call = library.seccomp_syscall_resolve_name(b"socket")
arguments = struct.pack("IIQQ" * 2, 0, EQUALS, 16, 0, 2, EQUALS, 12, 0)
assert library.seccomp_rule_add_array(rules, FAIL | errno.EPROTONOSUPPORT, call, 2, arguments) == 0
assert library.seccomp_load(rules) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""
HOLD_CONNECTIONS = """import resource, socket, struct, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
held = []
try:
    while len(held) < 1100:
        tunnel = socket.create_connection(("127.0.0.1", 65128))
        tunnel.sendall(b"CONNECT 198.51.100.10:9 HTTP/1.1\\r\\n\\r\\n")
        if not tunnel.recv(100).startswith(b"HTTP/1.1 200"):
            break
        tunnel.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        held.append(tunnel)
except OSError:
    pass
print(len(held), flush=True)
sys.stdin.read()
"""
LOOK_UP_MANY = """import collections, socket
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.connect(("198.18.0.1", 53))
codes, addresses = collections.Counter(), set()
for batch in [range(start, start + 64) for start in range(0, 65600, 64)] + [[0]]:
    for number in batch:
        server.send(b"id\\1\\0\\0\\1" + bytes(6) + b"\\5%05d\\4many\\4test\\0\\0\\1\\0\\1" % number)
    for number in batch:
        reply = server.recv(512)
        codes[reply[3] & 15] += 1
        addresses.update([reply[-4:]] if reply[7] else [])
print(len(addresses), dict(codes))
"""


@ROUTES
def test_allowed_hosts_are_reached_and_their_tls_is_untouched(online, route):
    assert online.curl(f"{route} http://api.test/") == "hello\n"
    assert "issuer: CN=World" in online.curl(f"{route} -v https://api.test/ 2>&1")
    data = os.urandom(20_000_000)
    (online.www / "big").write_bytes(data)
    got = online.inside(f"curl -s {route} https://api.test/big | sha256sum")
    assert got.split()[0] == hashlib.sha256(data).hexdigest()
    (online.project / "big").write_bytes(data)
    assert online.curl(f"{route} --data-binary @big https://api.test/") == got.split()[0]


def test_a_refusal_says_what_allows_it_and_that_works_at_once(online):
    cure = "sbx policy allow network --sandbox demo mirror.test:80"
    answer = online.curl("-i http://mirror.test/")
    assert answer.startswith("HTTP/1.1 403") and cure in answer
    assert cure in online.sbx("policy", "log", "demo").stdout
    online.sbx(*cure.split()[1:])
    assert online.curl("http://mirror.test/") == "hello\n"
    assert online.curl("https://mirror.test/") == "failed\n"
    online.create("second")
    assert "no rule allows" in online.curl("http://mirror.test/", "second")
    log = online.json("policy", "log", "demo")
    assert [(row["host"], row["count"]) for row in log["allowed"]] == [("mirror.test:80", 1)]
    assert [row["host"] for row in log["blocked"]] == ["mirror.test:80", "mirror.test:443"]


def test_deny_beats_allow_and_cuts_open_connections(online):
    stream = online.start(
        [online.program, "exec", "demo", "curl", "-sN", "https://api.test/stream"]
    )
    read_until(stream.stdout, b"first\n")
    online.sbx("policy", "deny", "network", "--sandbox", "demo", "*.test")
    assert stream.wait() != 0
    assert online.curl("https://api.test/") == "failed\n"
    online.sbx("policy", "rm", "network", "--sandbox", "demo", "--resource", "*.test")
    assert online.curl("https://api.test/") == "hello\n"


def test_names_that_are_not_allowed_are_never_looked_up(online):
    assert online.inside("getent hosts data.leak.test || echo none") == "none\n"
    assert online.curl("https://more.leak.test/") == "failed\n"
    assert online.curl(f"{DIRECT} https://api.test/") == "hello\n"
    assert set(online.seen("lookup")) == {"api.test"}


def test_the_address_that_was_checked_is_the_one_that_is_used(online):
    online.allow("rebinding.test")
    assert online.curl("http://rebinding.test/") == "hello\n"
    assert "is internal" in online.curl("http://rebinding.test/")
    assert online.seen("reached") == [["198.51.100.10", 80]]


def test_names_resolve_over_tcp_and_other_udp_fails_at_once(online):
    lookups = "export RES_OPTIONS=use-vc; getent hosts api.test; getent hosts leak.test || echo no"
    assert online.inside(lookups).split()[1:] == ["api.test", "no"]
    send = "import socket; socket.socket(2, 2).sendto(b'x', ('198.51.100.10', 443))"
    assert "PermissionError" in online.fails("exec", "demo", "python3", "-c", send)


def test_the_log_has_the_cure_for_any_tcp(online):
    connect = "import socket; socket.create_connection(('198.51.100.10', 9)).recv(1)"
    assert "ConnectionResetError" in online.fails("exec", "demo", "python3", "-c", connect)
    [row] = online.json("policy", "log", "demo")["blocked"]
    assert row["cure"] == "sbx policy allow network --sandbox demo 198.51.100.10:9"


def test_a_full_log_is_set_aside_and_loses_nothing_new(online):
    log = online.state / "sandboxes/demo/network.jsonl"
    log.write_text("{}" + " " * ((4 << 20) - 200) + "\n")
    assert online.curl("-H 'Connection: close' 'http://api.test/' " * 4) == "hello\n" * 4
    assert 0 < log.stat().st_size < 1000
    assert [row["count"] for row in online.json("policy", "log", "demo")["allowed"]] == [4]


def test_presets_and_the_flags_of_create_set_rules(world):
    world.create("demo", "--allow-network", "api.test", "--deny-network", "other.test")
    assert world.curl("https://api.test/ https://github.com/") == "hello\n" * 2
    assert world.curl("https://mirror.test/") == "failed\n"
    world.sbx("policy", "init", "allow-all")
    assert world.curl("https://mirror.test/ https://other.test/") == "hello\nfailed\n"


def test_without_nftables_the_variables_work_and_diagnose_says_so(world):
    world.enter += [sys.executable, "-Sc", WITHOUT_NFTABLES]
    world.allow("api.test,198.51.100.10")
    world.create()
    assert world.curl("https://api.test/ http://198.51.100.10/") == "hello\n" * 2
    assert world.curl(f"{DIRECT} https://api.test/ http://198.51.100.10/") == "failed\n"
    said = world.sbx("diagnose", check=False).stdout
    assert "nftables cannot be used (Protocol not supported), so only programs" in said


def test_connections_past_the_limit_are_refused_in_that_sandbox_alone(online):
    online.allow("198.51.100.10:9")
    online.create("second")
    holder = online.start([online.program, "exec", "-i", "demo", "python3", "-c", HOLD_CONNECTIONS])
    assert read_until(holder.stdout, b"\n") == b"1024\n"
    assert online.curl("http://api.test/") == "failed\n"
    assert "it has 1024 open already" in online.log()
    assert online.curl("http://api.test/", "second") == "hello\n"
    holder.stdin.close()
    wait_until(lambda: online.curl("http://api.test/") == "hello\n", "room for a connection")


def test_names_past_the_limit_fail_and_earlier_ones_still_resolve(online):
    online.allow("*.many.test")
    said = online.sbx("exec", "demo", "python3", "-c", LOOK_UP_MANY).stdout
    assert said == "65536 {0: 65537, 2: 64}\n"
    online.sbx("stop", "demo")
    assert online.curl(f"{DIRECT} http://api.test/") == "hello\n"


def test_a_wildcard_opens_nothing_internal(online):
    online.allow("**")
    assert online.curl("http://198.51.100.77/") == "hello\n"
    names = "loopback.test private.test own.test host.docker.internal localhost"
    addresses = "127.0.0.1 2130706433 0x7f.1 [::1] [::ffff:127.0.0.1] 0.0.0.0 10.9.9.9 203.0.113.5"
    for host in f"{names} {addresses}".split():
        request = f"b'CONNECT {host}:80 HTTP/1.1\\r\\n\\r\\n'"
        said = online.sbx("exec", "demo", "python3", "-c", SEND_TO_PROXY, request).stdout
        assert said == "HTTP/1.1 403\n", host
    for host in ("private.test", "10.9.9.9", "host.docker.internal"):
        assert "hello" not in online.curl(f"{DIRECT} http://{host}/")
    assert len(online.seen("path")) == 1


@ROUTES
def test_a_rule_that_names_an_internal_address_opens_it(online, route):
    online.allow("localhost:80,10.9.0.0/16,private.test")
    for host in ("host.docker.internal", "10.9.9.9", "private.test"):
        assert online.curl(f"{route} http://{host}/") == "hello\n"
    assert "hello" not in online.curl(f"{route} http://host.docker.internal:3128/")


def test_servers_inside_are_still_reached_and_ssh_has_the_same_network(online):
    online.setup()
    serve = "python3 -uc 'import http.server as h; h.test(h.SimpleHTTPRequestHandler, port=80)'"
    read_until(online.start([online.program, "exec", "demo", "sh", "-c", serve]).stdout, b"\n")
    assert "Directory listing" in online.curl("http://localhost/")
    assert online.ssh("demo.sbx", "curl -s https://api.test/").stdout == "hello\n"
    show = "env | grep -E '(_proxy|_PROXY|CERT|CA)[A-Z_]*=' | sort"
    in_terminal = online.ssh("-tt", "demo.sbx", f'bash -lc "{show}"').stdout
    assert "https_proxy" in in_terminal and in_terminal.split() == online.inside(show).split()


def make_repository(world):
    git = "git -c user.name=T -c user.email=t@example.com"
    script = f"""git init -q source; cd source; echo content >file; git add .; {git} commit -qm one
        git clone -q --bare . ../www/repo.git; git -C ../www/repo.git update-server-info"""
    world.run(["sh", "-ec", script], cwd=world.dir)


def test_git_clones_over_https(online):
    make_repository(online)
    assert online.inside("git clone -q https://api.test/repo.git; cat repo/file") == "content\n"


def test_git_clones_over_ssh_once_its_port_is_allowed(online):
    make_repository(online)
    online.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", "id"])
    forge = online.start_sshd(online.project / "id.pub")
    clone = f"""GIT_SSH_COMMAND="ssh -i $PWD/id -oStrictHostKeyChecking=no" git clone -q \\
        {forge}/repo.git && cat repo/file || echo failed"""
    assert online.inside(clone) == "failed\n"
    online.allow("git.test:2222")
    assert online.inside(clone) == "content\n"


def test_each_request_is_checked_after_an_offer_of_http2(online):
    said = online.curl("--http2 -d body http://api.test/ http://mirror.test/")
    assert said.startswith(hashlib.sha256(b"body").hexdigest() + "Blocked")
    assert online.seen("host") == ["api.test"]


@ROUTES
def test_an_upstream_proxy_is_used(online, route):
    online.sbx("settings", "set", "network.proxy", "http://me:pw@127.0.0.1:3128")
    assert online.curl(f"{route} https://api.test/") == "hello\n"
    assert online.seen("method") == ["CONNECT", "GET"]
    assert online.seen("proxy-authorization") == ["Basic bWU6cHc="]


def test_the_hosts_proxy_variables_are_honoured(world):
    world.env.update(https_proxy="http://127.0.0.1:3128", no_proxy="localhost, .other.test")
    world.allow("api.test,other.test")
    world.create()
    assert world.curl("http://api.test/ http://other.test/") == "hello\n" * 2
    assert [port for _, port in world.seen("reached")] == [3128, 80]


@pytest.mark.parametrize("place", [shutil.copy, os.symlink])
def test_certificates_that_a_sandbox_can_write_are_not_trusted(world, place):
    place(world.dir / "ca.crt", world.project / "ca.crt")
    world.env["SSL_CERT_FILE"] = str(world.project / "ca.crt")
    world.allow("api.test")
    world.create()
    assert world.curl("https://api.test/") == "failed\n"
    world.env["SSL_CERT_FILE"] = str(world.dir / "ca.crt")
    world.create("second")
    assert world.curl("https://api.test/", "second") == "hello\n"


def test_bad_requests_end_only_their_connection(online):
    for request in (
        "b'\\x00\\xff' * 500",
        "b'CONNECT api.test:99999 HTTP/1.1\\r\\n\\r\\n'",
        "b'GET http://api.test/ HTTP/1.1\\r\\nA: ' + b'a' * 9000000",
        "b'POST http://api.test/ HTTP/1.1\\r\\nHost: api.test\\r\\nContent-Length: 1\\r\\n'"
        "b'Transfer-Encoding: chunked\\r\\n\\r\\n0\\r\\n\\r\\n'",
    ):
        said = online.sbx("exec", "demo", "python3", "-c", SEND_TO_PROXY, request).stdout
        assert said.startswith(("HTTP/1.1 4", "reset")), request
    assert online.seen("path") == []
    assert online.curl("http://api.test/") == "hello\n"


@pytest.mark.parametrize(
    "rule, part",
    [("a.test:99999", "99999"), ("10.0.0.0/40", "40"), ("https://a.test", "https"), ("a!b", "!")],
)
def test_a_malformed_rule_is_refused_with_the_rest_of_its_list(fresh, rule, part):
    assert part in fresh.fails("policy", "allow", "network", f"good.test,{rule}")
    assert "good.test" not in json.dumps(fresh.json("policy", "ls"))


def test_check_follows_the_rules(fresh):
    fresh.sbx("policy", "allow", "network", "*.one.test,**.any.test:22,192.0.2.0/24")
    fresh.sbx("policy", "deny", "network", "bad.one.test")
    allowed = "A.one.test. https://a.one.test/x a.b.any.test:22 192.0.2.7 github.com:22"
    denied = "one.test a.b.one.test xone.test bad.one.test a.any.test 192.0.3.7 github.com:80"
    for targets, word, status in ((allowed, "Allowed", 0), (denied, "Denied", 1)):
        for target in targets.split():
            result = fresh.sbx("policy", "check", "network", target, check=False)
            assert (result.stdout.split(":")[0], result.returncode) == (word, status), target
