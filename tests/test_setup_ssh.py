"""sbx setup ssh, and the config that it writes."""

import os

import paramiko
import pytest

BEGIN = b"# >>> sbx (managed) >>>"
CONFIGS = [
    b"",
    b"ServerAliveInterval 7\nHost other\n  User u\n",
    b"Match host other\n  User u\nMatch all\n  Port 23\n",
    b"host other\n\tuser u",
    b"Host=other\r\n  User u\r\n\r\n",
    b"IgnoreUnknown UseKeychain\nUseKeychain yes\nInclude /nonexistent\n# caf\xe9\n",
]


@pytest.mark.parametrize("flags", [[], ["--inline"]])
@pytest.mark.parametrize("original", CONFIGS)
def test_other_hosts_are_untouched_and_remove_restores(fresh, original, flags):
    fresh.config.write_bytes(original)
    fresh.config.chmod(0o640)
    before = fresh.ssh("-G", "other").stdout
    fresh.setup(*flags)
    written = fresh.config.read_bytes()
    assert written.startswith(BEGIN) and written.endswith(original)
    if b"\r\n" in original:
        assert written.count(b"\n") == written.count(b"\r\n")
    assert fresh.ssh("-G", "other").stdout == before
    assert "ssh proxy" in fresh.ssh_options("any.sbx")["proxycommand"]
    inode = fresh.config.stat().st_ino
    fresh.setup(*flags)
    assert (fresh.config.read_bytes(), fresh.config.stat().st_ino) == (written, inode)
    fresh.sbx("setup", "ssh", "remove", "--config", fresh.config)
    assert fresh.config.read_bytes() == original
    assert fresh.config.stat().st_mode & 0o777 == 0o640
    assert not (fresh.state / "ssh" / "config").exists()


def test_the_default_is_the_file_that_ssh_reads(fresh):
    account = fresh.root / "account"
    account.mkdir()
    (fresh.root / "passwd").write_text(f"me:x:{os.getuid()}:{os.getgid()}::{account}:/bin/sh\n")
    fresh.create()
    as_me = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", fresh.root / "passwd", "/etc/passwd"]
    fresh.run([*as_me, "sbx", "setup", "ssh"])
    assert (account / ".ssh").stat().st_mode & 0o777 == 0o700
    assert (account / ".ssh" / "config").stat().st_mode & 0o777 == 0o600
    assert not (fresh.home / ".ssh").exists()
    assert fresh.run([*as_me, "ssh", "demo.sbx", "echo ok"]).stdout == "ok\n"
    fresh.run([*as_me, "sbx", "setup", "ssh", "rm"])
    assert not (account / ".ssh" / "config").exists()


def test_a_symlink_stays_one(fresh):
    target = fresh.config.rename(fresh.root / "dotfile")
    fresh.config.symlink_to("dotfile")
    fresh.setup()
    assert fresh.config.is_symlink() and target.read_bytes().startswith(BEGIN)


def test_a_read_only_config_gets_instructions(fresh):
    original = fresh.config.read_text()
    fresh.config.chmod(0o444)
    result = fresh.sbx("setup", "ssh", "--config", fresh.config, check=False)
    assert result.returncode == 1 and "unfinished" in result.stderr
    assert fresh.config.read_text() == original
    fresh.config.chmod(0o644)
    fresh.config.write_text(result.stdout + original)
    fresh.config.chmod(0o444)
    fresh.setup()
    fresh.create()
    assert fresh.ssh("demo.sbx", "echo ok").stdout == "ok\n"


@pytest.mark.parametrize(
    "text, cause",
    [
        (b"\xef\xbb\xbfHost a\n", "byte order mark"),
        ("Host a\n".encode("utf-16"), "UTF-16"),
        (b"Host a\n" + BEGIN + b"\nHost b\n", "line 2"),
    ],
)
def test_a_config_that_cannot_be_edited_is_left_alone(fresh, text, cause):
    fresh.config.write_bytes(text)
    assert cause in fresh.fails("setup", "ssh", "--config", fresh.config)
    assert fresh.config.read_bytes() == text


