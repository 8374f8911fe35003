"""scp in both protocols, the sftp command, and SFTP requests that it cannot make."""

import os
import stat

import paramiko

from harness import TIMEOUT, read_until

from .table import RACY, Like, case, noise, row

DATA = noise(3 << 20)
QUIET = (0, b"", b"")


def scp_case(expected, repeat=1):
    """A case for each protocol. The function also gets scp, and finds DATA in the local file f."""

    def register(function):
        for protocol, flags in (("sftp", []), ("legacy", ["-O"])):

            def action(t, flags=flags):
                (t.local / "f").write_bytes(DATA)
                return function(t, lambda *args: t.run("scp", *flags, *args))

            row(f"scp_{protocol}_{function.__name__}", action, expected, repeat)

    return register


@scp_case((QUIET, DATA))
def upload(t, scp):
    return scp("f", "{host}:"), t.sh("cat f")


@scp_case((QUIET, DATA))
def download(t, scp):
    t.control.start("cat >f").write(DATA).eof().finish()
    return scp("{host}:f", "g"), (t.local / "g").read_bytes()


@scp_case((QUIET, b"0\n"), RACY)
def empty_file(t, scp):
    (t.local / "empty").touch()
    return scp("empty", "{host}:"), t.sh("wc -c <empty")


@scp_case((QUIET, b"g\n"))
def tilde(t, scp):
    return scp("f", "{host}:~/g"), t.sh("ls")


@scp_case((QUIET, b"751 1000000000\n"))
def keeps_mode_and_time(t, scp):
    (t.local / "f").chmod(0o751)
    os.utime(t.local / "f", (1e9, 1e9))
    return scp("-p", "f", "{host}:"), t.sh("stat -c '%a %Y' f")


@scp_case((QUIET, QUIET, 0))
def tree_there_and_back(t, scp):
    (t.local / "tree" / "a b" / "é").mkdir(parents=True)
    for size in range(40):
        (t.local / "tree" / "a b" / f"{size}").write_bytes(noise(size * 99))
    return (
        scp("-r", "tree", "{host}:"),
        scp("-r", "{host}:tree", "back"),
        t.instance.run(["diff", "-r", "tree", "back"], cwd=t.local, check=False).returncode,
    )


@scp_case((QUIET, ["a.x", "b.x"]))
def glob(t, scp):
    t.sh("touch a.x b.x c.y")
    return scp("{host}:*.x", "."), sorted(path.name for path in t.local.glob("?.?"))


@scp_case((1, b"", Like(rb".*scp: nosuch: No such file or directory\s+")))
def missing_file(t, scp):
    return scp("{host}:nosuch", ".")


@scp_case((1, b"", Like(rb".*Permission denied.*")))
def unwritable_folder(t, scp):
    t.sh("mkdir -m500 locked")
    return scp("f", "{host}:locked/")


def sftp(t, *commands):
    """Returns the status, and the output without the echo of the commands."""
    (t.local / "f").write_bytes(DATA)
    (t.local / "f").chmod(0o755)
    status, out, _ = t.run(
        "sftp", "-b-", "{host}", input="".join(f"@{line}\n" for line in commands).encode()
    )
    return status, out


def batch(name, commands, check, expected):
    row(f"sftp_{name}", lambda t: (sftp(t, *commands.split("; "))[0], t.sh(check)), (0, expected))


row(
    "sftp_starts_at_home", lambda t: sftp(t, "pwd"), (0, b"Remote working directory: /home/agent\n")
)
row("sftp_failure_ends_a_batch", lambda t: sftp(t, "rm nosuch", "pwd"), (1, b""))
row("sftp_lists", lambda t: sftp(t, "mkdir b", "mkdir a", "ls -1"), (0, b"a\nb\n"))
row("sftp_df", lambda t: b"Avail" in sftp(t, "df")[1], True)
batch("keeps_the_mode", "put f", "stat -c %a f", b"755\n")
batch("renames_over_a_file", "put f a; put f b; rename a b", "ls", b"b\n")
batch("symlink", "put f; ln -s f l", "readlink l", b"f\n")
batch("hard_link", "put f; ln f h", "stat -c %h f", b"2\n")
batch("chmod", "put f; chmod 600 f", "stat -c %a f", b"600\n")
batch("folders", "mkdir a; mkdir b; cd a; put f; rmdir ../b", "find *", b"a\na/f\n")
batch("removes", "put f a; put f b; rm a", "ls", b"b\n")
batch("fsync", "put -f f", "wc -c <f", b"3145728\n")
batch("copies_on_the_server", "put f; cp f g", "cmp f g && ls", b"f\ng\n")


@case((0, DATA))
def sftp_resumes(t):
    t.control.start("cat >f").write(DATA[:12345]).eof().finish()
    return sftp(t, "reput f")[0], t.sh("cat f")


@case((b"ab\0\0c", 2, "/home/agent/f", 0o640))
def sftp_random_access(t):
    client = paramiko.SFTPClient.from_transport(t.transport())
    with client.open("f", "w+") as file:
        for offset, data in ((4, b"c"), (0, b"ab")):
            file.seek(offset)
            file.write(data)
        file.seek(0)
        content = file.read()
        file.truncate(2)
        file.chmod(0o640)
    status = client.stat("f")
    return content, status.st_size, client.normalize("./f"), stat.S_IMODE(status.st_mode)


@case(QUIET, RACY)
def sftp_subsystem_sends_a_status(t):
    return t.ssh("sftp", "-s")


@case(True)
def sftp_server_ends_with_the_connection(t):
    child = t.spawn(t.argv("sftp", "-b-", "{host}"))
    child.stdin.write(b"pwd\n")
    read_until(child.stdout, b"/home/agent\n")
    pid = t.sh("pgrep -nx sftp-server")
    child.kill()
    child.wait(TIMEOUT)
    return t.wait_for_death(pid)


@case((0, DATA))
def tar_through_a_pipe(t):
    (t.local / "f").write_bytes(DATA)
    archive = t.instance.run(["tar", "c", "f"], cwd=t.local, text=False).stdout
    return t.ssh("tar xm", input=archive)[0], t.sh("cat f")
