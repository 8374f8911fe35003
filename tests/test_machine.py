"""A sandbox as a place to work: its writable root, sudo, and the user's own tools."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from harness import PREFIX, Instance, start_agent


def make_deb(box, name, version, mode=0o755):
    top = box.root / f"{name}-{version}"
    for folder in ("DEBIAN", "usr/bin", "usr/share/doc/made-up"):
        (top / folder).mkdir(parents=True)
    (top / "DEBIAN" / "control").write_text(
        f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
        "Maintainer: none\nDescription: x\n"
    )
    (top / "DEBIAN" / "postinst").write_text(
        "#!/bin/sh -e\nchown daemon:adm /usr/share/doc/made-up\n"
    )
    (top / "DEBIAN" / "postinst").chmod(0o755)
    (top / "usr/bin" / name).write_text(f"#!/bin/sh\necho {name} {version}\n")
    (top / "usr/bin" / name).chmod(mode)
    box.run(["dpkg-deb", "--root-owner-group", "-b", top, box.project / f"{top.name}.deb"])
    return f"./{top.name}.deb"


def test_packages_change_only_that_sandbox_and_survive_a_stop(box):
    hosts_tmux = box.run(["tmux", "-V"]).stdout
    box.create("other")
    box.inside(f"sudo apt-get install -y {make_deb(box, 'made-up', 1, mode=0o4755)}")
    box.inside(f"sudo apt-get install -y {make_deb(box, 'tmux', 99)}; echo kept >~/file")
    box.sbx("stop", "demo")
    assert box.ssh("demo.sbx", "made-up; tmux").stdout == "made-up 1\ntmux 99\n"
    assert box.inside("tmux -V", name="other") == box.run(["tmux", "-V"]).stdout == hosts_tmux
    assert not Path("/usr/bin/made-up").exists()
    box.inside("sudo dpkg --remove made-up rsync; ! command -v made-up && ! command -v rsync")
    assert "--force" in box.fails("reset-root", "demo")
    box.sbx("reset-root", "--force", "demo")
    assert box.inside("tmux -V; cat ~/file; ls tmux-99.deb") == f"{hosts_tmux}kept\ntmux-99.deb\n"


def test_npm_and_pip(box):
    (box.project / "package.json").write_text('{"name":"made-up","version":"1.0.0","bin":"cli.js"}')
    (box.project / "cli.js").write_text("#!/usr/bin/env node\nconsole.log('from npm')\n")
    with zipfile.ZipFile(box.project / "made_up-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("made_up.py", "print('from pip')")
        wheel.writestr(
            "made_up-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: made_up\nVersion: 1\n"
        )
        wheel.writestr("made_up-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("made_up-1.dist-info/RECORD", "")
    box.inside("npm i -g --offline --no-audit --install-links . && rm cli.js")
    box.inside("sudo pip install --no-index --break-system-packages *.whl")
    box.sbx("stop", "demo")
    assert box.inside("made-up; python3 -m made_up") == "from npm\nfrom pip\n"
    assert box.run(["python3", "-m", "made_up"], check=False).returncode == 1


@pytest.mark.parametrize(
    "script, output",
    [
        ("sudo id -u; sudo -n whoami; /usr/bin/sudo -u daemon id -un", "0 root daemon"),
        (
            "sudo A=1 sh -c 'echo $A $HOME $SUDO_USER'; sudo -E sh -c 'echo $HOME'",
            "1 /root agent /home/agent",
        ),
        ("sudo -v && sudo -i pwd && echo whoami | sudo -s && sudo sudo whoami", "/root root root"),
        ("sudo useradd -m guest && sudo -u guest whoami", "guest"),
        (
            "sudo useradd -m -s /bin/bash guest; echo 'whoami; pwd; echo $0' | sudo su - guest; "
            "su guest -c 'echo $USER $HOME $1; id -un' sh x; sudo su -c whoami",
            "guest /home/guest -bash guest /home/guest x guest root",
        ),
        (
            "sudo runuser -u daemon -- id -un; sudo runuser -m -s /bin/sh bin -c 'whoami; echo ~'; "
            "su absent 2>&1; su nobody -c true >/dev/null || echo nologin",
            "daemon bin /root su: unknown user absent nologin",
        ),
        ("echo 'int main(){return 7;}' | cc -xc - -o /tmp/a; /tmp/a; echo $?", "7"),
        ("python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'", "[1]"),
        ('node -e \'require("child_process").execSync("true"); console.log(1)\'', "1"),
        ("gdb -q -batch -ex run --args /bin/echo traced 2>/dev/null | grep -x traced", "traced"),
        ("bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev sh -c 'echo $$'", "2"),
        ("tmux new -d 'sleep 99'; tmux ls -F '#{session_windows}'", "1"),
        ("ssh -G x | grep '^hostname'; git init -q; git status --porcelain", "hostname x"),
        ("locale charmap; printf é | wc -m; echo $SANDBOX_NAME", "UTF-8 1 demo"),
        (
            "python3 -c 'import socket; print(socket.create_server((\"\", 80)).getsockname()[1])'",
            "80",
        ),
    ],
)
def test_ordinary_programs(box, script, output):
    assert box.inside(script).split() == output.split()


SETGID_SCRIPTS = {
    "chmod": "mkdir made; chmod 2750 made",
    "by an absolute path": "mkdir made; ln -s $PWD/made link; chmod 2750 $PWD/link",
    "one that was closed": "mkdir -m 0 made; chmod 2750 made",
    "cp -a": "mkdir -m 2750 ~/first; cp -a ~/first made",
    "tar": "mkdir -m 2750 ~/made; tar c -C ~ made | tar xp",
    "git": "umask 027; git init -q --bare --shared=0640 made",
    "by descriptor": "mkdir made; python3 -c \"import os; os.fchmod(os.open('made', 0), 0o2750)\"",
    "in another root": "mkdir made; bwrap --ro-bind / / --bind . /mnt chmod 2750 /mnt/made",
}


@pytest.mark.parametrize("how", ["agent", "sudo", "strict"])
def test_directories_take_the_setgid_bit(fresh, how):
    fresh.create("demo", *["--strict"] * (how == "strict"))
    for name, script in SETGID_SCRIPTS.items():
        if how != "strict" or "bwrap" not in script:
            fresh.sbx("exec", "demo", *["sudo"] * (how == "sudo"), "sh", "-ec", script)
            assert (fresh.project / "made").stat().st_mode & 0o7777 == 0o2750, name
            fresh.inside("rm -rf made link")


@pytest.mark.root
def test_files_do_not_take_it(box):
    assert "not permitted" in box.inside("touch file; chmod 2755 file 2>&1", check=False)
    assert box.inside("sudo chmod 6751 file; stat -c %a file") == "751\n"
    assert "Read-only" in box.inside("bwrap --ro-bind / / chmod g+s . 2>&1", check=False)


def test_sbx_runs_in_a_sandbox(fresh):
    fresh.sbx("create", "--name", "demo", "shell", ".", f"{PREFIX}:/opt/sbx:ro")
    script = """mkdir -p root/bin work; cp /bin/busybox root/bin/sh; export SBX_HOME=$PWD/sbx
        /opt/sbx/bin/sbx create --name inner -t ./root shell work >&2
        /opt/sbx/bin/sbx exec inner sh -c 'echo $SANDBOX_NAME'"""
    assert fresh.inside(script) == "inner\n"


def test_exec_as_another_user(box):
    assert box.sbx("exec", "-u", "root", "demo", "id", "-u").stdout == "0\n"
    assert box.sbx("exec", "-u", "1000:1000", "demo", "id", "-un").stdout == "agent\n"


def test_identity_time_zone_and_prompt(fresh):
    (fresh.home / ".gitconfig").write_text(
        '[user]\nname = "A \\"B\\" C"\nemail = a@localhost\n[credential]\nhelper = secret\n'
    )
    fresh.setup()
    fresh.create()
    fresh.inside("git init -q && git commit -q --allow-empty -m x")
    assert fresh.run(["git", "log", "--format=%an %ae"]).stdout == 'A "B" C a@localhost\n'
    assert "secret" not in fresh.inside("git config -l")
    assert (
        fresh.inside("cksum </etc/localtime")
        == fresh.run(["sh", "-c", "cksum </etc/localtime"]).stdout
    )
    assert "agent@demo" in fresh.ssh("-tt", "demo.sbx", input="exit\n").stdout


def test_the_base_is_made_once_and_again_after_an_upgrade():
    box = Instance(own_base=True)
    try:
        (box.root / "lists").mkdir()
        host = ["bwrap", "--dev-bind", "/", "/", "--bind", box.root / "lists", "/var/lib/apt/lists"]
        box.run([*host, "sbx", "daemon", "start", "-d"])
        assert "Preparing the host's tools" in box.create().stderr
        box.inside("sudo touch /usr/bin/mine")
        (first,) = os.listdir(box.state / "bases")
        (box.root / "lists" / "new").touch()
        box.create("newer")
        assert first in os.listdir(box.state / "bases")
        assert box.inside("ls /etc/passwd /usr/bin/mine; sudo touch /usr/share/x").count("\n") == 2
        box.sbx("stop", "demo")
        assert box.inside("ls /usr/bin/mine /var/lib/apt/lists/new").count("\n") == 2
        assert len(os.listdir(box.state / "bases")) == 2
    finally:
        box.close()


def test_a_usr_with_mounts_in_it_is_lent_all_the_same(fresh):
    host = ["bwrap", "--dev-bind", "/", "/", "--bind", fresh.project, "/usr/src"]
    (fresh.project / "below").touch()
    fresh.run([*host, "sbx", "daemon", "start", "-d"])
    fresh.create()
    assert fresh.inside("ls /usr/src") == "below\n"
    assert "/usr stays read-only" in fresh.log()


def plant_tools(box):
    for path in [
        ".nvm/versions/node/v9.1.0/bin/node",
        ".nvm/versions/node/v20.1.0/bin/node",
        ".cargo/bin/cargo",
        ".rustup/toolchains/stable/bin/rustc",
        ".pyenv/shims/pyenv-tool",
        ".pyenv/versions/3/bin/python",
        ".local/bin/uv",
        ".local/share/uv/python/3/bin/python",
        ".local/share/mise/installs/go/1.2/bin/go",
        ".local/share/mise/installs/zig/1/bin/zig",
    ]:
        (box.home / path).parent.mkdir(parents=True, exist_ok=True)
        (box.home / path).write_text(f"#!/bin/sh\necho {path}\n")
        (box.home / path).chmod(0o700)
    for path in [
        ".cargo/credentials.toml",
        ".npmrc",
        ".local/bin/other",
        ".pyenv/token",
        ".local/share/uv/credentials/x",
        ".nvm/versions/node/v20.1.0/etc/npmrc",
    ]:
        (box.home / path).parent.mkdir(parents=True, exist_ok=True)
        (box.home / path).write_text("hunter2")


def test_toolchains(fresh):
    plant_tools(fresh)
    (fresh.project / "python").symlink_to(fresh.home / ".local/share/uv/python/3/bin/python")
    fresh.setup()
    fresh.create()
    script = f"node; cargo; pyenv-tool; uv; go; zig; {fresh.project}/python; "
    script += f"{fresh.home}/.rustup/toolchains/stable/bin/rustc"
    said = fresh.inside(script)
    assert "v20.1.0" in said and len(said.split()) == 8
    assert (
        fresh.ssh("demo.sbx", script).stdout
        == fresh.ssh("-T", "demo.sbx", input=script).stdout
        == said
    )
    assert fresh.inside(f"grep -r hunter2 {fresh.home} || true") == ""
    fresh.inside(f"echo changed >{fresh.home}/.pyenv/versions/3/bin/python")
    assert "changed" not in (fresh.home / ".pyenv/versions/3/bin/python").read_text()
    path = f"{fresh.home}/.nvm/versions/node/v9.1.0/bin:{fresh.env['PATH']}"
    fresh.sbx("create", "--name", "older", "shell", env={"PATH": path})
    assert "v9.1.0" in fresh.inside("node", name="older")
    fresh.sbx("settings", "set", "sandbox.toolchains", "false")
    fresh.create("bare")
    assert fresh.inside(f"ls {fresh.home} 2>/dev/null || echo none", name="bare") == "none\n"


def test_a_virtual_environment_works_on_both_sides(fresh):
    python = fresh.home / ".pyenv/versions/3/bin/python3"
    python.parent.mkdir(parents=True)
    shutil.copy("/usr/bin/python3", python)
    fresh.run([python, "-m", "venv", "--without-pip", ".venv"])
    assert (fresh.project / ".venv/bin/python").resolve() == python
    fresh.create()
    fresh.inside("cd .venv/lib/*/site-packages; echo 'print(42)' >made_up.py")
    script = ".venv/bin/python -m made_up"
    assert fresh.inside(script) == fresh.run(script.split()).stdout == "42\n"


def test_settings_for_new_sandboxes(fresh):
    for path in ["dotfiles/.config/x", "dotfiles/.git/config", "data/file"]:
        (fresh.home / path).parent.mkdir(parents=True, exist_ok=True)
        (fresh.home / path).write_text("mine\n")
    fresh.sbx("settings", "set", "sandbox.dotfiles", "~/dotfiles")
    fresh.sbx("settings", "set", "sandbox.mounts", "~/data:/data:ro")
    fresh.sbx("settings", "set", "sandbox.shell", "/bin/zsh")
    fresh.setup()
    fresh.create("demo", "-e", "STORED=yes")
    script = "echo ${ZSH_VERSION:+zsh} $STORED; cat .config/x /data/file; ls -d .git .bashrc"
    assert fresh.ssh("demo.sbx", script, check=False).stdout == "zsh yes\nmine\nmine\n.bashrc\n"
    fresh.sbx("settings", "set", "sandbox.dotfiles", "~/")
    assert "sandbox.dotfiles" in fresh.fails("create", "--name", "bad", "shell")


def test_signing_with_the_hosts_agent(fresh):
    fresh.env.update(start_agent(fresh, "first"))
    (fresh.home / ".gitconfig").write_text(
        "[user]\nname=A\nemail=a@localhost\nsigningKey=~/first\n[gpg]\nformat=ssh\n"
        "[commit]\ngpgSign\n"
    )
    fresh.create("plain")
    assert (
        fresh.inside("echo ${SSH_AUTH_SOCK-none}; git config gpg.format || true", name="plain")
        == "none\n"
    )
    fresh.create("demo", "--ssh-agent")
    fresh.inside("git init -q && git commit -q --allow-empty -m signed")
    (fresh.root / "signers").write_text("a@localhost " + (fresh.home / "first.pub").read_text())
    fresh.run(
        ["git", "-c", f"gpg.ssh.allowedSignersFile={fresh.root}/signers", "verify-commit", "HEAD"]
    )
    fresh.sbx("stop", "demo")
    assert "second" in fresh.inside("ssh-add -l", env=start_agent(fresh, "second"))
    fresh.sbx("settings", "set", "ssh.agentForwardingEnabled", "false")
    assert "first" not in fresh.inside("ssh-add -l 2>&1 || true")


def test_strict(fresh):
    fresh.setup()
    fresh.create("demo", "--strict")
    fresh.inside(
        "mkdir a ~/b /tmp/c; touch a/x; mkdir d; mv a/x d/; echo 'int main(){}' | cc -xc -"
    )
    fresh.inside("python3 -c 'import threading as t; t.Thread().start()'")
    assert fresh.ssh("-tt", "demo.sbx", "tty").stdout.startswith("/dev/pts/")
    assert "--strict" in fresh.fails("exec", "demo", "sudo", "true")
    fresh.create("usual")
    for script in [
        "touch /usr/bin/x",
        "echo >>/etc/passwd",
        "unshare -U true",
        "bwrap --bind / / true",
        "gdb -q -batch -ex run /bin/true 2>&1 | grep -q 'exited normally'",
    ]:
        fresh.inside(script, name="usual")
        assert fresh.sbx("exec", "demo", "sh", "-c", script, check=False).returncode != 0, script


def test_an_idle_sandbox_is_small(box):
    assert [row["bytes"] < 1 << 20 for row in box.json("df") if row["name"] == "demo"] == [True]
    pages = int(Path(f"/proc/{box.init_pid()}/statm").read_text().split()[1])
    assert pages * os.sysconf("SC_PAGESIZE") < 2 << 20
