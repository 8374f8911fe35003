"""JSch: the original, as Debian has it, and the maintained fork, as Gradle ships it."""

import os

import pytest

from host_trust import known_hosts, wrong_known_hosts
from installed_clients import CLIENTS, HERE

pytestmark = pytest.mark.parametrize(
    "jar", ["/usr/share/java/jsch.jar", CLIENTS / "jsch.jar"], ids=["original", "fork"]
)


def run_client(box, jar, trusted):
    # JSch does not follow Include, and stops at an IdentityFile that does not exist.
    box.config.write_text("")
    box.setup("--inline")
    argv = ["java", f"-Duser.home={box.home}", "-cp", jar, HERE / "JschClient.java", box.config]
    files = [box.root / "sent", box.project / "file"]
    return box.run([*argv, trusted, *files, "echo $SANDBOX_NAME; exit 42"], check=False)


def test_jsch_runs_a_command_and_uses_sftp(box, jar):
    data = os.urandom(3_000_000)
    (box.root / "sent").write_bytes(data)
    result = run_client(box, jar, known_hosts(box))
    assert (result.stderr, result.stdout, result.returncode) == ("", "demo\n", 42)
    assert (box.project / "file").read_bytes() == (box.root / "sent.back").read_bytes() == data


def test_jsch_refuses_another_host_key(box, jar):
    result = run_client(box, jar, wrong_known_hosts(box))
    assert result.returncode == 1
    assert "HostKey has been changed" in result.stderr
