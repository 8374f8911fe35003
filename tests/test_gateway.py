"""Reaching sandboxes from another machine: the TCP listener, and --via."""

import getpass
import socket

import paramiko
import pytest

from harness import IS_ROOT, TIMEOUT, Instance, free_port, read_until, shell, wait_until


def make_key(box, name, kind="ed25519"):
    path = box.root / name
    box.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", name, "-f", path])
    return path


def public(key):
    return key.with_suffix(".pub").read_text().strip()


class Gateway:
    def __init__(self, box):
        self.box = box
        self.key = make_key(box, "good")
        self.host, self.port, self.prefix = "127.0.0.1", free_port(), []
        box.sbx("settings", "set", "ssh.authorizedKeys", public(self.key))

    def listen(self):
        self.box.sbx("settings", "set", "ssh.port", self.port)
        known = self.box.sbx("ssh", "known-hosts", f"[{self.host}]:{self.port}").stdout
        (self.box.root / "known").write_text(known)

    def ssh(self, user, key, command="hostname"):
        options = [f"-oUserKnownHostsFile={self.box.root}/known", "-oStrictHostKeyChecking=yes"]
        argv = self.box.client("ssh", *options, "-i", key, f"-p{self.port}", f"{user}@{self.host}")
        return self.box.run([*self.prefix, *argv, command], check=False)

    def connect(self):
        client = socket.create_connection((self.host, self.port), TIMEOUT)
        self.box.clients.append(client)
        return client


@pytest.fixture
def gateway(box):
    assert "tcp" not in box.json("daemon", "status")
    gateway = Gateway(box)
    gateway.listen()
    return gateway


# Tries each way in without a good signature, then a good one, and prints which of them worked.
TRY_METHODS = """
import paramiko, sys
host, port, good, other = sys.argv[1:]
good, other = paramiko.Ed25519Key(filename=good), paramiko.Ed25519Key(filename=other)
class Forged(paramiko.Ed25519Key):
    def sign_ssh_data(self, *args): return other.sign_ssh_data(*args)
def unsigned(transport):
    transport.auth_handler = handler = paramiko.auth_handler.AuthHandler(transport)
    try: transport.auth_none("demo")
    except paramiko.SSHException: pass
    query = paramiko.Message()
    query.add_byte(b"2")
    query.add("demo", "ssh-connection", "publickey", False, "ssh-ed25519", good.asbytes())
    transport._send_message(query)
    transport.open_session(timeout=2)
for name, attempt in dict(
        none=lambda t: t.auth_none("demo"), password=lambda t: t.auth_password("demo", "x"),
        interactive=lambda t: t.auth_interactive("demo", lambda *_: []),
        unknown=lambda t: t.auth_publickey("demo", other), unsigned=unsigned,
        forged=lambda t: t.auth_publickey("demo", Forged(filename=sys.argv[3])),
        good=lambda t: t.auth_publickey("demo", good)).items():
    with paramiko.Transport((host, int(port))) as transport:
        transport.start_client()
        # libssh gives no answer at all to a wrong signature.
        transport.auth_timeout = 2 if name == "forged" else 60
        try: attempt(transport)
        except (paramiko.SSHException, EOFError): continue
        print(name)
"""

# Holds two network namespaces joined by a cable, and prints the pid that is in the second.
TWO_MACHINES = """
unshare --net sh -c 'echo $$; exec cat <&3' 3<&0 | { read -r far
ip link add near type veth peer name far netns "$far"
ip address add 198.51.100.1/24 dev near; ip link set near up
nsenter -t "$far" -n sh -c 'ip address add 198.51.100.2/24 dev far; ip link set far up'
echo "$far"; }
"""


def test_between_two_machines(fresh):
    user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
    holder = fresh.start(["unshare", *user, "--net", "sh", "-ec", TWO_MACHINES])
    far = int(read_until(holder.stdout, b"\n"))

    def on(pid):
        return ["nsenter", "-t", pid, "-n", *([] if IS_ROOT else ["-U", "--preserve-credentials"])]

    fresh.run([*on(holder.pid), "sbx", "daemon", "start", "-d"])
    fresh.create()
    gateway = Gateway(fresh)
    gateway.host, gateway.prefix = "198.51.100.1", on(far)
    fresh.sbx("settings", "set", "ssh.listenAddress", gateway.host)
    gateway.listen()
    said = gateway.ssh("demo", gateway.key, "echo $SSH_CONNECTION").stdout.split()
    assert (said[0], said[2:]) == ("198.51.100.2", ["198.51.100.1", str(gateway.port)])
    argv = ["python3", "-c", TRY_METHODS, gateway.host, gateway.port, gateway.key]
    assert fresh.run([*on(far), *argv, make_key(fresh, "other")]).stdout == "good\n"


def test_the_user_name_picks_the_sandbox(gateway):
    box = gateway.box
    assert box.json("daemon", "status")["tcp"] == f"127.0.0.1 port {gateway.port}"
    box.create("other")
    box.sbx("stop", "other")
    assert gateway.ssh("demo", gateway.key).stdout == "demo\n"
    assert gateway.ssh("Other", gateway.key).stdout == "other\n"
    assert "sandbox 'nosuch' not found" in gateway.ssh("nosuch", gateway.key).stderr
    assert "Permission denied (publickey)" in gateway.ssh("../demo", gateway.key).stderr


