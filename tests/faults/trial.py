"""One fault at one point of one operation, and what has to hold afterwards."""

import difflib
import functools
import os
import re
import shutil
import signal
from typing import NamedTuple

from faults import machine, tracer
from faults.operations import OPERATIONS
from faults.scene import Scene
from harness import is_alive

KILLS = ("kill-caller", "kill-cli", "kill-daemon", "kill-init", "kill-all")
DISK = ("no-blocks", "no-inodes")
DESCRIPTORS = ("descriptors-0", "descriptors-1", "descriptors-2")


class Rehearsal(NamedTuple):
    before: dict
    after: dict


@functools.cache
def rehearse(name):
    """The facts before and after the operation, when nothing goes wrong."""
    with Scene(OPERATIONS[name]) as scene:
        before = scene.observe()
        result = scene.repeat()
        assert result.returncode == 0, result
        after = scene.observe()
        scene.finish()
    return Rehearsal(before, after)


@functools.cache
def calls_of(name):
    with Scene(OPERATIONS[name]) as scene:
        calls, status, said = scene.trace(tracer.PROGRAMS, lambda *_: False)
        scene.note_ids()
    # On a crowded machine, tracing can slow a program past its deadline.
    assert status == 0 or "did not answer" in said, said
    return calls


def victims(scene, fault, caller):
    if fault in ("kill-caller", "kill-cli"):
        return [caller if fault == "kill-caller" else scene.command.pid]
    running = machine.processes()
    if fault == "kill-init":
        return [p.pid for p in running if p.role == "sbx-init" and p.sandbox != scene.job.sandbox]
    return [p.pid for p in running if fault == "kill-all" or p.role == "sbxd"]


def inflict(scene, fault, caller):
    """Returns whether there was anything to strike."""
    kind, detail = fault.split("-")
    if kind == "no":
        machine.fill_disk(detail)
    elif kind == "descriptors":
        machine.exhaust_descriptors(caller, int(detail))
    else:
        machine.kill(pids := victims(scene, fault, caller))
        return bool(pids)
    return True


def differences(facts, *allowed):
    found = ""
    for key, value in facts.items():
        if value not in [each[key] for each in allowed]:
            for each in allowed:
                lines = difflib.unified_diff(each[key].split("\\n"), value.split("\\n"), n=0)
                found += f"\n  {key}: {' '.join(line.strip() for line in lines)[:600]}"
    return found


def attempt(name, fault, program, is_point):
    """Returns whether the fault struck. Raises AssertionError if it did harm."""
    before, after = rehearse(name)
    with Scene(OPERATIONS[name]) as scene:
        struck = scene.top / "struck"
        struck.touch()

        def strike(pid, call):
            if is_point(call) and inflict(scene, fault, pid):
                struck.chmod(0)
            return is_point(call)

        _, status, said = scene.trace([program], strike)
        if struck.stat().st_mode & 0o777:
            scene.note_ids()
            return False
        if fault == "kill-all":
            machine.halt()
        machine.settle()
        machine.relieve()
        scene.note_ids()
        try:
            judge(scene, fault, status, said, before, after)
        except AssertionError as error:
            raise AssertionError(f"status {status}, {said!r}: {error}") from None
    return True


def follow_warnings(scene, said):
    """Some commands go on when their git fails, and name what is amiss. Returns whether one did."""
    kept = re.findall(r"warning: the workspace of 'demo' stays in (\S+),", said)
    for path in kept:
        assert os.listdir(path)
        shutil.rmtree(path)
    return kept or re.search("warning: .*(cannot remove the remote|gets no git identity)", said)


def judge(scene, fault, status, said, before, after):
    assert status >= 0 or (status == -signal.SIGKILL and fault in KILLS), "it crashed"
    assert status <= 0 or said or fault in KILLS, "it failed in silence"
    if fault in DISK + DESCRIPTORS + ("kill-caller",) and follow_warnings(scene, said):
        return scene.finish()
    facts = scene.observe()
    wrong = differences(facts, after) if status == 0 else differences(facts, before, after)
    assert not wrong, f"half done:{wrong}"
    if fault != "kill-all" and before["other"] == after["other"]:
        assert is_alive(scene.job.pid), "another sandbox's job has ended"
    if facts != after or before == after:
        again = scene.repeat()
        assert again.returncode == 0, f"it cannot be repeated: {again.stderr}"
        assert not (wrong := differences(scene.observe(), after)), f"when repeated:{wrong}"
    scene.finish()
