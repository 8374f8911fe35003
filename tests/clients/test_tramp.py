"""Emacs's TRAMP, which types into an interactive shell on a dumb terminal."""

import os

import pytest

from installed_clients import HERE


@pytest.mark.parametrize("method", ["ssh", "scp"])
def test_tramp_edits_copies_and_runs(box, method):
    large, data = box.root / "large", os.urandom(300_000)
    large.write_bytes(data)
    box.inside("echo 'from the sandbox' >~/note")
    argv = ["emacs", "-Q", "--batch", "-l", HERE / "tramp.el", method, box.config, large]
    assert box.run(argv, env={"TMPDIR": str(box.top)}).stdout == "demo\n42\n"
    assert box.inside("cat ~/note") == "from the sandbox\nfrom Emacs\n"
    assert large.with_suffix(".back").read_bytes() == data
