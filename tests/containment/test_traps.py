"""
Traps that a sandbox sets for our own programs, which run outside it. Each is first shown to catch
an ordinary command that does the same job.
"""

import os
import shutil
import struct

import pytest

from harness import shell


@pytest.fixture(params=["", "sudo"], ids=["agent", "sudo"])
def trap(request, box):
    """The box, with a folder outside that holds a canary, and a way to run scripts inside."""
    box.outside = box.root / "outside"
    box.outside.mkdir()
    box.rearm = lambda: (shutil.rmtree(box.outside), box.outside.mkdir(), plant(box))
    box.attack = lambda script: box.inside(
        f"OUT={box.outside} {request.param} sh -ec {shell([script])}"
    )
    plant(box)
    return box


def plant(box):
    (box.outside / "canary").write_text("canary\n")


def is_intact(box):
    return {path.name: path.is_file() and path.read_text() for path in box.outside.iterdir()} == {
        "canary": "canary\n"
    }


def catches(box, naive):
    box.run(["sh", "-c", naive], env={"DIR": str(box.state / "sandboxes" / "demo")}, check=False)
    assert not is_intact(box), "the trap does not work"
    box.rearm()


@pytest.mark.parametrize(
    "attack, naive",
    [
        ("mv /data /moved; ln -s $OUT /data", "mkdir $DIR/layers/%/upper/data/x"),
        ("mv /home/agent/in /home/agent/out; ln -s $OUT /home/agent/in", "mkdir $DIR/home/in/x"),
        ("ln -sf $OUT/canary /etc/hosts", "echo x >$DIR/layers/%/upper/etc/hosts"),
        ("ln -sf $OUT/new /etc/hostname", "echo x >$DIR/layers/%/upper/etc/hostname"),
        ("mv sub moved; ln -s $OUT sub", "touch sub/inner"),
    ],
)
def test_links_swapped_in_between_starts(trap, attack, naive):
    (trap.project / "sub" / "inner").mkdir(parents=True)
    trap.sbx("mount", "demo", ".:/data/x", ".:/home/agent/in/x", "sub/inner:/inner")
    trap.attack(attack)
    trap.sbx("stop", "demo")
    catches(trap, naive)
    started = trap.sbx(
        "exec", "demo", "sh", "-c", "cat /data/canary ~/in/canary /inner/../canary", check=False
    )
    assert "canary" not in started.stdout and is_intact(trap)
    assert started.returncode == 1 or "symbolic link" in started.stderr


@pytest.mark.parametrize(
    "attack",
    [
        "mv conf moved",
        "mv conf moved; chmod 0 moved",
        # With the mounts detached from its namespace, a process can rename the masked file itself.
        """unshare -Urm python3 -c 'import os, ctypes
conf, libc = os.open("conf", 0), ctypes.CDLL(None)
libc.mount(b"x", b"/mnt", b"tmpfs", 0, None); os.chdir("/mnt")
libc.pivot_root(b".", b"."); libc.umount2(b".", 2)
os.rename("secret", "plain", src_dir_fd=conf, dst_dir_fd=conf)' || mv conf moved""",
    ],
    ids=["parent renamed", "parent locked", "file renamed"],
)
def test_a_hidden_file_stays_hidden_after_a_restart(trap, attack):
    (trap.project / "conf").mkdir()
    (trap.project / "conf" / "secret").write_text("canary")
    trap.sbx("rm", "-f", "demo")
    trap.create("demo", "--hide", "conf/secret")
    trap.attack(attack)
    trap.sbx("stop", "demo")
    search = "chmod 755 * 2>/dev/null; grep -rh canary . || true"
    assert trap.inside(search) == ""
    assert not (trap.project / "conf" / "secret").exists()
    assert trap.run(["sh", "-c", search]).stdout == "canary\n"


@pytest.mark.parametrize("command", [["rm"], ["reset-root"], ["prune"]])
def test_removal_meets_links(trap, command):
    trap.attack("ln -s $OUT /link; ln -s $OUT /home/agent/link; ln -s $OUT /usr/link")
    trap.sbx("stop", "demo")
    catches(trap, "rm -r $DIR/layers/%/upper/link/*")
    trap.sbx(*command, "--force", *(["demo"] if command != ["prune"] else []))
    assert is_intact(trap) and not (trap.state / "sandboxes/demo/layers").exists()


