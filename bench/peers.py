"""The SSH servers that are compared. Each is a host in the site's ssh config."""

import subprocess
from pathlib import Path

from ground import Site, free_port, is_listening, wait_until

SBX = "bench.sbx"
DEFAULT_SSHD = "sshd"
TUNED_SSHD = "sshd-i"
CONTROL = "sshd-i-again"
MASTER = "sshd-master"
HOSTS = [SBX, DEFAULT_SSHD, TUNED_SSHD, CONTROL, MASTER]

TUNING = "  Ciphers aes128-gcm@openssh.com\n  KexAlgorithms curve25519-sha256\n"


def write_sshd_config(site: Site) -> Path:
    for key in ("host_key", "client_key"):
        site.output(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", site.root / key])
    (site.root / "known_hosts").write_text("* " + (site.root / "host_key.pub").read_text())
    path = site.root / "sshd_config"
    path.write_text(
        f"HostKey {site.root}/host_key\n"
        f"AuthorizedKeysFile {site.root}/client_key.pub\n"
        f"SetEnv HOME={site.home}\n"
        "Subsystem sftp /usr/lib/openssh/sftp-server\n"
        "StrictModes no\nPidFile none\nPermitUserRC no\nPrintMotd no\nPrintLastLog no\n"
        "LogLevel QUIET\nMaxStartups 200\nMaxSessions 200\n"
    )
    return path


def start_peers(site: Site) -> None:
    sshd = f"/usr/sbin/sshd -f {write_sshd_config(site)}"
    port = free_port()
    site.start([*sshd.split(), "-D", "-o", f"ListenAddress=127.0.0.1:{port}"])
    site.config.write_text(
        f"Host {DEFAULT_SSHD}\n  HostName 127.0.0.1\n  Port {port}\n"
        f"Host {TUNED_SSHD} {CONTROL} {MASTER}\n  ProxyCommand {sshd} -i\n{TUNING}"
        f"Host {MASTER}\n  ControlPath {site.root}/master\n"
        f"Host *\n  IdentityFile {site.root}/client_key\n  BatchMode yes\n  LogLevel ERROR\n"
        f"  UserKnownHostsFile {site.root}/known_hosts\n"
    )
    site.output(["sbx", "setup", "ssh", "--config", site.config])
    site.output(["sbx", "create", "--name", "bench", "shell", site.work])
    wait_until(lambda: is_listening(port))
    site.start(site.client("ssh", "-M", "-N", MASTER), stderr=subprocess.DEVNULL)
    wait_until((site.root / "master").exists)
