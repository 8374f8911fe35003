"""Stored files: today's open for ever, a newer one is left alone, and damage stays where it is.

formats/1 is a state directory of version 1, with made-up secrets. Never change a file in it: a new
version gets a new folder.
"""

import io
import json
import tarfile
from pathlib import Path

import pytest

from test_observing import failures

SAMPLE = Path(__file__).parent / "formats" / "1"
COPY = "copies/copy.ba7b5283"
TEMPLATE = "templates/f3f63263d857141d0bdcc86cf2569acd/template.json"
RUN = "runs/a4be7baa4b2afeda/run.json"
# For each file, a command that needs it.
OF_A_SANDBOX = {
    "sandboxes/demo/sandbox.json": "exec demo true",
    "sandboxes/demo/policy.json": "policy allow network --sandbox demo new.test",
    "sandboxes/demo/secrets.json": "secret rm --sandbox demo github",
    "sandboxes/demo/environment.json": "env create --force",
    "sandboxes/demo/variables.json": None,
    "sandboxes/demo/mcp.json": None,
    "sandboxes/copy/hidden.json": "exec copy true",
    f"{COPY}/origin.json": "diff copy",
    f"{COPY}/manifest": "apply copy",
}
SHARED = {
    "policy.json": "policy allow network new.test",
    "secrets.json": "secret rm openai",
    "login.json": "login",
    "ssh/setup.json": "setup ssh remove",
    TEMPLATE: "template ls",
}


def restore(sbx):
    for file in filter(Path.is_file, SAMPLE.rglob("*")):
        target = sbx.state / file.relative_to(SAMPLE)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.read_bytes().replace(b"@ROOT@", bytes(sbx.root)))
    (sbx.project / "sbxenv.yaml").write_bytes((SAMPLE / COPY / "work/sbxenv.yaml").read_bytes())
    (sbx.project / "note").write_text("first\n")
    return sbx


@pytest.fixture
def old(fresh):
    return restore(fresh)


def make_newer(path):
    text = path.read_bytes()
    newer = text.replace(b'"version": 1', b'"version": 2').replace(b'"version":1', b'"version":2')
    path.write_bytes(b"\2" + text[1:] if path.name == "manifest" else newer)
    assert path.read_bytes() != text
    return path.read_bytes()


def ask_for_run(sbx):
    sbx.sbx("daemon", "start", "-d")
    url = f"localhost/api/{Path(RUN).parent}"
    return json.loads(sbx.run(["curl", "-s", "--unix-socket", sbx.state / "api.sock", url]).stdout)


def test_version_1_opens(world):
    old = restore(world)
    assert old.sbx("ls", "-q").stdout == "copy\ndemo\n"
    assert [row["host"] for row in old.json("policy", "log", "demo")["blocked"]] == ["refused.test"]
    assert old.json("events", "demo")[1]["detail"] == "getent"
    old.sbx("policy", "check", "network", "--sandbox", "demo", "own.test")
    old.fails("policy", "check", "network", "github.com")
    assert old.inside("echo $COLOUR; echo ping | sbx-mcp echo") == "green\nping\n"
    old.curl('-H "Authorization: $API_KEY" https://api.test/')
    assert old.seen("authorization") == ["sample-value"]
    assert [row["name"] for row in old.json("secret", "ls")["secrets"]][-1] == "github"
    old.sbx("env", "create", "--no-input")
    assert old.inside("cat note", name="copy") == "second\n"
    assert "+second" in old.sbx("diff", "copy", "note").stdout
    old.create("templated", "--template", "tools:v1")
    assert old.inside("cat /etc/sample", name="templated") == "from the template\n"
    assert ask_for_run(old)["status"] == "succeeded"
    old.setup("--alias", "*.sbx")
    assert old.ssh("demo.sample", "echo $SANDBOX_NAME").stdout == "demo\n"
    assert failures(old) == {}


def test_the_sample_has_every_record_that_is_written(box):
    box.sbx("policy", "allow", "network", "new.test")
    box.create("copy", "--strategy", "copy", "--hide", "note")
    written = {path.name for depth in range(3) for path in box.state.glob("*/" * depth + "*.json")}
    assert "origin.json" in written and written <= {path.name for path in SAMPLE.rglob("*")}


@pytest.mark.parametrize("name, command", {**OF_A_SANDBOX, **SHARED}.items())
def test_a_newer_file_is_refused_untouched(old, name, command):
    path = old.state / name
    newer = make_newer(path)
    if command is not None:
        assert "newer sbx" in old.sbx(*command.split(), check=False).stderr
    said = [text for text in failures(old).values() if str(path) in text]
    assert said and all("newer sbx" in text for text in said)
    assert path.read_bytes() == newer


def test_newer_files_are_not_written_over_in_passing(old):
    names = ["host-env.json", "registry-defaults.json", RUN]
    names += ["sandboxes/demo/variables.json", "sandboxes/demo/mcp.json"]
    newer = {name: make_newer(old.state / name) for name in names}
    old.sbx("policy", "init", "balanced")
    old.sbx("policy", "ls")
    assert "newer sbx" in old.fails("env", "create", "--force")
    assert "newer sbx" in ask_for_run(old)["message"]
    assert {name: (old.state / name).read_bytes() for name in names} == newer


def test_a_newer_sandbox_is_removed_only_by_force(old):
    make_newer(old.state / "sandboxes/demo/sandbox.json")
    assert "newer sbx" in old.fails("rm", "demo")


def test_newer_log_entries_are_left_out(old):
    make_newer(old.state / "events.jsonl")
    make_newer(old.state / "sandboxes/demo/network.jsonl")
    for command in (["events"], ["policy", "log"]):
        result = old.sbx(*command)
        assert result.stderr.count("newer sbx") == 1 and "demo" not in result.stdout


def test_an_archive_of_version_1_loads_and_a_newer_one_does_not(fresh):
    for version in (1, 2):
        mark = b'{"version": %d, "over_host": true, "env": []}' % version
        with tarfile.open(fresh.project / f"v{version}.tar", "w") as archive:
            for name, data in (("./.sbx-layer.json", mark), ("./sample", b"")):
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    fresh.sbx("template", "load", "v1.tar")
    assert "newer sbx" in fresh.fails("template", "load", "v2.tar")
    assert fresh.sbx("template", "ls", "-q").stdout == "v1\n"


@pytest.mark.parametrize("name", OF_A_SANDBOX)
def test_a_damaged_file_affects_one_sandbox(old, name):
    path = old.state / name
    path.write_text("{")
    hurt, sound = ("demo", "copy") if "demo" in name else ("copy", "demo")
    old.setup("--alias", "*.sbx")
    assert old.ssh(f"{sound}.sbx", "echo $API_KEY").stdout.startswith("sbx-cs-")
    assert sound in old.sbx("ls", "-q").stdout
    assert "api.test" in old.sbx("policy", "ls").stdout
    assert "openai" in old.sbx("secret", "ls").stdout
    old.sbx("df")
    ((check, said),) = failures(old).items()
    assert check == "sandboxes" and f"{path} is damaged" in said and f"sbx rm {hurt}" in said
    old.sbx("rm", "--force", hurt)
    assert failures(old) == {}


def test_diagnose_names_every_damaged_file(old):
    names = ["policy.json", TEMPLATE, "sandboxes/demo/mcp.json", "sandboxes/copy/sandbox.json"]
    for name in names:
        (old.state / name).write_text("")
    said = " ".join(failures(old).values())
    assert all(f"{old.state / name} is damaged" in said for name in names)