def test_blocks_that_were_moved_or_copied_return_to_the_top(fresh):
    fresh.config.write_text("")
    fresh.setup()
    block = fresh.config.read_text()
    fresh.config.write_text(f"Host new\n  User u\n{block}Host b\n{block}")
    fresh.setup()
    assert fresh.config.read_text() == f"{block}Host new\n  User u\nHost b\n"


def test_only_setup_touches_the_users_file(box):
    written = box.config.read_bytes()
    assert b"ProxyCommand" not in written
    ours = box.state / "ssh" / "config"
    box.create("second")
    box.sbx("settings", "set", "ssh.acceptEnv", "TZ")
    assert "\nHost demo.sbx\n" in ours.read_text() and "\nHost second.sbx\n" in ours.read_text()
    box.sbx("rm", "-f", "second")
    assert "second" not in ours.read_text()
    assert box.config.read_bytes() == written


def test_the_users_wildcard_cannot_weaken_ours(box):
    with box.config.open("a") as config:
        config.write(
            "  ForwardAgent yes\n  ForwardX11 yes\n  StrictHostKeyChecking no\n"
            "  User root\n  Port 2222\n  ProxyJump nowhere.invalid\n  Ciphers aes256-ctr\n"
            "  HostName nowhere.invalid\n  UserKnownHostsFile /dev/null\n"
        )
    options = box.ssh_options("demo.sbx")
    assert (options["forwardagent"], options["forwardx11"]) == ("no", "no")
    assert options["stricthostkeychecking"] == "true"
    assert box.ssh("demo.sbx", "echo ${SSH_AUTH_SOCK-none}").stdout == "none\n"


def test_listing_hosts_starts_nothing(box):
    box.sbx("daemon", "stop")
    box.ssh("-G", "demo.sbx")
    assert box.daemon_pid() is None


def test_hostile_host_names_reach_no_shell(box):
    """OpenSSH before 9.6 takes any name; a config's Host lines are matched the same way."""
    config = paramiko.SSHConfig.from_path(box.state / "ssh" / "config")
    for host in [
        "$(touch pwned).sbx",
        "`touch pwned`.sbx",
        "a;touch pwned;.sbx",
        "../demo.sbx",
        "--via=x.sbx",
        "a\ntouch pwned\n.sbx",
    ]:
        result = box.run(["sh", "-c", config.lookup(host)["proxycommand"]], check=False)
        assert f"invalid sandbox name '{host[0]}" in result.stderr
    assert "proxycommand" not in config.lookup("';touch pwned;'.sbx")
    assert not (box.project / "pwned").exists()
    assert "invalid host" in box.fails("ssh", "known-hosts", "a\n*")


def test_warnings(fresh):
    assert fresh.setup().stderr == ""
    args = ["setup", "ssh", "--config", fresh.config]
    assert "ssh is not on PATH" in fresh.sbx(*args, env={"PATH": "/nonexistent"}).stderr
    fresh.config.write_text("# >>> docker sandboxes (managed) >>>\nHost *.sbx\n")
    assert "Docker's sbx also claims *.sbx" in fresh.setup().stderr


def test_inline_needs_no_include(box):
    box.setup("--inline")
    config = paramiko.SSHConfig.from_path(box.config)
    assert "demo.sbx" in config.get_hostnames()
    assert config.lookup("demo.sbx")["proxycommand"].endswith("'demo.sbx'")


def test_aliases(box):
    box.setup("--alias", "*.box")
    box.setup("--alias", "in-*.sbx")
    for host in ["demo.box", "in-demo.sbx", "demo.sbx"]:
        assert box.ssh(host, "hostname").stdout == "demo\n"
    box.sbx("setup", "ssh", "remove", "--alias", "*.sbx")
    assert "proxycommand" not in box.ssh_options("demo.sbx")
    assert box.ssh("demo.box", "hostname").stdout == "demo\n"
    for alias in ["*", "box", "*.a *", "*.a\nHost *"]:
        assert "invalid alias" in box.fails(
            "setup", "ssh", "--config", box.config, "--alias", alias
        )
