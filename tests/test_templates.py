"""Templates, from directories, archives, images and sandboxes."""

import hashlib
import io
import json
import os
import platform
import tarfile
from pathlib import Path

import pytest

BUSYBOX = Path("/bin/busybox").read_bytes()
APPLETS = ["sh", "cat", "ls", "echo", "id", "env", "touch", "rm", "stat", "mkdir"]


def tar_of(*entries):
    """Each entry is (name, bytes), (name, None) for a directory, or (name, type, target)."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, contents, *target in entries:
            info = tarfile.TarInfo(name)
            info.mode = 0o4755
            if target or contents is None:
                info.type, info.linkname = (
                    (contents, target[0]) if target else (tarfile.DIRTYPE, "")
                )
                archive.addfile(info)
            else:
                info.size = len(contents)
                archive.addfile(info, io.BytesIO(contents))
    return data.getvalue()


def busybox(*more):
    links = [(f"bin/{applet}", tarfile.LNKTYPE, "bin/busybox") for applet in APPLETS]
    return tar_of(("bin/busybox", BUSYBOX), *links, *more)


def write_image(folder, layers, env):
    def blob(data, kind):
        digest = hashlib.sha256(data).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(data)
        kind = f"application/vnd.oci.image.{kind}"
        return {"mediaType": kind, "digest": f"sha256:{digest}", "size": len(data)}

    (folder / "blobs/sha256").mkdir(parents=True)
    layers = [blob(layer, "layer.v1.tar") for layer in layers]
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": env},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
    }
    config = blob(json.dumps(config).encode(), "config.v1+json")
    manifest = json.dumps({"schemaVersion": 2, "config": config, "layers": layers}).encode()
    index = {"schemaVersion": 2, "manifests": [blob(manifest, "manifest.v1+json")]}
    (folder / "index.json").write_text(json.dumps(index))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')


def check_ssh_and_sftp(box):
    box.setup()
    assert box.ssh("demo.sbx", "id -un; sudo id -u").stdout == "agent\n0\n"
    assert "agent@demo" in box.ssh("-tt", "demo.sbx", input="exit\n").stdout
    (box.project / "sent").write_text("sent\n")
    box.run(box.client("sftp", "-b-", "demo.sbx"), input="put sent\nls -l\nget sent back\n")
    assert box.inside("cat ~/sent back") == "sent\nsent\n"


def stored(box):
    return [path for name in ("templates", "scratch") for path in box.state.glob(f"{name}/*")]


@pytest.mark.parametrize("source", ["./root", "root.tar", "root.tar.gz"])
def test_a_root_with_only_busybox(fresh, source):
    (fresh.project / "root.tar").write_bytes(busybox())
    fresh.run(["sh", "-c", "mkdir root && tar xf root.tar -C root && gzip -k root.tar"])
    fresh.create("demo", "--template", source)
    check_ssh_and_sftp(fresh)
    assert fresh.inside("stat -c %a:%h /bin/sh; ls /usr 2>/dev/null || true") == "755:11\n"
    fresh.sbx("rm", "-f", "demo")
    assert stored(fresh) == []


def test_a_debian_root(fresh):
    """It is put together from this machine's packages, and has no sftp-server."""
    packages = (
        "base-files bash coreutils dash debianutils libc6 libtinfo6 libselinux1 libpcre2-8-0 "
        "libacl1 libattr1"
    )
    listed = fresh.run(["dpkg", "-L", *packages.split()]).stdout.splitlines()
    with tarfile.open(fresh.project / "debian.tar", "w") as archive:
        for path in [*listed, "/etc/profile", "/etc/passwd", "/usr/bin/sh"]:
            if os.path.lexists(path) and "/share/" not in path and "/gconv/" not in path:
                if os.access(path, os.R_OK):
                    archive.add(Path(path).parent.resolve() / Path(path).name, recursive=False)
    fresh.create("demo", "-t", "debian.tar")
    check_ssh_and_sftp(fresh)
    assert fresh.inside("echo $SHELL; command -v cc || ls /etc/debian_version").split() == [
        "/bin/bash",
        "/etc/debian_version",
    ]


@pytest.mark.parametrize("form", ["oci:image", "./image", "oci.tar", "docker.tar"])
def test_an_image(fresh, form):
    lower = busybox(
        ("gone", b""),
        ("d/old", b""),
        ("d/sub/old", b""),
        ("swap/inner", b""),
        ("etc/passwd", b"node:x:1000:1000::/home/node:/bin/sh\n"),
        ("home/agent/tool", b""),
    )
    upper = tar_of(
        (".wh.gone", b""), ("d/sub/new", b""), ("d/.wh..wh..opq", b""), ("swap", b"file")
    )
    write_image(fresh.project / "image", [lower, upper], ["PATH=/opt/bin:/bin", "FROM=image"])
    fresh.run(["skopeo", "copy", "oci:image", "docker-archive:docker.tar"])
    fresh.run(["tar", "cf", "oci.tar", "-C", "image", "."])
    fresh.create("demo", "-t", form)
    said = fresh.inside(
        "ls -A /d /d/sub /gone ~ 2>/dev/null; cat /swap; echo ' ' $FROM $PATH; id -un"
    )
    assert said.split()[:4] == ["/d:", "sub", "/d/sub:", "new"] and "tool" in said
    assert said.split()[-4:] == [
        "file",
        "image",
        "/run/sbx/bin:/home/agent/.local/bin:/opt/bin:/bin",
        "agent",
    ]


