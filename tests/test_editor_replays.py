"""What editors do on connecting, step by step. No editor runs here; docs/editors.md says more."""

import gzip
import io
import os
import re
import socket
import tarfile
from pathlib import Path

import paramiko
import pytest

from harness import TIMEOUT, free_port, read_until, shell
from host_trust import known_hosts, new_key
from socks_client import socks_connect

SERVER = Path(__file__).with_name("stand_in_server.py")

# The shape of the script that VS Code and Cursor write to the shell's stdin. The download has to
# fail, and not hang, for the client to upload the server instead.
INSTALL_SCRIPT = """{
mkdir -p ~/FOLDER/bin/commit && cd ~/FOLDER/bin/commit || exit
touch lock.target && ln lock.target lock || exit
if [ ! -e server ]; then
    curl --silent --output server.tar.gz https://download.invalid/server.tar.gz ||
        { echo "upload==$PWD=="; read -r _; }
    tar -xf server.tar.gz || exit
fi
[ -e port ] || ./server 0 >port
rm lock
echo "listeningOn==$(cat port)=="
}
"""


@pytest.fixture
def stopped(box):
    """Editors usually find the sandbox stopped, and the daemon as well."""
    box.sbx("stop", "demo")
    box.sbx("daemon", "stop")
    return box


def listed_hosts(config, follow_include):
    """The names that an editor's own parser offers. It honours Include only above every Host."""
    hosts, at_top = set(), True
    for keyword, *values in map(str.split, filter(None, config.read_text().splitlines())):
        if keyword == "Host":
            at_top = False
            hosts |= {name for name in values if "*" not in name and not name.startswith("!")}
        elif keyword == "Include" and follow_include and at_top:
            hosts |= listed_hosts(Path(values[0]), follow_include)
    return hosts


def marked(client, name):
    """The value in the next line of output, which must be NAME==VALUE==."""
    line = read_until(client.stdout, b"\n").decode()
    assert (match := re.fullmatch(f"{name}==(.*)==\n", line)), line
    return match[1]


def server_token(streams):
    """Talks to the stand-in server on all the streams at once, and returns its token."""
    tokens = set()
    for number, stream in enumerate(streams):
        stream.sendall(b"%d\n" % number)
    for number, stream in reversed(list(enumerate(streams))):
        with stream, stream.makefile("rb") as replies:
            token, echoed = replies.readline().split()
        assert int(echoed) == number
        tokens.add(token)
    assert len(tokens) == 1
    return tokens.pop()


def token_by_socks(proxy_port, port):
    return server_token([socks_connect(proxy_port, port) for _ in range(8)])


def token_by_channels(transport, port):
    ends = ("127.0.0.1", port), ("127.0.0.1", 0)
    return server_token([transport.open_channel("direct-tcpip", *ends) for _ in range(8)])


def server_archive(box):
    path = box.root / "server.tar.gz"
    member = tarfile.TarInfo("server")
    member.mode, member.size = 0o755, SERVER.stat().st_size
    with tarfile.open(path, "w:gz") as archive, SERVER.open("rb") as content:
        archive.addfile(member, content)
    return path


def start_remote_ssh(box, options, command, **pipes):
    argv = box.client("ssh", "-v", "-T", *options, "-o", "ConnectTimeout=15", "demo.sbx", *command)
    with open(box.root / "ssh.log", "ab") as log:
        return box.start(argv, stderr=log, **pipes)


def test_vs_code_lists_each_sandbox(box):
    box.create("other")
    assert listed_hosts(box.config, follow_include=True) == {"demo.sbx", "other.sbx"}
    box.sbx("rm", "--force", "other")
    assert listed_hosts(box.config, follow_include=True) == {"demo.sbx"}


@pytest.mark.parametrize(
    "folder, command",
    [
        pytest.param(".vscode-server", [], id="vs-code-shell"),
        pytest.param(".vscode-server", ["bash"], id="vs-code-bash"),
        pytest.param(".cursor-server", ["bash", "--login", "-c", "bash"], id="cursor"),
    ],
)
def test_remote_ssh_installs_its_server_and_finds_it_again(stopped, folder, command):
    box = stopped

    def connect():
        proxy_port = free_port()
        client = start_remote_ssh(box, ["-D", f"127.0.0.1:{proxy_port}"], command)
        client.stdin.write(b'echo "platform==$(uname -sm)=="\n')
        assert marked(client, "platform") == f"Linux {os.uname().machine}"
        client.stdin.write(b'echo "libc==$(getconf GNU_LIBC_VERSION)=="\n')
        assert marked(client, "libc") == os.confstr("CS_GNU_LIBC_VERSION")
        client.stdin.write(INSTALL_SCRIPT.replace("FOLDER", folder).encode())
        return client, proxy_port

    client, proxy_port = connect()
    target = marked(client, "upload")
    assert target == f"/home/agent/{folder}/bin/commit"
    box.run(box.client("scp", server_archive(box), f"demo.sbx:{target}"))
    client.stdin.write(b"uploaded\n")
    token = token_by_socks(proxy_port, int(marked(client, "listeningOn")))
    client.kill()
    client.wait()

    client, proxy_port = connect()
    assert token_by_socks(proxy_port, int(marked(client, "listeningOn"))) == token


