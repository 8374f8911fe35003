"""images.py NAME FILE: writes localhost/NAME as an archive, from this machine's own packages."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile

# What the differential cases use.
PACKAGES = """bash dash coreutils findutils grep sed mawk tar gzip diffutils procps util-linux
    libc-bin ncurses-base ncurses-bin python3 perl git rsync tmux curl openssh-client
    openssh-sftp-server bsdutils""".split()
UNWANTED = ("/usr/share/doc", "/usr/share/man", "/usr/share/locale", "/usr/share/info")
VARIABLES = ["PATH=/opt/image/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "FROM_IMAGE=yes"]


def lines(*argv):
    return subprocess.run(argv, capture_output=True, text=True).stdout.splitlines()


def as_root(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode &= 0o1777
    return entry


def add_link(layer, name, target):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = tarfile.SYMTYPE, target
    layer.addfile(entry)


def busybox(layer):
    """Nothing else: no /etc, no /tmp and no C library."""
    layer.add("/usr/bin", "bin", recursive=False, filter=as_root)
    layer.add("/bin/busybox", "bin/busybox", filter=as_root)
    for applet in set(lines("/bin/busybox", "--list")) - {"busybox"}:
        add_link(layer, f"bin/{applet}", "busybox")


def git(layer):
    """BusyBox and git, with none of GNU's tools."""
    busybox(layer)
    libraries = [word for line in lines("ldd", "/usr/bin/git") for word in line.split()]
    for path in ["/usr/bin/git", *(word for word in libraries if word.startswith("/"))]:
        layer.add(os.path.realpath(path), path, filter=as_root)


def node(layer):
    add_packages(layer, "bash dash coreutils nodejs npm".split())
    # It may have updated itself since.
    layer.add(os.path.realpath("/usr/bin/npm").removesuffix("/bin/npm-cli.js"), filter=as_root)


def tools(layer):
    add_packages(layer, PACKAGES)
    add_link(layer, "usr/bin/awk", "mawk")


def add_packages(layer, wanted):
    only_needs = [f"--no-{kind}" for kind in "recommends suggests conflicts breaks".split()]
    only_needs += ["--no-replaces", "--no-enhances", "--installed", "--recurse"]
    packages = lines("apt-cache", "depends", *only_needs, *wanted)
    listed = lines("dpkg-query", "--listfiles", *(p for p in packages if p[0].isalnum()))
    real = {
        os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        for path in listed
        if path.startswith("/") and path != "/." and not path.startswith(UNWANTED)
    }
    for path in sorted(filter(os.path.lexists, real | {"/lib64"})):
        layer.add(path, recursive=False, filter=as_root)


def write(name, path):
    with tempfile.NamedTemporaryFile() as packed, tarfile.open(path, "w") as archive:
        with tarfile.open(packed.name, "w") as layer:
            {"busybox": busybox, "git": git, "node": node, "tools": tools}[name](layer)
        digest = hashlib.file_digest(packed.file, "sha256").hexdigest()
        config = {
            "architecture": lines("dpkg", "--print-architecture")[0],
            "os": "linux",
            # A cluster also runs it as each pod's first container, which must stay.
            "config": {"Env": VARIABLES, "Cmd": ["sleep", "999999"], "Volumes": {"/data": {}}},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
            "history": [{"created_by": "images.py"}],
        }
        tags = [f"localhost/{name}:latest"]
        manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
        archive.add(packed.name, "layer.tar")
        for member, value in (("config.json", config), ("manifest.json", manifest)):
            entry, text = tarfile.TarInfo(member), json.dumps(value).encode()
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))


if __name__ == "__main__":
    write(*sys.argv[1:])
