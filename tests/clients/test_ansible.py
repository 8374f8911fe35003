"""Ansible, which multiplexes its connections."""

import re

import pytest

from harness import shell
from installed_clients import HERE

HOSTS = ("demo.sbx", "other.sbx")


@pytest.mark.parametrize("pipelining", ["false", "true"])
def test_playbook_changes_two_sandboxes_once(box, pipelining):
    box.create("other")
    control_path = f"{box.top}/%h"
    env = {
        "LANG": "C.UTF-8",
        "ANSIBLE_CONFIG": str(box.root / "none.cfg"),
        "ANSIBLE_PIPELINING": pipelining,
        "ANSIBLE_SSH_COMMON_ARGS": shell(["-F", box.config]),
        "ANSIBLE_SSH_CONTROL_PATH": control_path.replace("%", "%%"),
    }
    argv = ["ansible-playbook", "-i", ",".join(HOSTS), "-e", f"fetched={box.root}"]

    def changes():
        result = box.run([*argv, HERE / "playbook.yml"], env=env)
        assert result.stderr == ""
        return re.findall(r"ok=4 +changed=(\d+)", result.stdout)

    assert changes() == ["2", "2"]
    assert changes() == ["0", "0"]
    for host in HOSTS:
        assert (box.root / host).read_text() == host.removesuffix(".sbx")
        box.ssh("-S", control_path, "-O", "exit", host)
