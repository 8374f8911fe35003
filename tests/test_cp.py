"""sbx cp."""

import os

import pytest

DESCRIBE = r"find . -printf '%p %y %m %n %l\n' -type f -printf '%T@\n' -exec cksum {} + | sort"


def test_a_tree_goes_there_and_back(box):
    tree = box.root / "tree"
    (tree / "empty").mkdir(parents=True)
    (tree / "large").write_bytes(os.urandom(5_000_000))
    (tree / os.fsdecode(b"odd \n\xff-name")).write_text("odd")
    (tree / "script").touch(0o750)
    (tree / "link").symlink_to("/usr/bin/env")
    (tree / "fixed").mkdir()
    os.link(tree / "large", tree / "fixed" / "twin")
    (tree / "fixed").chmod(0o555)
    box.sbx("cp", tree, "demo:/tmp")
    box.sbx("cp", "demo:/tmp/tree", box.root / "back")
    described = box.run(["sh", "-c", DESCRIBE], cwd=tree, text=False).stdout
    assert box.inside(f"cd /tmp/tree; export LC_ALL=C; {DESCRIBE}", text=False) == described
    assert box.run(["sh", "-c", DESCRIBE], cwd=box.root / "back", text=False).stdout == described


@pytest.mark.parametrize(
    "source, target, result",
    [
        ("d/f", "e", "e/f"),
        ("d/f", "e/", "e/f"),
        ("d/f", "e/g", "e/g"),
        ("d", "e", "e/d/f"),
        ("d/", "e/new", "e/new/f"),
        ("d/.", "e", "e/f"),
        ("d/f", "e/old", "e/old"),
    ],
)
@pytest.mark.parametrize("inward", [True, False])
def test_where_a_copy_lands(box, source, target, result, inward):
    box.inside("mkdir d e; echo new >d/f; echo old >e/old")
    box.sbx("cp", *((source, f"demo:{target}") if inward else (f"demo:{source}", target)))
    assert (box.project / result).read_text() == "new\n"


@pytest.mark.parametrize("target", ["/tmp/file", "/home/agent/file", "/etc/host.conf", "here"])
def test_a_file_is_replaced_on_any_file_system(box, target):
    for text in ("old", "new"):
        (box.root / "file").write_text(text)
        box.sbx("cp", box.root / "file", f"demo:{target}")
    assert box.inside(f"cat {target}") == "new"


def test_following_a_link(box):
    box.inside("echo text >file; ln -s file link")
    box.sbx("cp", "-L", "demo:link", "out")
    box.sbx("cp", "-L", "link", "demo:in")
    assert box.inside("find out in -type f | sort") == "in\nout\n"


@pytest.mark.parametrize(
    "args, said",
    [
        (["a", "b"], "exactly one side"),
        (["demo:/a", "demo:/b"], "exactly one side"),
        (["nosuch", "demo:/tmp"], "cannot read nosuch"),
        (["demo:/nosuch", "."], "cannot read /nosuch"),
        (["demo:/etc/passwd", "no/such"], "cannot copy to no/such"),
        ([".", "demo:/no/such/"], "cannot copy into"),
        ([".", "demo:/no/such"], "cannot copy to /no/such"),
        ([".", "demo:/sys/x"], "Read-only"),
        (["nosuch:/a", "."], "not found"),
        (["demo:/dev/null", "x"], "not a file"),
    ],
)
def test_mistakes(box, args, said):
    assert said in box.fails("cp", *args)
    assert os.listdir(box.project) == []
