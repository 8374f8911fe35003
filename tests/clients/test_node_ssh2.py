"""Node's ssh2: the current release, and 1.16, which desktop apps are known to embed."""

import json
import os

import pytest

from host_trust import known_hosts, wrong_known_hosts
from installed_clients import HERE, NODE_ENV

pytestmark = pytest.mark.parametrize("library", ["ssh2", "ssh2-1"])


def run_client(box, library, trusted, **options):
    proxy = box.ssh_options("demo.sbx")["proxycommand"].replace("%h", "demo.sbx")
    argv = ["node", HERE / "ssh2_client.js", library, proxy, trusted.read_text().split()[2]]
    command = 'cat; echo "$SANDBOX_NAME" >&2; exit 42'
    files = [box.root / "sent", box.project / "file"]
    return box.run([*argv, *files, command], env=NODE_ENV, **options)


def test_ssh2_runs_a_command_and_uses_sftp(box, library):
    data = os.urandom(3_000_000)
    (box.root / "sent").write_bytes(data)
    result = run_client(box, library, known_hosts(box))
    assert json.loads(result.stdout) == {"stdout": "input\n", "stderr": "demo\n", "status": 42}
    assert (box.project / "file").read_bytes() == (box.root / "sent.back").read_bytes() == data


def test_ssh2_refuses_another_host_key(box, library):
    result = run_client(box, library, wrong_known_hosts(box), check=False)
    assert result.returncode == 1
    assert "verification failed" in result.stderr