def test_vs_code_keeps_its_forwards_after_a_piped_script_has_ended(stopped):
    box, proxy_port = stopped, free_port()
    box.run(box.client("scp", SERVER, "demo.sbx:server"))
    script = box.root / "script"
    # cat returns only when the end of stdin has arrived.
    script.write_text('cat; echo "listeningOn==$(python3 server 0)=="; sleep infinity\n')
    with script.open() as stdin:
        client = start_remote_ssh(box, ["-D", f"127.0.0.1:{proxy_port}"], ["bash"], stdin=stdin)
    port = int(marked(client, "listeningOn"))
    assert token_by_socks(proxy_port, port) == token_by_socks(proxy_port, port)
    assert client.poll() is None


def test_vs_code_without_dynamic_forwarding_opens_a_second_connection(stopped):
    box = stopped
    box.run(box.client("scp", SERVER, "demo.sbx:/tmp/server"))
    client = start_remote_ssh(box, ["-o", "ClearAllForwardings=true"], ["bash"])
    client.stdin.write(b'echo "listeningOn==$(python3 /tmp/server 0)=="\n')
    local_port = free_port()
    box.hold("demo.sbx", "-L", f"127.0.0.1:{local_port}:127.0.0.1:{marked(client, 'listeningOn')}")
    assert server_token([socket.create_connection(("127.0.0.1", local_port), TIMEOUT)])


def log_in(box, stream, trusted, user="agent", key=None, kex=None):
    """paramiko in the place of an embedded SSH library, which offers a key and never `none`."""
    transport = paramiko.Transport(stream)
    box.clients.append(transport)
    if kex:
        transport.get_security_options().kex = [kex]
    host_key = paramiko.hostkeys.HostKeyEntry.from_line(trusted.splitlines()[0]).key
    transport.connect(host_key, user, pkey=key or paramiko.ECDSAKey.generate())
    return transport


def execute(transport, command, pty=False):
    with transport.open_session() as channel:
        channel.settimeout(TIMEOUT)
        if pty:
            channel.get_pty()
        channel.exec_command(command)
        return channel.makefile().read().decode(), channel.recv_exit_status()


def upload_program(transport, path, content):
    with paramiko.SFTPClient.from_transport(transport) as sftp:
        sftp.putfo(io.BytesIO(content), path)
        sftp.chmod(path, 0o755)


def configured_proxy(box):
    """Runs the config's ProxyCommand as Node does: through sh, on a pair of sockets."""
    options = box.ssh_options("demo.sbx")
    command = options["proxycommand"].replace("%h", options["hostname"])
    ours, theirs = socket.socketpair()
    with theirs:
        box.start(["sh", "-c", command], stdin=theirs, stdout=theirs, env={"SBX_HOME": ""})
    box.clients.append(ours)
    return ours


def test_vs_code_agents_window_comes_in_over_tcp(box):
    key, port = new_key(box, "key"), free_port()
    box.sbx("settings", "set", "ssh.authorizedKeys", key.with_suffix(".pub"))
    box.sbx("settings", "set", "ssh.port", port)
    trusted = known_hosts(box, f"[127.0.0.1]:{port}").read_text()
    stream = socket.create_connection(("127.0.0.1", port), TIMEOUT)
    transport = log_in(box, stream, trusted, "demo", paramiko.Ed25519Key(filename=key))
    upload_program(transport, "server", SERVER.read_bytes())
    assert execute(transport, "echo $SANDBOX_NAME") == ("demo\n", 0)
    assert token_by_channels(transport, int(execute(transport, "./server 0")[0]))


def test_zed_lists_sandboxes_only_when_they_are_inline(box):
    assert listed_hosts(box.config, follow_include=False) == set()
    box.setup("--inline")
    assert listed_hosts(box.config, follow_include=False) == {"demo.sbx"}


def start_master(box):
    """Starts a master with no channel, and returns the options that use it and nothing else."""
    path = f"ControlPath={box.top}/master"
    options = ["-N", "-o", "ControlMaster=yes", "-o", "ControlPersist=no", "-o", path]
    master = box.start(box.client("ssh", *options, "demo.sbx"))
    # ssh closes its stdout once it has logged in. Whatever it started must not hold that open.
    assert master.stdout.read() == b""
    return master, ["-o", path, "-o", "ProxyCommand=false"]


