"""A sandbox's home, mounted on the host."""

import os

from harness import TIMEOUT, wait_until


def test_sshfs_writes_renames_and_links(box):
    mount, data = box.root / "mount", os.urandom(3_000_000)
    mount.mkdir()
    sshfs = box.start(box.client("sshfs", "-f", "demo.sbx:", mount))
    wait_until(lambda: mount.is_mount() or sshfs.poll() is not None, "the mount")
    assert sshfs.poll() is None, sshfs.stderr.read()
    try:
        (mount / "file").write_text("old")
        (mount / "new").write_bytes(data)
        (mount / "new").chmod(0o750)
        (mount / "new").replace(mount / "file")
        (mount / "link").symlink_to("file")
        seen = box.inside("cd; ls; stat -c %a file; readlink link; cp file copy")
        assert seen == "file\nlink\n750\nfile\n"
        assert (mount / "copy").read_bytes() == data
    finally:
        box.run(["fusermount3", "-u", mount])
    assert sshfs.communicate(timeout=TIMEOUT) == (b"", b"")
    assert sshfs.returncode == 0