@pytest.mark.parametrize(
    "attack, target, naive",
    [
        ("ln -s $OUT/canary out", "out", "cp tree/sub/file out"),
        ("ln -s $OUT out", "out", "cp tree/sub/file out"),
        ("ln -s $OUT out", "out/", "cp tree/sub/file out/"),
        ("ln -s $OUT out", "out/deeper", "cp tree/sub/file out/deeper"),
        ("mkdir -p out/tree; ln -s $OUT out/tree/sub", "out", "cp tree/sub/file out/tree/sub"),
        ("mkdir -p out/tree/sub; ln -s $OUT/canary out/tree/sub/file", "out", "cp -r tree out"),
    ],
)
def test_copying_out_meets_links(trap, attack, target, naive):
    trap.attack(f"mkdir -p tree/sub; echo x >tree/sub/file; {attack}")
    catches(trap, naive)
    for source in ("demo:tree", "demo:tree/sub/file"):
        trap.sbx("cp", source, target, check=False)
        assert is_intact(trap)


@pytest.mark.parametrize("args", [["-L", "link"], ["dir/canary"], ["dir/"], ["dir/."], ["."]])
def test_copying_in_meets_links(trap, args):
    trap.attack("ln -s $OUT/canary link; ln -s $OUT dir")
    trap.run(["cp", "-rL", args[-1], trap.root / "naive"])
    assert trap.run(["grep", "-rh", "canary", trap.root / "naive"]).stdout.startswith("canary")
    trap.sbx("cp", *args, "demo:/tmp/copy", check=False)
    assert trap.inside("grep -rh canary /tmp/copy 2>/dev/null || true") == ""


def test_saving_a_template_meets_links(trap):
    trap.attack("ln -s $OUT /link; ln -s $OUT/canary /file")
    naive = trap.run(["tar", "chO", "-C", trap.state / "sandboxes/demo/layers/%/upper", "file"])
    assert "canary\n" in naive.stdout
    trap.sbx("template", "save", "demo", "saved", "-o", "saved.tar")
    assert b"canary\n" not in (trap.project / "saved.tar").read_bytes()


def entry(kind, name=b"", data=b"", mode=0o755):
    return struct.pack("HHIQqq", kind, len(name), mode, len(data), 0, 0) + name + data


FILE, SYMLINK, HARDLINK, DIRECTORY, LEAVE = range(1, 6)


@pytest.mark.parametrize(
    "stream",
    [
        lambda out: entry(FILE, b"../outside/new", b"x"),
        lambda out: entry(DIRECTORY) + entry(FILE, b"../../outside/canary", b"x"),
        lambda out: entry(DIRECTORY)
        + entry(DIRECTORY, b"..") * 2
        + entry(DIRECTORY, b"outside")
        + entry(FILE, b"new"),
        lambda out: entry(DIRECTORY)
        + entry(LEAVE) * 2
        + entry(DIRECTORY, b"outside")
        + entry(FILE, b"new"),
        lambda out: entry(DIRECTORY)
        + entry(SYMLINK, b"a", out)
        + entry(DIRECTORY, b"a")
        + entry(FILE, b"new"),
        lambda out: entry(DIRECTORY)
        + entry(SYMLINK, b"a", out + b"/canary")
        + entry(FILE, b"a", b"x"),
        lambda out: entry(DIRECTORY)
        + entry(SYMLINK, b"a", out)
        + entry(HARDLINK, b"b", b"a/canary"),
        lambda out: entry(DIRECTORY) + entry(HARDLINK, b"b", b"../../outside/canary"),
        lambda out: entry(DIRECTORY) + entry(DIRECTORY, b"d") * 5000,
        lambda out: entry(FILE, b"", b"x", mode=0o6777),
    ],
)
def test_a_forged_stream_of_files(trap, stream):
    (trap.project / "stream").write_bytes(stream(os.fsencode(trap.outside)))
    trap.attack("cd /run/sbx; rm copy; printf '#!/bin/sh\\ncat stream' >copy; chmod +x copy")
    trap.sbx("cp", "demo:/anything", "out", check=False)
    assert is_intact(trap) and (trap.outside / "canary").stat().st_nlink == 1
    assert (trap.project / "out").exists()
    assert trap.run(["find", "out", "-perm", "/6000"]).stdout == ""
