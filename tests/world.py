"""An sbx in a network namespace of its own, where a made-up internet is all there is."""

import json
import subprocess
import sys
from pathlib import Path

from harness import IS_ROOT, Instance, read_until

KEY = "made-up-key-5f1c09e7b2"
CERTIFIED = "api.test other.test mirror.test api.anthropic.com github.com".split()
# A `local` route answers for addresses that no interface has, so they are not the host's own.
SET_UP = """ip link set lo up
ip route add local 198.51.100.0/24 dev lo
ip route add local 10.9.9.9 dev lo
ip address add 203.0.113.5/32 dev lo
mount --bind "$0/resolv.conf" /etc/resolv.conf
for path in $OWN_PATHS; do mount --bind "$0/host$path" "$path"; done
exec "$@"
"""
NEW_KEY = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()


class World(Instance):
    def __init__(self, own_dirs=(), own_files=()):
        """Each of `own_dirs` is replaced by an empty directory, and each of `own_files` by a copy,
        at that path below `host`."""
        super().__init__(own_base=bool(own_dirs))
        self.enter = []
        self.dir = self.top / "world"
        self.www = self.dir / "www"
        self.www.mkdir(parents=True)
        self.host = self.dir / "host"
        for name in own_dirs:
            (self.host / name.lstrip("/")).mkdir(parents=True)
        for name in own_files:
            copy = self.host / name.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(Path(name).read_bytes())
        (self.dir / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        (self.dir / "seen.jsonl").touch()
        self.make_certificates()
        user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
        servers = [sys.executable, Path(__file__).with_name("world_servers.py"), self.dir]
        argv = ["unshare", *user, "--net", "--mount", "sh", "-ec", SET_UP, self.dir, *servers]
        env = {**self.env, "OWN_PATHS": " ".join([*own_dirs, *own_files])}
        self.servers = subprocess.Popen(argv, stdout=subprocess.PIPE, env=env)
        read_until(self.servers.stdout, b"ready\n")
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", *user, "--net", "--mount", "-t", self.servers.pid]
        self.env["SSL_CERT_FILE"] = str(self.dir / "ca.crt")

    def make_certificates(self):
        names = ",".join(f"DNS:{name}" for name in CERTIFIED)
        ca = "-subj /CN=World -keyout ca.key -out ca.crt".split()
        server = "-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key"
        leaf = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        self.run([*NEW_KEY, *ca], cwd=self.dir)
        self.run([*NEW_KEY, *server.split(), *leaf], cwd=self.dir)

    def entering(self, argv, options):
        return [*self.enter, "env", "-C", options.get("cwd", self.project), *argv]

    def run(self, argv, check=True, env=None, **options):
        return super().run(self.entering(argv, options), check, env, **options)

    def start(self, argv, env=None, **options):
        return super().start(self.entering(argv, options), env, **options)

    def start_sshd(self, authorized_keys):
        """Serves git.test:2222, and returns the URL of `www` there."""
        self.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.dir / "host"])
        settings = [f"AuthorizedKeysFile={authorized_keys}", "StrictModes=no", "PidFile=none"]
        sshd = ["/usr/sbin/sshd", "-Def", "/dev/null", "-p2222", "-h", self.dir / "host"]
        if IS_ROOT:
            private_run = 'mount -t tmpfs run /run && mkdir /run/sshd && exec "$@"'
            sshd = ["unshare", "--mount", "sh", "-c", private_run, "sh", *sshd]
        read_until(self.start([*sshd, *(f"-o{item}" for item in settings)]).stderr, b"listening")
        return f"ssh://{self.run(['id', '-un']).stdout.strip()}@git.test:2222{self.www}"

    def allow(self, resources, *flags):
        self.sbx("policy", "allow", "network", *flags, resources)

    def curl(self, words, name="demo"):
        """What curl prints, or "failed" after that."""
        return self.inside(f"curl -s {words} || echo failed", name)

    def seen(self, key):
        """That member of each request or look-up that had it."""
        entries = map(json.loads, (self.dir / "seen.jsonl").read_text().splitlines())
        return [entry[key] for entry in entries if key in entry]

    def close(self):
        try:
            super().close()
        finally:
            self.servers.kill()
            self.servers.communicate()
