"""Kits, and the agents that are built-in kits."""

import json
import os

import pytest
from harness import read_until, wait_until
from world import KEY

HEAD = 'schemaVersion: "2"\nkind: mixin\nname: tool\n'
FULL = (
    HEAD
    + """args:
  colour: {default: red, enum: [red, blue]}
environment:
  variables:
    COLOUR: "${{ kit.args.colour }}"
permissions:
  network:
    allow: [api.test:443]
credentials:
  - service: tool
    apiKey:
      name: TOOL_KEY
      inject:
        - {domain: api.test, header: X-Key, format: "Token %s"}
setup:
  install:
    - command: curl -s https://api.test/ >/usr/local/bin/fetched; id -u >~/installer
  startup:
    - command: [sh, -c, "echo started >>~/starts"]
  files:
    - {path: /home/agent/a b/conf, content: "at ${WORKDIR} '$(x)'", mode: "0600"}
"""
)


def write_kit(instance, text, **files):
    kit = instance.root / "kit"
    for name, content in {"spec.yaml": text, **files}.items():
        (kit / name).parent.mkdir(parents=True, exist_ok=True)
        (kit / name).write_bytes(content.encode())
    return kit


def test_a_kit_does_all_that_it_says(world):
    files = {"files/home/.rc": "rc", "files/workspace/new": "new", "files/workspace/mine": "kit's"}
    kit = write_kit(world, "\ufeff" + FULL.replace("\n", "\r\n"), **files)
    (world.project / "mine").write_text("mine")
    world.sbx("secret", "set", "tool", input=KEY)
    world.create("demo", "--kit", kit, "--kit-arg", "colour=blue", "--force")
    world.sbx("stop", "demo")
    said = world.inside("echo $COLOUR $TOOL_KEY $(cat /usr/local/bin/fetched ~/installer ~/starts)")
    assert said == "blue proxy-managed hello 0 started started\n"
    assert world.inside("cat ~/.rc new mine ~/a?b/conf") == f"rcnewmineat {world.project} '$(x)'"
    assert world.seen("x-key") == [f"Token {KEY}"]
    world.create("plain")
    assert world.curl("https://api.test/", "plain") == "failed\n"


def test_a_kit_shows_what_it_asks_for_and_needs_approval(fresh):
    said = fresh.fails("create", "--kit", write_kit(fresh, FULL), "shell", ".")
    for request in ("api.test:443", "Token %s", "/usr/local/bin/fetched", "--force"):
        assert request in said
    assert fresh.sbx("ls", "-q").stdout == ""


def test_arguments_come_from_files_and_flags(fresh):
    text = HEAD + "args: {a: &any {default: d}, b: *any, c: *any}\n"
    text += "description: ${{kit.args.a}} ${{ kit.args.b }} ${{ kit.args.c }}\n"
    (fresh.root / "args").write_bytes(b"\xef\xbb\xbf# note\r\n\r\na=file\r\ntool.b=file\r\n")
    line = ["create", "--kit", write_kit(fresh, text), "--kit-args-file", fresh.root / "args"]
    assert "description: flag file d" in fresh.fails(*line, "--kit-arg", "a=flag", "shell")
    (fresh.root / "args").write_text("a=1\nb\n")
    assert "args:2: expected NAME=VALUE" in fresh.fails(*line, "shell")


def test_an_agents_kit_comes_from_git(fresh):
    spec = HEAD.replace("mixin", "sandbox") + "sandbox:\n  entrypoint: [echo, agent]\n"
    kit = write_kit(fresh, "", **{"sub/spec.yaml": spec})
    commit = (
        "git init -qb v1; git add .; git -c user.name=T -c user.email=t@example.com commit -qm k"
    )
    fresh.run(["sh", "-ec", commit], cwd=kit)
    line = ["run", "-f", "--kit", f"git+file://{kit}#ref=v1&dir=sub", "tool", "--", "a b"]
    assert fresh.sbx(*line).stdout == fresh.sbx(*line).stdout == "agent a b\n"


