"""
The reference: the machine's sshd, in namespaces that look like a sandbox from the inside.

It runs as `agent` without privilege, sees only /usr of the machine, and has a loopback of its own.
With no tty group it need not change a pty's owner, so ptys work whoever runs the tests.
"""

import os
import shutil
import socket
from pathlib import Path

from harness import read_until

HOST = "reference"

# The listening socket belongs to the test's network namespace, and everything else to sshd's.
INETD = """
import os, socket, subprocess, sys
os.umask(0o022)
listener = socket.socket(fileno=int(sys.argv[1]))
print("ready", flush=True)
while True:
    with listener.accept()[0] as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        subprocess.Popen(["/usr/sbin/sshd", "-i", "-f", "/etc/sshd_config", "-E", "/tmp/sshd.log"],
                         stdin=client, stdout=client, stderr=subprocess.DEVNULL)
"""

ETC = {
    "passwd": "agent:x:1000:1000:agent:/home/agent:/bin/bash\n",
    "group": "agent:x:1000:\n",
    "hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "host.conf": "multi on\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "sshd_config": """
        HostKey /etc/host_key
        AuthorizedKeysFile /etc/user_key.pub
        StrictModes no
        UsePAM no
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        PrintLastLog no
        AcceptEnv APP_*
        MaxSessions 2000
        Subsystem sftp /usr/lib/openssh/sftp-server
    """,
}

CLIENT_CONFIG = """
Host {host}
  HostName 127.0.0.1
  Port {port}
  User agent
  IdentityFile {etc}/user_key
  UserKnownHostsFile {etc}/known_hosts
  GlobalKnownHostsFile /dev/null
  HostKeyAlias {host}
  UpdateHostKeys no
  KexAlgorithms ecdh-sha2-nistp256
  Ciphers aes128-gcm@openssh.com
"""


class Reference:
    """Adds HOST to an instance's ssh config. It ends when the instance is closed."""

    def __init__(self, instance):
        self.etc = instance.root / "reference" / "etc"
        self.key = self.etc / "user_key"
        self.write_etc(instance)
        home = shutil.copytree("/etc/skel", self.etc.parent / "home")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.address = listener.getsockname()
            inetd = ["/usr/bin/python3", "-c", INETD, listener.fileno()]
            child = instance.start(
                self.bubblewrap(home) + inetd, pass_fds=[listener.fileno()], stderr=None
            )
        read_until(child.stdout, b"ready\n")
        block = CLIENT_CONFIG.format(host=HOST, port=self.address[1], etc=self.etc)
        instance.config.write_text(f"{block}Host *\n{instance.config.read_text()}")

    def write_etc(self, instance):
        self.etc.mkdir(parents=True)
        for name, text in ETC.items():
            (self.etc / name).write_text(text)
        for name in ("host_key", "user_key"):
            instance.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.etc / name])
        (self.etc / "known_hosts").write_text(f"{HOST} {(self.etc / 'host_key.pub').read_text()}")

    def bubblewrap(self, home):
        argv = [
            "bwrap",
            "--unshare-all",
            "--unshare-user",
            "--die-with-parent",
            "--new-session",
            "--uid",
            "1000",
            "--gid",
            "1000",
            "--cap-drop",
            "ALL",
            "--clearenv",
            "--chdir",
            "/",
            "--dev",
            "/dev",
            "--proc",
            "/proc",
            "--tmpfs",
            "/tmp",
            "--bind",
            self.etc,
            "/etc",
            "--bind",
            home,
            "/home/agent",
            "--ro-bind",
            "/etc/alternatives",
            "/etc/alternatives",
        ]
        for path in map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64")):
            if path.is_symlink():
                argv += ["--symlink", os.readlink(path), path]
            elif path.exists():
                argv += ["--ro-bind", path, path]
        return argv
