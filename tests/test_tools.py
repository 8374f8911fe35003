"""Everyday tools that run over ssh, and clients that have an SSH implementation of their own."""

import asyncio
import os
import shutil
from unittest import mock

import asyncssh
import paramiko
import pytest

from harness import TIMEOUT, read_until, shell, wait_until
from host_trust import fingerprint, known_hosts, wrong_known_hosts

# Tells apart stdin, stdout, stderr, the status and the machine.
PROBE = 'cat; echo "$SANDBOX_NAME" >&2; exit 42'


def files_below(top):
    return {
        path.relative_to(top): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in top.rglob("*")
    }


def test_rsync_copies_a_tree_both_ways_and_then_only_its_changes(box):
    source, copy = box.root / "source", box.root / "copy"
    (source / "a folder").mkdir(parents=True)
    (source / "a folder" / "large").write_bytes(os.urandom(3_000_000))
    (source / "script").write_text("true\n")
    (source / "script").chmod(0o755)
    (source / "link").symlink_to("script")
    rsync = ["rsync", "-rlpt", "--delete", "--out-format=%o %n", "-e", shell(box.client("ssh"))]

    box.run([*rsync, f"{source}/", "demo.sbx:tree"])
    assert box.inside("ls ~/tree") == "a folder\nlink\nscript\n"
    (source / "link").unlink()
    (source / "script").write_text("false\n")
    changes = box.run([*rsync, "--omit-dir-times", f"{source}/", "demo.sbx:tree"])
    assert (changes.stdout, changes.stderr) == ("del. link\nsend script\n", "")

    box.run([*rsync, "demo.sbx:tree/", copy])
    assert files_below(copy) == files_below(source)


def test_git_clones_fetches_and_pushes(box):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    clone = box.root / "clone"

    def git(*args):
        env = {"GIT_SSH_COMMAND": shell(box.client("ssh")), "GIT_CONFIG_NOSYSTEM": "1"}
        return box.run(["git", *author, *args], env=env).stdout

    def git_inside(*args):
        return box.inside(f"cd ~/repo && {shell(['git', *author, *args])}")

    box.inside("git init -q -b main ~/repo")
    git_inside("commit", "--allow-empty", "-m", "first")
    git("clone", "demo.sbx:repo", clone)
    assert git("-C", clone, "log", "--format=%s") == "first\n"

    git_inside("commit", "--allow-empty", "-m", "second")
    git("-C", clone, "fetch")
    assert git("-C", clone, "rev-parse", "origin/main") == git_inside("rev-parse", "main")

    (clone / "large").write_bytes(os.urandom(3_000_000))
    git("-C", clone, "add", "large")
    git("-C", clone, "commit", "-m", "third")
    git("-C", clone, "push", "ssh://demo.sbx/~/repo", "HEAD:refs/heads/pushed")
    assert git_inside("rev-parse", "pushed") == git("-C", clone, "rev-parse", "HEAD")
    assert git_inside("fsck", "--strict") == ""


def test_tmux_survives_a_lost_connection(box):
    def attach():
        command = "stty rows 24 cols 80; exec tmux new-session -A -s work"
        client = box.start(box.client("ssh", "-tt", "demo.sbx", command), env={"TERM": "xterm"})
        read_until(client.stdout, b"agent@demo")
        return client

    first = attach()
    first.stdin.write(b"kept=42; echo set-$kept\r")
    read_until(first.stdout, b"set-42")
    first.kill()
    wait_until(lambda: box.inside("tmux list-clients") == "", "tmux to lose its client")

    second = attach()
    second.stdin.write(b"echo still-$kept\r")
    read_until(second.stdout, b"still-42")
    second.stdin.write(b"exit\r")
    assert second.wait(TIMEOUT) == 0


@pytest.fixture
def library_box(box):
    """Libraries look in this process's HOME, and hand its environment to the ProxyCommand."""
    with mock.patch.dict(os.environ, box.env, clear=True):
        yield box


class NoneAuthClient(paramiko.SSHClient):
    """SSHClient has no option for `none`. It gets here only once the host key has passed."""

    def _auth(self, username, *_):
        self.get_transport().auth_none(username)


