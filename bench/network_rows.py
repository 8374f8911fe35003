"""What is measured of the way out of a sandbox: a client against nginx, through each proxy."""

import getpass
import shutil
import socket
from functools import partial
from pathlib import Path

import crowd
import ssh_rows
from crowd import CROWDED, FLAT
from ground import Argv, Site, end, free_port, is_listening, wait_until
from peers import SBX
from table import Row

RULES, TRANSPARENT = "sbx, 10,000 rules", "sbx, no proxy variables"
TINYPROXY, SQUID, DIRECT, QUIET = "tinyproxy", "squid", "no proxy", "sbx, no download"
BARE = "a bare proxy"
SANDBOXES = {SBX: "bench", RULES: "ruled", CROWDED: "bench", TRANSPARENT: "bench"}
PORTS = dict.fromkeys((SBX, RULES, CROWDED), 65128)
REQUESTS = 1000
TCP_CONGESTION = 13  # From netinet/tcp.h; the type stubs of `socket` lack it.
LARGE = ssh_rows.LARGE_MIB << 20
NGINX = """daemon off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; sendfile on; keepalive_requests 100000; client_body_temp_path .;
  proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{ listen 127.0.0.1:{http}; listen 127.0.0.1:{tls} ssl; root .;
    ssl_certificate tls.crt; ssl_certificate_key tls.key;
    location /tiny {{ return 200 x; }}
    location /keyed {{ if ($http_x_key != real) {{ return 401; }} return 200 x; }} }} }}
"""
SQUID_CONFIG = """http_port 127.0.0.1:{port}
http_access allow all
cache deny all
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
cache_effective_user {user}
"""


def start_servers(site: Site) -> None:
    PORTS.update({name: free_port() for name in ("http", "tls", TINYPROXY, SQUID, BARE)})
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt"
    site.output(["openssl", "req", "-x509", "-subj", "/CN=localhost", *key.split()])
    (site.work / "nginx.conf").write_text(NGINX.format(**PORTS))
    (site.work / "squid.conf").write_text(
        SQUID_CONFIG.format(port=PORTS[SQUID], user=getpass.getuser())
    )
    (site.work / "tiny.conf").write_text(
        f"Port {PORTS[TINYPROXY]}\nListen 127.0.0.1\nMaxClients 1024\nLogLevel Critical\n"
    )
    # Where BBR is the default, nginx's pacing timers would be charged to whoever reads from it.
    with socket.create_server(("127.0.0.1", PORTS["http"])) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, b"reno")
        nginx: Argv = ["nginx", "-e", "/dev/null", "-p", site.work, "-c", "nginx.conf"]
        site.start(["env", f"NGINX={listener.fileno()};", *nginx], pass_fds=[listener.fileno()])
    site.start(["squid", "-N", "-n", "bench", "-f", "squid.conf"])
    site.start(["tinyproxy", "-d", "-c", "tiny.conf"])
    site.start(["./bare_proxy", str(PORTS[BARE]), str(PORTS["http"])])
    wait_until(lambda: all(is_listening(PORTS[name]) for name in ("tls", TINYPROXY, SQUID, BARE)))


def prepare(site: Site) -> None:
    for program in ("fetch", "bare_proxy"):
        compiler = f"cc -O2 -D_GNU_SOURCE -pthread -o {program}".split()
        site.output([*compiler, Path(__file__).with_name(f"{program}.c")])
    start_servers(site)
    crowd.gather(site)
    # sbx trusts no certificate in a folder that a sandbox can write.
    site.env["SSL_CERT_FILE"] = str(shutil.copy(site.work / "tls.crt", site.home))
    for subject in (SBX, CROWDED):
        allow = [*crowd.sbx(site, subject), "policy", "allow", "network"]
        site.output([*allow, "localhost,127.0.0.1"])
    secret = ["--host", f"localhost:{PORTS['tls']}", "--env", "KEY", "--command", "echo real"]
    site.output(["sbx", "secret", "set-custom", "--placeholder", "placeholder", *secret])
    site.output(["sbx", "create", "--name", "ruled", "shell", site.work])
    rules = [f"{'*.' * (number % 2)}host{number}.test" for number in range(10_000)]
    site.output(["sbx", "policy", "allow", "network", "--sandbox", "ruled", *rules])
    (site.work / "x").write_text("x")
    # Comparing would cost as much as the transfer, so the timed runs only count the large file.
    for subject in EVERY:
        site.output(fetch(site, subject, "large", LARGE, 1, 1, "large"))


def placed(site: Site, subject: str) -> Argv:
    return [*crowd.sbx(site, subject), "exec", SANDBOXES[subject]] if subject in SANDBOXES else []


def fetch(site: Site, subject: str, *job: object) -> Argv:
    """The job is as in fetch.c, from PATH on. An address spares the peers a look-up."""
    host = "host.docker.internal" if subject == TRANSPARENT else "127.0.0.1"
    words = [site.work / "fetch", PORTS.get(subject, 0), host, PORTS["http"], *job]
    return [*placed(site, subject), *map(str, words)]


def throughput(site: Site, subject: str) -> float:
    return ssh_rows.LARGE_MIB / float(site.output(fetch(site, subject, "large", LARGE, 1, 1)))


def connections(clients: int, site: Site, subject: str) -> float:
    argv = fetch(site, subject, "tiny", 1, REQUESTS // clients, clients, "x")
    return REQUESTS / float(site.output(argv))


def keyed_request(site: Site, subject: str) -> float:
    """The server refuses any but the real key, which only the sandbox's curl lacks."""
    header = f"X-Key: {'placeholder' if subject in SANDBOXES else 'real'}"
    proxy = f"127.0.0.1:{PORTS[subject]}" if subject in PORTS else ""
    curl = ["curl", "-4fsS", "--fail-early", "--noproxy", "", "-x", proxy, "-H", header]
    urls = f"https://localhost:{PORTS['tls']}/keyed?[1-{REQUESTS}]"
    return 1e6 * site.seconds([*placed(site, subject), *curl, urls]) / REQUESTS


def echo_beside_download(site: Site, subject: str) -> float:
    if subject == QUIET:
        return ssh_rows.echo(site, SBX)
    download = site.start(fetch(site, SBX, "large", LARGE, 1000, 1))
    try:
        return ssh_rows.echo(site, SBX)
    finally:
        end(download)


EVERY = [SBX, RULES, CROWDED, TRANSPARENT, TINYPROXY, SQUID, DIRECT]
TARGETS = {(SBX, TINYPROXY): 2, (SBX, SQUID): 2, (RULES, SBX): FLAT, (CROWDED, SBX): FLAT}
ROWS = [
    Row("Tunnel throughput", "MiB/s", EVERY, throughput, targets=TARGETS),
    *(
        Row(f"New tunnels, {how}", "1/s", [*EVERY, BARE], partial(connections, n), targets=TARGETS)
        for how, n in (("one at a time", 1), ("8 at a time", 8))
    ),
    Row(
        "Kept-alive HTTPS request with a secret",
        "µs",
        [SBX, RULES, DIRECT],
        keyed_request,
        targets={(RULES, SBX): FLAT},
    ),
    Row(
        "Keystroke echo beside a download",
        "µs",
        [SBX, QUIET],
        echo_beside_download,
        targets={(SBX, QUIET): FLAT},
    ),
]
