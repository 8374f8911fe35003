"""Several workspaces, changing them, and --hide."""

import os

import pytest


@pytest.fixture
def data(fresh):
    folder = fresh.root / "my data"
    folder.mkdir()
    (folder / "file").write_text("data\n")
    return folder


def writable(box, path):
    return box.sbx("exec", "demo", "touch", path, check=False).returncode == 0


def test_several_workspaces(fresh, data):
    (fresh.project / "fixed").write_text("fixed\n")
    specs = [".", f"{data}:/a/b/inner", f"{data}:/a/:ro", f"{data}:ro", "fixed:ro"]
    (data / "b" / "inner").mkdir(parents=True)
    fresh.sbx("create", "--name", "demo", "shell", *specs)
    assert (
        fresh.inside(f"cat /a/file /a/b/inner/file '{data}/file' fixed") == "data\n" * 3 + "fixed\n"
    )
    paths = ["new", "/a/b/inner/new", "/a/file", data / "file", "fixed"]
    assert [writable(fresh, path) for path in paths] == [True, True, False, False, False]


@pytest.mark.parametrize(
    "specs, said",
    [
        ([".", ".:/usr"], "would cover"),
        ([".", ".:/proc/x"], "/proc"),
        ([".", "."], "already mounted"),
        ([".:relative"], "TARGET is absolute"),
        (["file:ro"], "must be a directory"),
        ([".", "file"], ":ro"),
    ],
)
def test_bad_mounts(fresh, specs, said):
    (fresh.project / "file").touch()
    assert said in fresh.fails("create", "shell", *specs)
    assert fresh.json("ls") == []


@pytest.mark.parametrize("running", [True, False])
def test_mount_and_umount(box, data, running):
    init = box.init_pid()
    if not running:
        box.sbx("stop", "demo")
    box.sbx("mount", "demo", f"{data}:/data", f"{data}:ro")
    assert box.inside("cat /data/file") == "data\n"
    assert (writable(box, "/data/new"), writable(box, data / "other")) == (True, False)
    assert (data / "new").stat().st_uid == os.getuid()
    box.sbx("umount", "demo", "/data")
    assert box.inside("ls /data") == ""
    assert (box.init_pid() == init) == running
    box.sbx("stop", "demo")
    assert box.inside(f"ls /data; cat '{data}/file'") == "data\n"
    assert "home directory" in box.fails("mount", "demo", box.home)
    assert "first workspace" in box.fails("umount", "demo", ".")
    assert "not mounted" in box.fails("umount", "demo", "/data")


def test_a_mount_in_use_stays(box, data):
    box.sbx("mount", "demo", f"{data}:/data")
    box.inside("cd /data; setsid sleep 999 >/dev/null 2>&1 &")
    assert "sbx stop demo" in box.fails("umount", "demo", "/data")
    assert len(box.json("inspect", "demo")["mounts"]) == 2


def test_hide(fresh, data):
    for path in [".env", "deep/.env", "keys/id", "conf/x.json", "other/conf/x.json", "real"]:
        (fresh.project / path).parent.mkdir(parents=True, exist_ok=True)
        (fresh.project / path).write_text(f"secret {path}\n")
    (fresh.project / "other" / ".env").symlink_to("../real")
    os.link(fresh.project / ".env", fresh.project / "twin")
    listing = ["sh", "-c", "find . | sort; grep -r secret . | sort"]
    before = fresh.run(listing).stdout
    fresh.create("demo", *(f"--hide={glob}" for glob in [".env", "keys", "conf/*.json", "absent"]))
    assert fresh.inside("grep -rh secret .; cat .env") == "secret other/conf/x.json\n"
    assert not writable(fresh, ".env") and not writable(fresh, "keys/new")
    assert fresh.run(listing).stdout == before
    assert "sbx stop" in fresh.fails("mount", "demo", data)
    fresh.sbx("stop", "--force", "demo")
    assert fresh.run(listing).stdout == before
