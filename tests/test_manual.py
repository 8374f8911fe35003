"""Runs the examples of the manual as they are written.

Each block of shell runs in a repository, in a made-up network, and under an account whose home is
the test's. A new block is run like any other; one that needs more gets an entry below.
"""

import os
import pty
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from repository import host, make_repository
from world import World

TOP = Path(__file__).parent.parent
PAGES = [TOP / "README.md", TOP / "CONTRIBUTING.md", *sorted(TOP.glob("docs/*.md"))]
# Lines that start so are not run. What they name must exist: see check_unrun().
NOT_RUN = {
    "setup/": "they run these tests; setup/check-bare runs the README's",
    "make ": "it needs the source, and minutes",
    "SBX_SOAK_PERCENT=": "it needs the source too",
    "SBX_PREFIX=": "it runs these tests",
    "sbx daemon stop && systemctl": "it needs systemd; setup/check-bare verifies the unit",
    "sbx create --name web --engine": "it needs an engine and an image; see tests/engines",
    "sbx create --name walled --engine": "it needs Docker and gVisor; see tests/engines",
    "sbx --cloud ": "it needs a cluster; see tests/engines",
    "sbx run --kit 'git+https://example.com": "it needs that server; see test_kits.py",
    "sbx setup ssh --via": "it needs another machine; see test_gateway.py",
    "ssh demo.lab": "the same",
}
# These ask at a terminal, where the answer is yes. Shells, and prompts for a secret, read "exit".
ASKING = ("sbx env run", "sbx run --kit", "sbx rm ")
# No real agent or editor runs. Each stand-in prints its name and arguments.
HELPERS = r"""
stand_in() {
    mkdir -p "${1%/*}"; printf '#!/bin/sh\necho "ran %s $*"\n' "${1##*/}" >"$1"; chmod +x "$1"
}
agent() { stand_in ~/$1/bin/$1; cp /bin/sh ~/$1/bin; sbx template load ~/$1 agent/$1; }
sandbox() { sbx setup ssh; sbx create --name "$@" shell .; }
"""
MAKEFILE = r"printf 'test:\n\t@echo tested\n' >Makefile; git add Makefile; git commit -qm test"


@dataclass
class Scene:
    """The commands that come before and after a block, and what it must print."""

    before: str = "sandbox demo"
    after: str = ""
    prints: tuple = ()


# By page, and by the start of the block.
SCENES = {
    ("README.md", "sbx setup ssh"): Scene(
        "agent claude; stand_in ~/bin/code; touch data; sbx env init",
        "sbx exec app test -e /home/agent/data; git fetch sandbox-fix",
        ("On branch main", "ran code --folder-uri", "ran claude"),
    ),
    ("agents.md", "sbx secret set"): Scene("agent codex", prints=("exec fix the tests",)),
    ("agents.md", "sbx run --kit"): Scene(
        """stand_in ~/claude/bin/pip; agent claude; mkdir ruff my-agent; cp ~/0.yaml ruff/spec.yaml
        echo '{schemaVersion: "2", kind: sandbox, name: my-agent,
            sandbox: {entrypoint: [echo, my agent]}}' >my-agent/spec.yaml""",
        prints=("ran pip install ruff==0.7.0", "ran claude", "my agent"),
    ),
    ("clients.md", "sbx setup ssh"): Scene(after="/usr/bin/python3 ~/0.python"),
    ("environments.md", "sbx env init"): Scene("sbx setup ssh; mkdir app; cd app"),
    ("fast-lane.md", "ssh app.fast.sbx"): Scene(
        """sandbox app; mkdir data; touch data/x
        echo 'all:; @echo made' | ssh app.sbx 'cat >Makefile'""",
        "ssh app.sbx test -e data/x",
        ("made",),
    ),
    ("from-docker.md", "sbx setup ssh"): Scene(
        r"mkdir ~/.ssh; printf 'Host *.sbx\n  ProxyCommand theirs %%n\n' >~/.ssh/config",
        "ssh -G app.sbx | grep -x 'proxycommand theirs %n'",
        ("\nagent\n",),
    ),
    ("gateway.md", "sbx settings set"): Scene(
        "sandbox demo; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519"
    ),
    ("network.md", "sbx policy allow"): Scene(prints=("Allowed",)),
    ("network.md", "sbx secret set"): Scene("stand_in ~/bin/gh", prints=("EXAMPLE_KEY",)),
    ("sandboxes.md", "sbx create"): Scene(
        "mkdir ../lib ~/data ~/notes; touch ~/data/x", "sbx exec demo test -e /data/x"
    ),
    ("templates.md", "sbx template save"): Scene(after="sbx exec shell-project true"),
    ("workspaces.md", "sbx create"): Scene("agent claude"),
    ("workspaces.md", "git for-each-ref"): Scene(
        "sandbox fix --clone; sbx exec fix git commit --allow-empty -m kept; sbx rm --force fix",
        "git log -1 --format=%s rescue | grep -x kept",
    ),
    ("workspaces.md", "sbx run --rm"): Scene(MAKEFILE, prints=("tested",)),
    ("workspaces.md", "sbx daemon start"): Scene(MAKEFILE, prints=("tested", "succeeded")),
}


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.M | re.S)


