"""setup/check-libssh means nothing if the daemon loads the system's library after all."""

import os
import re
from pathlib import Path


def test_the_daemon_has_loaded_that_library_and_no_other(box):
    maps = Path(f"/proc/{box.daemon_pid()}/maps").read_text()
    assert set(re.findall(r"/.*/libssh\.so.*", maps)) == {os.environ["SBX_TEST_LIBSSH"]}
