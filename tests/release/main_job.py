"""What a newcomer does first. setup/check-release runs it on each kind of installation."""

from harness import IS_ROOT, PREFIX


def test_create_ssh_and_sftp(box):
    assert not IS_ROOT
    (box.project / "note").write_text("from the host\n")
    script = f"echo $USER $SANDBOX_NAME; cat {box.project}/note; exit 7"
    said = box.ssh("demo.sbx", script, check=False)
    assert (said.stdout, said.returncode) == ("agent demo\nfrom the host\n", 7)
    assert box.run(["readlink", f"/proc/{box.daemon_pid()}/exe"]).stdout == f"{PREFIX}/bin/sbxd\n"
    box.run(box.client("sftp", "-b", "-", "demo.sbx"), input=f"get {box.project}/note copy\n")
    assert (box.project / "copy").read_text() == "from the host\n"
    box.sbx("diagnose")
