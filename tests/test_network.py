"""The network policy, with real clients against the servers of world.py."""

import hashlib
import json
import os

import pytest
from harness import IS_ROOT, read_until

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
    for key in (online.project / "id", online.dir / "host"):
        online.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key])
    settings = [f"AuthorizedKeysFile={online.project}/id.pub", "StrictModes=no", "PidFile=none"]
    sshd = ["/usr/sbin/sshd", "-Def", "/dev/null", "-p2222", "-h", online.dir / "host"]
    if IS_ROOT:
        private_run = 'mount -t tmpfs run /run && mkdir /run/sshd && exec "$@"'
        sshd = ["unshare", "--mount", "sh", "-c", private_run, "sh", *sshd]
    read_until(online.start([*sshd, *(f"-o{item}" for item in settings)]).stderr, b"listening")
    user = online.run(["id", "-un"]).stdout.strip()
    clone = f"""GIT_SSH_COMMAND="ssh -i $PWD/id -oStrictHostKeyChecking=no" git clone -q \\
        ssh://{user}@git.test:2222{online.www}/repo.git && cat repo/file || echo failed"""
    assert online.inside(clone) == "failed\n"
    online.allow("git.test:2222")
    assert online.inside(clone) == "content\n"


def test_apt_installs_from_a_repository(online):
    build = """mkdir -p p/DEBIAN p/usr/share/made; echo here >p/usr/share/made/file; chmod -R 755 p
        printf 'Package: made\\nVersion: 1\\nArchitecture: all\\nMaintainer: T\\n' >p/DEBIAN/control
        echo 'Description: d' >>p/DEBIAN/control; dpkg-deb --root-owner-group -b p www/made.deb
        cd www; { cat ../p/DEBIAN/control; echo "Filename: made.deb"
        echo "Size: $(wc -c <made.deb)"; echo "SHA256: $(sha256sum <made.deb | cut -c-64)"
        } >Packages"""
    online.run(["sh", "-ec", build], cwd=online.dir)
    install = """rm -f /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/*roxy*
        echo 'deb [trusted=yes] https://api.test/ ./' >/etc/apt/sources.list
        (sudo apt-get update && sudo apt-get install -y made) >&2; cat /usr/share/made/file"""
    assert online.inside(install) == "here\n"


def test_the_hosts_mirror_is_open_and_a_workspaces_is_not(world):
    (world.home / ".npmrc").write_bytes(b"\xef\xbb\xbfregistry=http://me:pw@private.test/\r\n")
    (world.project / ".npmrc").write_text("registry=http://other.test/\n")
    world.create()
    assert world.inside("echo $NPM_CONFIG_REGISTRY") == "http://private.test/\n"
    assert world.curl("http://private.test/") == "hello\n"
    assert "no rule allows" in world.curl("http://other.test/")
    world.sbx("policy", "init", "deny-all")
    assert "no rule allows" in world.curl("http://private.test/")


@pytest.mark.parametrize("user", ["tok3n==", "me:a,b;c'd", "me:a/b"])
def test_a_mirror_on_loopback_works_and_keeps_its_password(world, user):
    world.env["PIP_INDEX_URL"] = f"http://{user}@localhost/"
    world.create()
    assert world.inside("echo $PIP_INDEX_URL") == "http://host.docker.internal:80/\n"
    assert world.curl("$PIP_INDEX_URL") == "hello\n"


def test_the_host_runs_no_program_that_a_sandbox_put_on_its_path(world):
    world.env["PATH"] = f"{world.project}/bin:{world.env['PATH']}"
    world.create()
    world.sbx("secret", "set", "github", "--command", "printf key | cat")
    plant = f"printf '#!/bin/sh\\ntouch {world.root}/ran' >bin/$name; chmod +x bin/$name"
    world.inside(f"mkdir bin; for name in conda npm cat; do {plant}; done")
    assert world.curl('-H "Authorization: $GH_TOKEN" https://github.com/') == "hello\n"
    assert world.seen("authorization") == ["key"]
    assert not (world.root / "ran").exists()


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
