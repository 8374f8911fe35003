"""Paths on the host that the user names, and what a sandbox may have left at them."""

import os
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness import BASE_CONFIG, Instance
from test_templates import busybox

PLANTED = "may have planted it"


def test_an_archive_is_not_saved_through_a_planted_link(box):
    (box.root / "precious").write_text("safe")
    box.inside(f"ln -s {box.root}/precious out.tar; ln -s {box.root} out")
    for output in ["out.tar", "out/precious"]:
        assert PLANTED in box.fails("template", "save", "demo", "saved", "-o", output)
    assert (box.root / "precious").read_text() == "safe"


def test_an_archive_is_saved_to_another_file_system(box):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        (Path(other) / "out.tar").write_text("old")
        box.sbx("template", "save", "demo", "saved", "-o", f"{other}/out.tar")
        box.sbx("template", "load", f"{other}/out.tar")
        assert os.listdir(other) == ["out.tar"]


def test_variables_are_not_read_through_a_planted_link(box):
    (box.root / "private").write_text("A=private\n")
    box.inside(f"ln -s {box.root}/private dev.env; echo A=ours >real; ln -s real inner.env")
    assert PLANTED in box.fails("exec", "--env-file", "dev.env", "demo", "env", status=125)
    for source in ["inner.env", "<(echo A=ours)", "/dev/stdin <<<A=ours"]:
        script = f"sbx exec --env-file {source} demo printenv A"
        assert box.run(["bash", "-c", script]).stdout == "ours\n"


def test_a_template_is_not_read_through_a_planted_link(box):
    (box.root / "private.tar").write_bytes(busybox())
    box.inside(f"ln -s {box.root}/private.tar root.tar")
    assert PLANTED in box.fails("template", "load", "root.tar")
    for source in ["root.tar", "./root.tar", "oci-archive:root.tar:tag"]:
        assert PLANTED in box.fails("create", "-t", source, "shell")
    (box.root / "mine.tar").symlink_to("private.tar")
    box.sbx("template", "load", box.root / "mine.tar")


def test_a_final_slash_does_not_follow_a_copied_link(box):
    target, copies = box.root / "target", box.root / "copies"
    target.mkdir()
    copies.mkdir()
    box.inside(f"ln -s {target} /tmp/out; touch /tmp/f")
    box.sbx("cp", "demo:/tmp/out", copies)
    for path in [f"{copies}/out", f"{copies}/out/"]:
        assert "is a symbolic link" in box.fails("cp", "demo:/tmp/f", path)
    assert os.listdir(target) == []
    assert "pass -L" in box.fails("cp", f"{copies}/out/", "demo:/tmp/in")
    box.sbx("cp", "-L", f"{copies}/out/", "demo:/tmp/in")


def test_a_fifo_is_not_replaced(box):
    os.mkfifo(box.project / "fifo")
    box.inside("echo text >file")
    assert "not a file" in box.fails("cp", "demo:file", "fifo")
    assert "not a file" in box.fails("cp", "file", "demo:fifo")
    assert "not a file" in box.fails("template", "save", "demo", "saved", "-o", "fifo")
    assert (box.project / "fifo").is_fifo()
    assert sorted(os.listdir(box.project)) == ["fifo", "file"]


@pytest.mark.ordinary_user
@pytest.mark.parametrize("blocked", ["templates", "templates/*"])
def test_a_failed_replacement_keeps_the_old_template(fresh, blocked):
    (fresh.project / "root.tar").write_bytes(busybox())
    fresh.sbx("template", "load", "root.tar")
    before = fresh.json("template", "ls")
    (folder,) = fresh.state.glob(blocked)
    folder.chmod(0o500)
    assert "Permission denied" in fresh.fails("template", "load", "root.tar")
    folder.chmod(0o700)
    assert fresh.json("template", "ls") == before
    fresh.sbx("template", "load", "root.tar")
    (after,) = fresh.json("template", "ls")
    assert os.listdir(fresh.state / "templates") == [after["id"]] != [before[0]["id"]]