def test_no_archive_writes_outside_its_target(fresh):
    outside = fresh.root / "outside"
    outside.mkdir()
    (outside / "canary").write_text("safe")
    climb = "../" * 20 + str(outside)
    link = ("link", tarfile.SYMTYPE, str(outside))
    for entries in [
        [(f"{outside}/canary", b"x")],
        [(f"{climb}/canary", b"x")],
        [link, ("link/canary", b"x")],
        [("up", tarfile.SYMTYPE, climb), ("up/new", b"x")],
        [link, ("link/.wh.canary", b"")],
        [link, ("link/.wh..wh..opq", b"")],
        [("etc", tarfile.SYMTYPE, str(outside))],
        [("hard", tarfile.LNKTYPE, f"{climb}/canary"), ("hard", b"x")],
        [(".wh...", b"")],
        [("etc/passwd", tarfile.SYMTYPE, f"{outside}/canary")],
        [link, ("link", None)],
        [("etc/skel", tarfile.SYMTYPE, str(outside))],
        [("home", tarfile.SYMTYPE, str(outside))],
    ]:
        (fresh.project / "bad.tar").write_bytes(busybox(*entries))
        args = ["run", "--rm", "-t", "bad.tar", "shell", "--", "sh", "-c", "cat /hard ~/canary"]
        assert "safe" not in fresh.sbx(*args, check=False).stdout, entries
        assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("canary", "safe")]
        assert stored(fresh) == []


@pytest.mark.parametrize(
    "data, said",
    [
        (b"not an archive" * 99, "not a tar archive"),
        (busybox()[:99_000], "damaged"),
        (b"", "tar archive"),
        (tar_of(("nested/bin/sh", b"")), "no /bin/sh"),
    ],
    ids=["garbage", "cut", "empty", "nested"],
)
def test_bad_archives_leave_nothing(fresh, data, said):
    (fresh.project / "bad.tar").write_bytes(data)
    assert said in fresh.fails("create", "-t", "bad.tar", "shell")
    assert (fresh.json("ls"), stored(fresh)) == ([], [])


def test_other_bad_sources(fresh):
    assert "No such file" in fresh.fails("create", "-t", "missing.tar", "shell")
    assert "not found" in fresh.fails("create", "-t", "nosuch", "--pull", "never", "shell")
    assert "cannot fetch oci:nosuch" in fresh.fails("create", "-t", "oci:nosuch", "shell")
    assert "home directory" in fresh.fails("create", "-t", fresh.home, "shell")


def test_save_and_load_over_the_hosts_tools(box):
    box.inside(
        "echo 1 >/usr/bin/one; rm /usr/bin/tmux; rm -r /etc/apt; mkdir /etc/apt; touch ~/private"
    )
    held = box.hold()
    assert "open connection" in box.fails("template", "save", "demo", "tools:v1")
    held.communicate()
    box.sbx("template", "save", "demo", "tools:v1")
    box.create("second", "-t", "tools:v1")
    box.inside("echo 2 >>/usr/bin/one; rm /usr/bin/rsync", name="second")
    box.sbx("template", "save", "second", "tools:v2", "-o", "saved.tar")
    assert (box.project / "saved.tar").stat().st_size < 1 << 20
    box.sbx("template", "load", "saved.tar")
    assert sorted(box.sbx("template", "ls", "-q").stdout.split()) == [
        "saved",
        "tools:v1",
        "tools:v2",
    ]
    box.create("third", "-t", "saved")
    box.sbx("template", "rm", "saved", "tools:v1", "tools:v2")
    box.sbx("stop", "third")
    script = "cat /usr/bin/one /etc/hostname; ls /etc/apt ~; command -v tmux rsync; which rsync cc"
    assert box.inside(script, name="third", check=False).split() == [
        "1",
        "2",
        "third",
        "/etc/apt:",
        "/home/agent:",
        "/usr/bin/cc",
    ]
    assert box.json("template", "ls") == [] and len(stored(box)) == 2
    box.sbx("rm", "--all", "-f")
    assert stored(box) == []


def test_save_over_a_root_of_its_own(fresh):
    (fresh.project / "root.tar").write_bytes(busybox(("gone", b"")))
    fresh.create("demo", "-t", "root.tar")
    fresh.inside("rm /gone; touch /new")
    fresh.sbx("template", "save", "demo", "mine")
    fresh.create("second", "-t", "mine")
    assert fresh.inside("ls /gone /new /usr/bin/cc", name="second", check=False) == "/new\n"