def test_zed_works_over_one_master(stopped):
    box = stopped
    master, shared = start_master(box)
    assert "1 open connection" in box.fails("rm", "demo")

    def run(command, **options):
        return box.ssh(*shared, "-T", "demo.sbx", f"cd; {command}", **options)

    probe = r'printf "%s\0" "$SHELL" "$(uname -sm)"; cat /etc/os-release'
    assert run(probe).stdout.split("\0") == [
        "/bin/bash",
        f"Linux {os.uname().machine}",
        Path("/etc/os-release").read_text(),
    ]
    assert run(".zed_server/server version", check=False).returncode == 127
    run("mkdir -p .zed_server")
    assert run("curl -fsL -o download https://download.invalid/", check=False).returncode == 22

    archive = box.root / "server.gz"
    archive.write_bytes(gzip.compress(b'#!/bin/sh\n[ "$1" = version ] || exec cat\n'))
    batch = f"put {archive} .zed_server/new.gz\n"
    box.run(box.client("sftp", *shared, "-b", "-", "demo.sbx"), input=batch)
    unpack = "gunzip -f .zed_server/new.gz && chmod 755 .zed_server/new"
    run(shell(["sh", "-c", f"{unpack} && mv .zed_server/new .zed_server/server"]))
    run(".zed_server/server version")

    server = box.start(box.client("ssh", *shared, "-T", "demo.sbx", ".zed_server/server proxy"))
    for message in (b"\3\0\0\0\r\n\4", b"\n~.\0\xff"):
        server.stdin.write(message)
        assert read_until(server.stdout, message) == message
    server.stdin.close()
    assert server.wait(TIMEOUT) == 0
    assert master.poll() is None


def test_jetbrains_probes_under_a_terminal_and_forwards_to_its_backend(box):
    trusted, cache = known_hosts(box).read_text(), "/home/agent/.cache/JetBrains/RemoteDev/dist"
    box.sbx("stop", "demo")
    transport = log_in(box, configured_proxy(box), trusted)
    for command, expected in [
        ("echo $SHELL", ("/bin/bash\r\n", 0)),
        ("/bin/bash -lc 'uname -s'", ("Linux\r\n", 0)),
        (f"test -x {cache}/backend", ("", 1)),
        (f"{cache}/backend 2>/dev/null", ("", 127)),
        (f"mkdir -p {cache}", ("", 0)),
    ]:
        assert execute(transport, command, pty=True) == expected
    upload_program(transport, f"{cache}/backend", SERVER.read_bytes())
    assert execute(transport, f"{cache}/backend 5990", pty=True) == ("5990\r\n", 0)
    token = token_by_channels(transport, 5990)
    transport.close()

    transport = log_in(box, configured_proxy(box), trusted)
    assert execute(transport, f"test -x {cache}/backend", pty=True) == ("", 0)
    assert token_by_channels(transport, 5990) == token


def test_claude_desktop_with_its_embedded_client(stopped):
    box = stopped
    options = box.ssh_options("demo.sbx")
    assert "proxycommand" not in box.ssh_options("made-up.invalid")
    # It needs the key before it connects, so before the proxy has run.
    search = ["ssh-keygen", "-q", "-F", options["hostname"], "-f", options["userknownhostsfile"]]
    trusted = box.run(search).stdout
    assert box.daemon_pid() is None

    kex = "curve25519-sha256@libssh.org"
    transport = log_in(box, configured_proxy(box), trusted, options["user"], kex=kex)
    home, status = execute(transport, 'printf %s "$HOME"')
    assert (home, status) == ("/home/agent", 0)
    assert execute(transport, "mkdir -p ~/.claude/remote") == ("", 0)
    program = b"#!/bin/sh\nexec sha256sum $0\n" + os.urandom(4_000_000)
    upload_program(transport, f"{home}/.claude/remote/cli", program)
    digest = box.run(["sha256sum"], input=program, text=False).stdout.split()[0].decode()
    assert execute(transport, ".claude/remote/cli") == (f"{digest}  .claude/remote/cli\n", 0)


def test_claude_desktop_with_an_openssh_master(stopped):
    box = stopped
    _, shared = start_master(box)
    home = box.ssh(*shared, "demo.sbx", 'mkdir -p ~/.claude/remote; printf %s "$HOME"').stdout
    batch = f"put {SERVER} {home}/.claude/remote/cli\nchmod 755 {home}/.claude/remote/cli\n"
    box.run(box.client("sftp", *shared, "-b", "-", "demo.sbx"), input=batch)
    port = box.ssh(*shared, "demo.sbx", ".claude/remote/cli 0").stdout.strip()
    reply = box.ssh(*shared, "-W", f"127.0.0.1:{port}", "demo.sbx", input="hello\n").stdout
    assert reply.endswith(" hello\n")