@pytest.mark.parametrize("path", ["/usr/.wh.note", "/.sbx-layer.json"])
def test_names_that_archives_reserve_are_not_saved(box, path):
    box.inside(f"touch {path} /usr/.sbx-layer.json")
    assert f"cannot save {path}" in box.fails("template", "save", "demo", "saved", "-o", "out.tar")
    assert (box.json("template", "ls"), os.listdir(box.project)) == ([], [])
    box.inside(f"rm {path}")
    box.sbx("template", "save", "demo", "saved")


def test_saving_with_a_percent_sign_in_the_paths():
    box = Instance(folder="a%b^pc")
    try:
        tools = box.home / ".pyenv" / "versions"
        tools.mkdir(parents=True)
        box.create()
        box.inside(f"touch '{tools}/new'")
        box.sbx("template", "save", "demo", "saved", "-o", "out.tar")
        with tarfile.open(box.project / "out.tar") as archive:
            assert f".{tools}/new" in archive.getnames()
    finally:
        box.close()


def test_reset_needs_no_passwd_entry(fresh):
    (fresh.root / "empty").touch()
    (fresh.root / "nsswitch").write_text("passwd: files\n")
    nameless = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", fresh.root / "empty", "/etc/passwd"]
    nameless += ["--ro-bind", fresh.root / "nsswitch", "/etc/nsswitch.conf"]
    assert "erased" in fresh.run([*nameless, "sbx", "reset", "--force"]).stdout


def test_an_alias_may_not_capture_real_hosts(fresh):
    for alias in ["*.com", "*.github.com", "*.io", "git*", "*m", "github.*", "*.1", "*.com."]:
        said = fresh.fails("setup", "ssh", "--config", fresh.config, "--alias", alias)
        assert "capture real hosts" in said, alias
    assert fresh.config.read_text() == BASE_CONFIG
    for alias in ["*.sandbox", "*-sbx"]:
        hint = f"ssh -F {fresh.config} {alias.replace('*', 'NAME')}\n"
        assert fresh.setup("--alias", alias).stdout.endswith(hint)


@pytest.mark.ordinary_user
def test_an_unreadable_root_suggests_an_archive(fresh):
    (fresh.project / "root" / "etc").mkdir(parents=True)
    (fresh.project / "root" / "etc" / ".pwd.lock").touch(0)
    said = fresh.fails("template", "load", "root")
    assert "cannot read etc/.pwd.lock" in said and "sudo tar -C" in said


def test_templates_are_completed_rather_than_files(fresh):
    (fresh.project / "old.tar").write_bytes(busybox())
    fresh.sbx("template", "load", "old.tar", "ours:v1")
    script = """source <(sbx completion bash); COMP_LINE=$1; COMP_POINT=${#1}; COMP_WORDS=($2)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sbx sbx "$3"; echo "${COMPREPLY[@]}" """
    for typed, word, offered in [("o", "o", "ours:v1"), ("ours:", "", "v1"), ("ours:v", "v", "v1")]:
        line = f"sbx template rm {typed}"
        argv = ["bash", "-c", script, "bash", line, line.replace(":", " : "), word]
        assert fresh.run(argv).stdout.split() == [offered]


def test_a_secrets_command_is_not_found_through_a_link_to_a_sandboxs_home(box):
    own = box.state / "sandboxes/demo/home"
    box.inside(f"printf '#!/bin/sh\\necho planted' >~/vault; chmod +x ~/vault; ln -s {own} bin")
    box.env["PATH"] = f"{box.project}/bin:{box.env['PATH']}"
    assert box.run(["vault"]).stdout == "planted\n"
    assert "was not found" in box.fails("secret", "set", "github", "--command", "vault")


def test_dotfiles_are_not_copied_through_a_planted_link(box):
    (box.home / "private").mkdir()
    box.sbx("settings", "set", "sandbox.dotfiles", box.project / "dotfiles")
    box.inside(f"ln -s {box.home}/private dotfiles")
    assert PLANTED in box.fails("create", "--name", "second", "shell")
