"""The faults that once did harm, and a few seeded ones. `make check-faults` runs many more."""

import subprocess
import sys
from pathlib import Path

import pytest

ONCE_HARMFUL = [
    "create:kill-caller:sbx:rename.*demo/policy.json",
    "create-clone:kill-caller:sbx:rename.*copies/",
    "create-clone:kill-cli:git:rename.*project/.git/config.lock",
    "run-rm:kill-caller:sbx:sendmsg",
    "start:kill-caller:sbx-launch:unlink.*demo/names",
    "create:no-inodes:sbx-launch:openat.*demo/warden.*",
    "rm-clone:kill-caller:sbx:rename.*sandboxes/demo,",
    "rm-cow:kill-cli:git:rename.*refs.sandboxes",
    "rm:descriptors-0:sbx:openat.*demo/running",
    "reset:kill-caller:sbx:unlinkat.its-own",
    "mount:kill-caller:sbx:rename.*sandbox.json",
    "umount:kill-caller:sbx:rename.*sandbox.json",
    "publish:kill-caller:sbx:rename.*sandbox.json",
    "template-save:kill-caller:sbx:rename.*template.json",
    "setup-ssh:kill-caller:sbx:rename.*ssh_config",
    "apply-cow:kill-caller:sbx:renameat.new-.*, a",
    "cp-out:kill-caller:sbx:renameat",
]


@pytest.mark.ordinary_user
@pytest.mark.unsanitized
def test_a_sample():
    trials = ["--kill=3", "--disk=1", "--descriptors=1", *ONCE_HARMFUL]
    argv = [sys.executable, "-B", "-m", "faults.run", "--jobs=1", *trials]
    result = subprocess.run(argv, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert result.stdout.endswith(f"\n{len(ONCE_HARMFUL) + 5} passed, 0 failed\n"), result.stderr
