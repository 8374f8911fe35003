"""An instance with a user's files and a second sandbox, and all that can be observed of it."""

import json
import os
import re
import shutil
import socket
import subprocess

from faults import machine, tracer
from harness import SANITIZER_REPORTS, TIMEOUT, Instance
from repository import host, make_repository, snapshot

SET_UP = """mkdir -p ../extra ../tree/bin; echo data >../extra/data; touch ../tree/bin/sh
sbx setup ssh --config ../ssh_config
sbx create --name other shell; sbx exec other sh -c 'echo own >~/kept; : >~/its-own
sleep 999 >&- 2>&- &'"""
LOOK = """grep -rs --exclude-dir=.git --exclude='.sbx-*' . ~/kept /srv/kept /extra . | sort
grep -c ' /extra ' /proc/self/mountinfo; ls /tmp/started 2>&1; echo $COLOUR ${GH_TOKEN:+token}"""
GIT = """git config --get-regexp '^remote' | wc -l
git for-each-ref --format='%(refname) %(subject)' refs/sandboxes; echo
git for-each-ref --format='%(refname) %(subject)' refs/heads; find .git -name '*.lock'"""
# These differ from one run to the next.
VOLATILE = re.compile(r'\d{4}-\d\d-\d\dT[\d:]+Z|\b[0-9a-f]{32}\b|(?<=demo\.)[0-9a-f]{8}|"pid": \d+')


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Scene(Instance):
    def __init__(self, operation):
        super().__init__()
        self.operation, self.mounts, self.ids = operation, machine.mounts(), set()
        # Asking npm and pip for their registries would take longer than all else.
        self.env |= dict.fromkeys(("NPM_CONFIG_REGISTRY", "PIP_INDEX_URL"), "http://mirror.test/")
        machine.halt()
        make_repository(self)
        host(self, f"{SET_UP}\n{operation.before}")
        self.at_first = machine.settle()
        self.stopped = [row["name"] for row in self.list() if row["status"] == "stopped"]
        (self.job,) = (process for process in self.at_first if process.role == "sleep")

    def list(self):
        result = self.sbx("ls", "--json")
        assert result.stderr == "", result.stderr
        rows = json.loads(result.stdout)
        self.ids |= {row["id"] for row in rows}
        return rows

    def trace(self, programs, strike):
        """Runs the operation. Returns the calls that were seen, its status and its errors."""
        argv = ["sh", "-c", f"read go && exec </dev/null sbx {self.operation.command}"]
        self.command = child = self.start(argv, stdout=subprocess.DEVNULL)
        others = [
            process.pid
            for process in self.at_first
            if process.role in tracer.PROGRAMS and process.sandbox != self.job.sandbox
        ]
        calls = tracer.trace(child.pid, others, lambda: child.stdin.write(b"\n"), programs, strike)
        said = child.communicate(timeout=TIMEOUT)[1].decode(errors="replace")
        return calls, child.returncode, said

    def repeat(self):
        for name in self.stopped:
            self.sbx("stop", name, check=False)
        return self.run(["sh", "-c", f"sbx {self.operation.command}"], check=False)

    def leftovers(self, rows):
        records = [path.read_text() for path in self.state.glob("sandboxes/*/sandbox.json")]
        found = [*self.state.glob("scratch/*"), *self.state.glob("pending/*")]
        for folder, folders, files in os.walk(self.root):
            is_inside = folder.startswith(f"{self.state}/sandboxes/") and "home" in folders
            folders[:] = [] if is_inside else folders
            found += [f"{folder}/{name}" for name in folders + files if name.startswith(".sbx-")]
        found += [path for path in self.state.glob("copies/*") if path.name not in str(records)]
        for path in self.state.glob("templates/*"):
            if '"name"' not in (path / "template.json").read_text():
                found += [path] * (path.name not in str(records))
        found += [p for p in self.state.glob("sandboxes/*") if p.name not in str(rows)]
        return found + machine.cgroups(self.ids - {row["id"] for row in rows})

    def look_into(self, name):
        """A bridge that was lost stays so until the next start, if the user is told."""
        inside = self.sbx("exec", name, "sh", "-c", LOOK)
        if "was taken" in self.sbx("port", "ls", name).stderr:
            self.sbx("stop", name)
            inside = self.sbx("exec", name, "sh", "-c", LOOK)
        assert re.fullmatch("(warning: the guard of git was killed.*\n)?", inside.stderr), inside
        folder = self.state / "sandboxes" / name
        return {
            "inside": inside.stdout,
            "record": (folder / "sandbox.json").read_text(),
            "rules": [path.read_text() for path in folder.glob("policy.json")],
        }

    def observe(self):
        """Returns facts, each of which an operation has to change whole or not at all."""
        machine.settle()
        self.sbx("ls")
        rows = self.list()
        assert not (left := self.leftovers(rows)), f"left over: {left}"
        facts = {row["name"]: self.look_into(row["name"]) for row in rows}
        running = [process for process in machine.settle() if process.role != "sleep"]
        remote, rest = host(self, GIT).split("\n", 1)
        saved, _, facts["git"] = f"\n{rest}".partition("\n\n")
        facts.setdefault("demo", {"saved": saved}).update(remote=remote, port=is_listening(8080))
        for name in ("demo", "other"):
            helpers = sorted(process.role for process in running if process.sandbox == name)
            facts.setdefault(name, {})["helpers"] = helpers
        assert [process.role for process in running].count("sbx-init") == len(rows), running
        assert machine.mounts() == self.mounts
        for listing in ("policy ls", "secret ls", "template ls -q", "settings get ssh.acceptEnv"):
            result = self.sbx(*listing.split())
            lines = (result.stdout + result.stderr).splitlines()
            facts[listing] = [line.split() for line in lines if not re.search("demo|other", line)]
        facts["ssh config"] = self.config.read_text()
        facts["files"] = snapshot(self.project, skip=[".git"])
        facts["extra"] = snapshot(self.root / "extra")
        facts["hook"] = (self.root / "created").exists()
        facts["login"] = [path.read_text() for path in self.state.glob("login.json")]
        return {key: self.steady(value) for key, value in facts.items()}

    def steady(self, fact):
        text = repr(sorted(fact.items()) if isinstance(fact, dict) else fact)
        return VOLATILE.sub("*", text.replace(str(self.top), ""))

    def note_ids(self):
        for path in self.state.glob("sandboxes/*/sandbox.json"):
            self.ids.add(json.loads(path.read_text())["id"])

    def finish(self):
        """Once every sandbox is removed, nothing may be left."""
        host(self, "sbx rm --all --force; sbx daemon stop")
        assert not (left := machine.settle() + self.leftovers([])), f"left at the end: {left}"
        reports = [*self.top.glob("sanitizer*"), *self.state.glob("daemon.log*")]
        said = "".join(path.read_text(errors="replace") for path in reports)
        assert not any(sign in said for sign in SANITIZER_REPORTS), said

    def __enter__(self):
        return self

    def __exit__(self, *_):
        machine.halt()
        machine.relieve()
        for group in machine.cgroups(self.ids):
            for folder in (*group.glob("inner"), group):
                folder.rmdir()
        shutil.rmtree(self.top)
