"""What is measured of the way out of a sandbox: curl against nginx, through each proxy."""

import getpass
import shutil

import ssh_rows
from ground import Argv, Site, end, free_port, is_listening, wait_until
from peers import SBX
from table import Row

RULES, TRANSPARENT = "sbx, 10,000 rules", "sbx, no proxy variables"
TINYPROXY, SQUID, DIRECT, QUIET = "tinyproxy", "squid", "no proxy", "sbx, no download"
SANDBOXES = {SBX: "bench", RULES: "ruled", TRANSPARENT: "bench"}
PORTS = {SBX: 65128, RULES: 65128}
REQUESTS = 1000
NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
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
    PORTS.update({name: free_port() for name in ("http", "tls", TINYPROXY, SQUID)})
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt"
    site.output(["openssl", "req", "-x509", "-subj", "/CN=localhost", *key.split()])
    (site.work / "nginx.conf").write_text(NGINX.format(**PORTS))
    (site.work / "squid.conf").write_text(
        SQUID_CONFIG.format(port=PORTS[SQUID], user=getpass.getuser())
    )
    (site.work / "tiny.conf").write_text(
        f"Port {PORTS[TINYPROXY]}\nListen 127.0.0.1\nMaxClients 1024\nLogLevel Critical\n"
    )
    site.start(["nginx", "-e", "stderr", "-p", site.work, "-c", "nginx.conf"])
    site.start(["squid", "-N", "-n", "bench", "-f", "squid.conf"])
    site.start(["tinyproxy", "-d", "-c", "tiny.conf"])
    wait_until(lambda: all(is_listening(PORTS[name]) for name in ("tls", TINYPROXY, SQUID)))


def prepare(site: Site) -> None:
    start_servers(site)
    # sbx trusts no certificate in a folder that a sandbox can write.
    site.env["SSL_CERT_FILE"] = str(shutil.copy(site.work / "tls.crt", site.home))
    site.output(["sbx", "policy", "allow", "network", "localhost"])
    secret = ["--host", f"localhost:{PORTS['tls']}", "--env", "KEY", "--command", "echo real"]
    site.output(["sbx", "secret", "set-custom", "--placeholder", "placeholder", *secret])
    site.output(["sbx", "create", "--name", "ruled", "shell", site.work])
    rules = [f"{'*.' * (number % 2)}host{number}.test" for number in range(10_000)]
    site.output(["sbx", "policy", "allow", "network", "--sandbox", "ruled", *rules])
    for subject in (SBX, RULES, TRANSPARENT, TINYPROXY, SQUID):
        site.output(["sh", "-c", '"$@" | cmp - large', "sh", *curl(subject, "http", "large")])


def curl(subject: str, scheme: str, path: str, *options: str) -> Argv:
    host = "host.docker.internal" if subject == TRANSPARENT else "localhost"
    route = ["--noproxy", "*"]
    if subject in PORTS:
        route = ["--noproxy", "", "--proxytunnel", "-x", f"127.0.0.1:{PORTS[subject]}"]
    inside = ["sbx", "exec", SANDBOXES[subject]] if subject in SANDBOXES else []
    url = f"{'https' if scheme == 'tls' else 'http'}://{host}:{PORTS[scheme]}/{path}"
    return [*inside, "curl", "-4fsS", "--fail-early", *route, *options, url]


def throughput(site: Site, subject: str) -> float:
    return ssh_rows.LARGE_MIB / site.seconds(curl(subject, "http", "large", "-o", "/dev/null"))


def connections(site: Site, subject: str) -> float:
    argv = curl(subject, "http", f"tiny?[1-{REQUESTS}]", "-H", "Connection: close")
    return REQUESTS / site.seconds(argv)


def keyed_request(site: Site, subject: str) -> float:
    """The server refuses any but the real key, which only the sandbox's curl lacks."""
    header = f"X-Key: {'placeholder' if subject in SANDBOXES else 'real'}"
    argv = curl(subject, "tls", f"keyed?[1-{REQUESTS}]", "-H", header)
    return 1e6 * site.seconds(argv) / REQUESTS


def echo_beside_download(site: Site, subject: str) -> float:
    if subject == QUIET:
        return ssh_rows.echo(site, SBX)
    download = site.start(curl(SBX, "http", "large?[1-1000]", "-o", "/dev/null"))
    try:
        return ssh_rows.echo(site, SBX)
    finally:
        end(download)


EVERY = [SBX, RULES, TRANSPARENT, TINYPROXY, SQUID, DIRECT]
ROWS = [
    Row("Tunnel throughput", "MiB/s", EVERY, throughput),
    Row("New tunnels", "1/s", EVERY, connections),
    Row("Kept-alive HTTPS request with a secret", "µs", [SBX, RULES, DIRECT], keyed_request),
    Row("Keystroke echo beside a download", "µs", [SBX, QUIET], echo_beside_download),
]