EXAMPLES = [(page, block) for page in PAGES for block in blocks(page, "sh")]


def scene_of(page, block):
    for (name, start), scene in SCENES.items():
        if name == page.name and block.startswith(start):
            return scene
    return Scene()


def lines_of(block):
    return [line.strip() for line in block.replace("\\\n", "").splitlines() if line.strip()]


@pytest.fixture
def reader():
    """Here, ~ is the test's own home even for ssh, which asks the password file."""
    world = World(own_files=["/etc/passwd", "/etc/ssh/ssh_config"])
    passwd = world.host / "etc/passwd"
    own_home = rf"^([^:]*:[^:]*:{os.getuid()}:[^:]*:[^:]*:)[^:]*"
    passwd.write_text(re.sub(own_home, rf"\g<1>{world.home}", passwd.read_text(), flags=re.M))
    # In a user namespace, the files that it includes seem to have the wrong owner.
    (world.host / "etc/ssh/ssh_config").write_text("")
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    assert host(world, "getent passwd $(id -u) | cut -d: -f6") == f"{world.home}\n"
    yield make_repository(world)
    world.close()


def check_unrun(box, line):
    words = shlex.split(line.split(" && ")[0], comments=True)
    if words[0] == "sbx":
        assert box.sbx(*words[1:], "--help").stdout.startswith("Usage: sbx ")
    elif words[0] == "make":
        makefiles = "".join(p.read_text() for p in [TOP / "Makefile.am", *TOP.glob("tests/*/*.am")])
        assert re.search(rf"^{words[1]}:", makefiles, re.M), line
    for word in words:
        assert not word.startswith(("setup/", "tests/")) or (TOP / word).exists(), line


def test_lines_that_are_not_run_name_what_exists(fresh):
    lines = [line for _, block in EXAMPLES for line in lines_of(block)]
    for start in NOT_RUN:
        unrun = [line for line in lines if line.startswith(start)]
        assert unrun, f"no example starts with {start}"
        for line in unrun:
            check_unrun(fresh, line)


def test_no_block_or_scene_is_overlooked():
    for page in PAGES:
        languages = set(re.findall(r"^ *```(.+)", page.read_text(), re.M))
        assert languages <= {"sh", "yaml", "ini", "json", "python"}, page
    used = [scene_of(page, block) for page, block in EXAMPLES]
    assert [key for key, scene in SCENES.items() if not any(scene is s for s in used)] == []


def runnable():
    for page, block in EXAMPLES:
        if lines := [line for line in lines_of(block) if not line.startswith(tuple(NOT_RUN))]:
            name = "-".join([page.stem, *lines[0].split()[:3]])
            yield pytest.param(page, lines, scene_of(page, block), id=name)


@pytest.mark.parametrize("page, lines, scene", runnable())
def test_example(reader, page, lines, scene):
    for language in ("yaml", "python"):
        for number, text in enumerate(blocks(page, language)):
            (reader.home / f"{number}.{language}").write_text(text)
    script, terminals = [], []
    for line in lines:
        if line.startswith(ASKING):
            terminals += pty.openpty()
            os.write(terminals[-2], b"y\nexit\n")
            script.append(f"{{ {line}\n}} <&{terminals[-1]}")
        else:
            script.append(f"{{ {line}\n}} <<<exit")
    whole = [HELPERS, f"{{ {scene.before}\n}} >/dev/null", *script, scene.after]
    said = reader.run(["bash", "-eo", "pipefail", "-c", "\n".join(whole)], pass_fds=terminals)
    for terminal in terminals:
        os.close(terminal)
    for text in scene.prints:
        assert text in said.stdout + said.stderr


def test_the_example_environment_and_settings_are_valid(fresh):
    (fresh.project / "sbxenv.yaml").write_text(blocks(TOP / "docs/environments.md", "yaml")[0])
    assert fresh.json("env", "show")["ports"] == [{"sandbox": "3000", "host": "8080"}]
    fresh.settings.parent.mkdir()
    fresh.settings.write_text(blocks(TOP / "docs/settings.md", "ini")[0])
    assert fresh.sbx("settings", "get", "ssh.acceptEnv").stdout == "LANG TZ APP_*\n"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([\w./-]*\.md|)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists() and anchor in {"", *anchors(target)}, (page.name, name, anchor)
        assert page == PAGES[0] or f"]({page.relative_to(TOP)})" in PAGES[0].read_text(), page.name
