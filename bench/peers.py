"""The SSH servers that are compared. Each is a host in the site's ssh config."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

from ground import Site, free_port, is_listening, wait_until

SBX = "bench.sbx"
FAST = "bench.fast.sbx"
TUNED_SSHD = "sshd-i"
CONTROL = "sshd-i-again"
MASTER = "sshd-master"
DEFAULT_SSHD = "sshd"
NEWEST = "newest"
DROPBEAR = "dropbear"
# The floor, which is no host: the same work without ssh.
NO_SSH = "no ssh"
HEADINGS = {
    SBX: "`NAME.sbx`",
    FAST: "`NAME.fast.sbx`",
    TUNED_SSHD: "tuned `sshd -i`",
    CONTROL: "the same again",
    MASTER: "behind ControlMaster",
    DEFAULT_SSHD: "sshd, defaults",
    NEWEST: "newest sshd, tuned",
    DROPBEAR: "Dropbear",
}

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


def newest_sshd(site: Site) -> list[str]:
    """It was built for another folder than the one that it has been copied to."""
    top = site.prefix / "openssh"
    helpers = {"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"}
    options = [f"-o{option}={top}/libexec/{name}" for option, name in helpers.items()]
    return [f"{top}/bin/sshd", *options, "-oPerSourcePenalties=no"]


def start_dropbear(site: Site, port: int) -> None:
    """It reads keys only from the account's home, so it is shown an account of the site's."""
    (site.home / ".ssh").mkdir(mode=0o700)
    shutil.copy(site.root / "client_key.pub", site.home / ".ssh" / "authorized_keys")
    account = f"{pwd.getpwuid(os.getuid()).pw_name}:x:{os.getuid()}:{os.getgid()}"
    (site.root / "passwd").write_text(f"{account}::{site.home}:/bin/bash\n")
    key = site.root / "dropbear_key"
    site.output(["dropbearconvert", "openssh", "dropbear", site.root / "host_key", key])
    shown = f"bwrap --die-with-parent --dev-bind / / --bind {site.root}/passwd /etc/passwd"
    server = f"dropbear -FEm -W1048576 -r{key} -P/dev/null -p127.0.0.1:{port}"
    site.start([*shown.split(), *server.split()], stderr=subprocess.DEVNULL)


def start_peers(site: Site) -> None:
    config = write_sshd_config(site)
    ports = {host: free_port() for host in (DEFAULT_SSHD, NEWEST, DROPBEAR)}
    for host, sshd in {DEFAULT_SSHD: ["/usr/sbin/sshd"], NEWEST: newest_sshd(site)}.items():
        site.start([*sshd, "-f", config, "-D", f"-oListenAddress=127.0.0.1:{ports[host]}"])
    start_dropbear(site, ports[DROPBEAR])
    site.config.write_text(
        "".join(
            f"Host {host}\n  HostName 127.0.0.1\n  Port {port}\n" for host, port in ports.items()
        )
        + f"Host {TUNED_SSHD} {CONTROL} {MASTER}\n  ProxyCommand /usr/sbin/sshd -f {config} -i\n"
        f"Host {TUNED_SSHD} {CONTROL} {MASTER} {NEWEST}\n{TUNING}"
        f"Host {MASTER}\n  ControlPath {site.root}/master\n"
        f"Host *\n  IdentityFile {site.root}/client_key\n  BatchMode yes\n  LogLevel ERROR\n"
        f"  UserKnownHostsFile {site.root}/known_hosts\n"
    )
    site.output(["sbx", "setup", "ssh", "--config", site.config])
    site.output(["sbx", "create", "--name", "bench", "shell", site.work])
    wait_until(lambda: all(map(is_listening, ports.values())))
    site.start(site.client("ssh", "-M", "-N", MASTER), stderr=subprocess.DEVNULL)
    wait_until((site.root / "master").exists)