def connect_paramiko(box, trusted, kind=paramiko.SSHClient, **credentials):
    # paramiko does not follow Include.
    box.setup("--inline")
    host = paramiko.SSHConfig.from_path(box.config).lookup("demo.sbx")
    client = kind()
    box.clients.append(client)
    client.load_system_host_keys(trusted)
    client.connect(
        host["hostname"],
        username=host["user"],
        sock=paramiko.ProxyCommand(host["proxycommand"]),
        allow_agent=False,
        look_for_keys=False,
        **credentials,
    )
    return client


@pytest.mark.parametrize("method", ["none", "key", "password"])
def test_paramiko_logs_in_runs_a_command_and_uses_sftp(library_box, method):
    box = library_box
    credentials = {
        "none": {"kind": NoneAuthClient},
        "key": {"pkey": paramiko.ECDSAKey.generate()},
        "password": {"password": "anything"},
    }[method]
    client = connect_paramiko(box, known_hosts(box), **credentials)
    data = os.urandom(300_000)

    stdin, stdout, stderr = client.exec_command(PROBE, timeout=TIMEOUT)
    stdin.write(data)
    stdin.close()
    assert (stdout.read(), stderr.read()) == (data, b"demo\n")
    assert stdout.channel.recv_exit_status() == 42

    (box.root / "sent").write_bytes(data)
    with client.open_sftp() as sftp:
        sftp.put(box.root / "sent", f"{box.project}/file")
        sftp.get(f"{box.project}/file", box.root / "fetched")
    assert (box.project / "file").read_bytes() == (box.root / "fetched").read_bytes() == data


def test_paramiko_refuses_another_host_key(library_box):
    with pytest.raises(paramiko.BadHostKeyException):
        connect_paramiko(library_box, wrong_known_hosts(library_box), password="anything")


def use_asyncssh(box, work, **options):
    # AsyncSSH stops at the harness's IdentityFile, which does not exist.
    options = {"config": [box.config], "client_keys": None, **options}

    async def connected():
        async with asyncssh.connect("demo.sbx", **options) as connection:
            return await work(connection)

    return asyncio.run(asyncio.wait_for(connected(), TIMEOUT))


def test_asyncssh_needs_only_the_generated_config(library_box):
    box = library_box
    data = os.urandom(300_000)
    (box.root / "sent").write_bytes(data)

    async def work(connection):
        async with connection.start_sftp_client() as sftp:
            await sftp.put(box.root / "sent", f"{box.project}/file")
            await sftp.get(f"{box.project}/file", box.root / "fetched")
        return await connection.run(PROBE, input=data, encoding=None)

    result = use_asyncssh(box, work)
    assert (result.stdout, result.stderr, result.exit_status) == (data, b"demo\n", 42)
    assert (box.project / "file").read_bytes() == (box.root / "fetched").read_bytes() == data


def test_asyncssh_refuses_another_host_key(library_box):
    trusted = str(wrong_known_hosts(library_box))
    with pytest.raises(asyncssh.HostKeyNotVerifiable):
        use_asyncssh(library_box, lambda connection: connection.run("true"), known_hosts=trusted)


def run_plink(box, trusted, command, **options):
    argv = ["plink", "-batch", "-hostkey", fingerprint(box, trusted)]
    argv += ["-proxycmd", "sbx ssh proxy %host", "agent@demo.sbx", command]
    return box.run(argv, env={"PUTTYDIR": str(box.home)}, **options)


def run_dbclient(box, trusted, command, proxy="sbx ssh proxy demo.sbx", **options):
    (box.home / ".ssh").mkdir()
    shutil.copy(trusted, box.home / ".ssh" / "known_hosts")
    return box.run(["dbclient", "-J", proxy, "agent@demo.sbx", command], **options)


def run_dbclient_on_socket(box, trusted, command, **options):
    fd = box.stream().fileno()
    return run_dbclient(box, trusted, command, f"&{fd}", pass_fds=[fd], **options)


# dbclient runs a proxy with the account's login shell, which only root is sure to have.
each_command_line_client = pytest.mark.parametrize(
    "run", [run_plink, pytest.param(run_dbclient, marks=pytest.mark.root), run_dbclient_on_socket]
)


@each_command_line_client
def test_command_line_client_runs_a_command(box, run):
    data = os.urandom(300_000)
    result = run(box, known_hosts(box), PROBE, input=data, text=False, check=False)
    assert (result.stderr, result.returncode, result.stdout) == (b"demo\n", 42, data)


@each_command_line_client
def test_command_line_client_refuses_another_host_key(box, run):
    result = run(box, wrong_known_hosts(box), "echo in", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "host key" in result.stderr.lower()
