"""What the Debian package adds. SBX_PREFIX is the usr of its unpacked files."""

import re
import shutil

import pytest

from harness import PREFIX, read_until


@pytest.mark.parametrize(
    "shell, path",
    [
        ("bash", "bash-completion/completions/sbx"),
        ("zsh", "zsh/vendor-completions/_sbx"),
        ("fish", "fish/vendor_completions.d/sbx.fish"),
    ],
)
def test_completions(fresh, shell, path):
    assert (PREFIX / "share" / path).read_text() == fresh.sbx("completion", shell).stdout


def test_the_unit_is_valid_and_its_command_serves_ssh(fresh):
    text = (PREFIX / "lib/systemd/user/sbxd.service").read_text().replace("=/usr/", f"={PREFIX}/")
    unit = fresh.root / "sbxd.service"
    unit.write_text(text)
    env = {"XDG_RUNTIME_DIR": str(fresh.home), "MANPATH": f"{PREFIX}/share/man"}
    assert fresh.run(["systemd-analyze", "--user", "verify", unit], env=env).stderr == ""
    command = re.search("^ExecStart=(.*)", text, re.M)[1].split()
    daemon = fresh.start(command)
    read_until(daemon.stderr, b"is running")
    fresh.setup()
    fresh.create()
    fresh.ssh("demo.sbx", "true")
    assert fresh.daemon_pid() == daemon.pid
    second = fresh.run(command, check=False)
    assert f"RestartPreventExitStatus={second.returncode}\n" in text


@pytest.mark.parametrize("abi", ["3.0", "4.0"])
def test_the_profile_goes_only_to_an_apparmor_that_can_read_it(fresh, abi):
    root = fresh.root / "root"
    shutil.copytree(PREFIX / "share/sbx", root / "usr/share/sbx")
    (root / "etc/apparmor.d/abi").mkdir(parents=True)
    (root / "etc/apparmor.d/abi" / abi).touch()
    profile = root / "etc/apparmor.d/usr.libexec.sbx.sbx-launch"
    fresh.run([PREFIX.parent / "DEBIAN/postinst", "configure"], env={"DPKG_ROOT": str(root)})
    assert profile.exists() == (abi == "4.0")
    if profile.exists():
        assert (PREFIX.parent / re.search(r'"/(.*)"', profile.read_text())[1]).is_file()
    fresh.run([PREFIX.parent / "DEBIAN/postrm", "purge"], env={"DPKG_ROOT": str(root)})
    assert not profile.exists()