@pytest.mark.parametrize(
    "text, cause",
    [
        (HEAD + "volumes: []\n", "spec.yaml:4:1: volumes is not a key"),
        (HEAD + "setup:\n  install: x\n", "5:12: setup.install must be a list"),
        (HEAD + "name: again\n", "name is given twice"),
        (HEAD + "licenses: " + "[" * 100_000, "nested more than 16 deep"),
        (HEAD + "description: *a\n", "no anchor &a"),
        (HEAD + "version: 'open\n", "spec.yaml:5"),
        (HEAD + "args: {x: {required: true}}\n", "--kit-arg x=VALUE"),
        (HEAD + "requires: {agent: codex}\n", "for the agent codex"),
        (HEAD + "permissions: {network: {allow: ['a:b']}}\n", "a:b"),
        (HEAD + "setup: {install: [{command: exit 4}]}\n", "install step failed, with status 4"),
        (HEAD + "sbx: {skills: [.aws]}\n", "only a built-in kit"),
        ("name: old\n", "schemaVersion"),
        ("", "must be a mapping"),
    ],
    ids=range(13),
)
def test_a_bad_kit_names_the_cause_and_leaves_nothing(fresh, text, cause):
    assert cause in fresh.fails("create", "-f", "--kit", write_kit(fresh, text), "shell", ".")
    assert fresh.sbx("ls", "-q").stdout == ""


def publish_agent(world, main="#!/usr/bin/env node\nconsole.log('codex', process.argv.at(-1))\n"):
    """A stand-in for the agent's package, in a registry that the host is set to use."""
    package = {"name": "@openai/codex", "version": "1.0.0", "bin": {"codex": "main.js"}}
    (world.dir / "package").mkdir()
    (world.dir / "package" / "package.json").write_text(json.dumps(package))
    (world.dir / "package" / "main.js").write_text(main)
    world.run(["tar", "czf", "www/codex.tgz", "package"], cwd=world.dir)
    version = {**package, "dist": {"tarball": "https://mirror.test/codex.tgz"}}
    listing = {**package, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (world.www / "@openai").mkdir()
    (world.www / "@openai" / "codex").write_text(json.dumps(listing))
    (world.home / ".npmrc").write_text("registry=https://mirror.test/\n")


def test_an_agent_is_installed_once_and_gets_skills_but_no_credentials(world):
    publish_agent(world)
    world.setup()
    (world.home / ".codex").mkdir()
    (world.home / ".codex" / "AGENTS.md").write_text("rules\n")
    (world.home / ".codex" / "auth.json").write_text(KEY)
    assert world.sbx("run", "codex", "--", "prompt").stdout == "codex prompt\n"
    world.sbx("create", "--name", "two", "--skills", "readonly", "codex", ".")
    assert world.seen("path").count("/codex.tgz") == 1
    assert world.ssh("two.sbx", "codex hi; cat ~/.codex/*").stdout == "codex hi\nrules\n"
    writes = "for f in ~/.codex/AGENTS.md /opt/sbx-agent/x ~/.codex/own; do touch $f; echo $?; done"
    assert world.inside(writes, "two").split() == ["1", "1", "0"]
    assert world.sbx("ls", "-q").stdout.split() == ["codex-project", "two"]


def test_of_two_installations_at_once_the_first_to_finish_is_shared(world):
    publish_agent(world)
    listing = world.www / "@openai" / "codex"
    usual = listing.read_text()
    listing.write_text(usual.replace(".tgz", ".tgz?held"))
    slow = world.start([world.program, "create", "--name", "slow", "codex", "."])
    wait_until(lambda: "/codex.tgz?held" in world.seen("path"), "the first download")
    listing.write_text(usual)
    world.sbx("create", "--name", "quick", "codex", ".")
    world.inside("curl -sf https://mirror.test/release", "quick")
    slow.communicate()
    assert slow.returncode == 0 and len(list(world.state.glob("templates/*"))) == 1
    assert [world.inside("codex hi", name) for name in ("slow", "quick")] == ["codex hi\n"] * 2


def test_the_sweep_removes_the_sandbox_of_a_killed_installation(world):
    publish_agent(world)
    (world.www / "codex.tgz").unlink()
    os.mkfifo(world.www / "codex.tgz")
    installing = world.start([world.program, "run", "codex"])
    read_until(installing.stderr, b"Installing codex")
    installing.kill()
    installing.wait()
    world.sbx("daemon", "sweep")
    assert world.sbx("ls", "-q").stdout == ""


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "opencode"])
def test_an_agent_that_cannot_be_fetched_leaves_nothing(world, agent):
    (world.home / ".npmrc").write_text("registry=https://mirror.test/\n")
    assert "installing the agent failed" in world.fails("run", agent)
    assert world.sbx("ls", "-q").stdout + world.sbx("template", "ls", "-q").stdout == ""