def test_keys_can_be_limited_and_kept_in_files(gateway):
    box = gateway.box
    box.create("other")
    limited, restricted = make_key(box, "limited", "rsa"), make_key(box, "restricted")
    keys = box.home / "keys"
    keys.write_text(
        f'\ufeff# team\r\nsandboxes="Other,x1" {public(limited)}\r\n'
        f'command="true" {public(restricted)}\r\n'
    )
    box.sbx("settings", "set", "ssh.authorizedKeys", "~/keys")
    assert gateway.ssh("other", limited).stdout == "other\n"
    for key in [limited, restricted, gateway.key]:
        assert "Permission denied" in gateway.ssh("demo", key).stderr
    assert f"{keys}:3: expected a public key" in box.log()
    keys.chmod(0o666)
    assert "Permission denied" in gateway.ssh("other", limited).stderr


def test_logout_and_rm_rules_hold(gateway):
    transport = paramiko.Transport(gateway.connect())
    transport.connect(username="demo", pkey=paramiko.Ed25519Key(filename=gateway.key))
    assert "SSH over TCP" in gateway.box.fails("rm", "demo")
    gateway.box.sbx("logout", "-f")
    wait_until(lambda: not transport.is_active(), "the connection's end")
    assert gateway.ssh("demo", gateway.key).returncode == 255


def test_attempts_are_limited(gateway):
    with paramiko.Transport(gateway.connect()) as transport:
        transport.start_client()
        for _ in range(11):
            with pytest.raises((paramiko.SSHException, EOFError)):
                transport.auth_password("demo", "guess")
        wait_until(lambda: not transport.is_active(), "the connection's end")


def test_strangers_are_limited_in_number(gateway):
    strangers = [gateway.connect() for _ in range(64)]
    assert all(stranger.recv(4) == b"SSH-" for stranger in strangers)
    assert gateway.connect().recv(4) == b""
    assert gateway.box.ssh("demo.sbx", "echo ok").stdout == "ok\n"
    strangers[0].close()
    wait_until(lambda: gateway.ssh("demo", gateway.key).stdout, "a free place")


def test_strangers_are_limited_in_time(gateway):
    gateway.box.sbx("settings", "set", "ssh.loginTimeout", "1")
    assert gateway.connect().makefile("rb").read().startswith(b"SSH-")
    assert "ssh.loginTimeout" in gateway.box.log()


def test_the_listener_follows_its_settings(gateway):
    box = gateway.box
    box.sbx("daemon", "restart")
    assert gateway.ssh("demo", gateway.key).stdout == "demo\n"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in box.fails("settings", "set", "ssh.port", taken.getsockname()[1])
    box.sbx("settings", "unset", "ssh.port")
    with pytest.raises(ConnectionRefusedError):
        gateway.connect()


@pytest.fixture
def lab(box):
    """Another machine: its own sbx with the sandbox `far`, behind a real sshd called labhost."""
    lab = Instance()
    lab.create("far")
    (lab.home / ".local").symlink_to(lab.program.removesuffix("/bin/sbx"))
    (lab.home / ".bashrc").write_text("printf 'chatter without a newline'\n")
    host_key, key = make_key(lab, "host"), make_key(lab, "client")
    (lab.root / "sshd").write_text(
        f"HostKey {host_key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPermitUserRC no\n"
        f"SetEnv HOME={lab.home} SBX_HOME={lab.env['SBX_HOME']}\nLogLevel QUIET\n"
    )
    (box.root / "lab_hosts").write_text(f"labhost {public(host_key)}\n")
    sshd = ["/usr/sbin/sshd", "-i", "-f", lab.root / "sshd"]
    if IS_ROOT:
        private_run = 'mount -t tmpfs run /run && mkdir /run/sshd && exec "$@"'
        sshd = ["unshare", "--mount", "sh", "-c", private_run, "sh", *sshd]
    with box.config.open("a") as config:
        config.write(
            f"Host labhost\n  ProxyCommand {shell(sshd)}\n  IdentityFile {key}\n"
            f"  User {getpass.getuser()}\n  UserKnownHostsFile {box.root}/lab_hosts\n"
        )
    # The proxy runs plain ssh, which must not read the real ~/.ssh.
    (box.root / "bin").mkdir()
    (box.root / "bin" / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {box.config} "$@"\n')
    (box.root / "bin" / "ssh").chmod(0o755)
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
    box.setup("--via", "labhost", "--alias", "*.lab")
    yield lab
    lab.close()


def test_via(box, lab):
    data = bytes(range(256)) * 20000
    result = box.ssh("far.lab", "hostname >&2; cat", input=data, text=False)
    assert (result.stdout == data, result.stderr) == (True, b"far\n")
    assert box.ssh("demo.sbx", "hostname").stdout == "demo\n"
    assert "sandbox 'demo' not found" in box.ssh("demo.lab", "true", check=False).stderr


def test_via_verifies_both_host_keys(box, lab):
    assert box.ssh_options("far.lab")["stricthostkeychecking"] == "true"
    for _ in range(2):
        assert box.ssh("far.lab", "hostname").stdout == "far\n"
        key = lab.sbx("ssh", "known-hosts", "far.sbx").stdout.split()[-1]
        assert (box.state / "ssh" / "known_hosts.labhost").read_text().split()[-1] == key
        lab.sbx("daemon", "stop")
        (lab.state / "host_key").unlink()
    (box.root / "lab_hosts").write_text(f"labhost {public(make_key(box, 'wrong'))}\n")
    assert "Host key verification failed" in box.ssh("far.lab", "true", check=False).stderr


def test_via_takes_only_a_host(fresh):
    for args in [["--via", "h"], ["--via=-oProxyCommand=x", "--alias", "*.lab"]]:
        fresh.fails("setup", "ssh", "--config", fresh.config, *args)
    assert "sbx" not in fresh.config.read_text()
