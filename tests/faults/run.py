"""Runs seeded trials, each a fault just before a random system call of an operation.

A trial is a number, or OPERATION:FAULT:PROGRAM:PATTERN for the first call that matches the pattern.
"""

import argparse
import collections
import contextlib
import os
import random
import re
import subprocess
import sys
import time

from faults import machine
from faults.operations import OPERATIONS
from faults.trial import DESCRIPTORS, DISK, KILLS, attempt, calls_of

KINDS = {"kill": KILLS + ("kill-caller",) * 4, "disk": DISK, "descriptors": DESCRIPTORS}


def draw(chance, name, kind):
    calls = calls_of(name)
    program = chance.choice(["sbx", *sorted({call.program for call in calls})])
    calls = [call for call in calls if call.program == program]
    # Most calls only read, and a fault before any of a run of those has the same effect.
    if kind != "descriptors" and chance.random() < 0.8:
        calls = [call for call in calls if call.changes] or calls
    fault = chance.choice(KINDS[kind])
    # Git itself, killed, leaves its lock files here as it does anywhere.
    if program == "git" and fault in ("kill-caller", "kill-all"):
        fault = "kill-cli"
    return fault, chance.choice(calls)


def numbered(seed, kind, number):
    """Yields points to try, since a call that depends on timing may not come again."""
    names = sorted(OPERATIONS)
    random.Random(seed).shuffle(names)
    name, chance = names[number % len(names)], random.Random(f"{seed} {kind} {number}")
    for _ in range(50):
        fault, point = draw(chance, name, kind)
        yield name, fault, point.program, lambda call: call[:3] == point[:3], point


def named(text):
    name, fault, program, pattern = text.split(":", 3)
    yield name, fault, program, lambda call: re.search(pattern, str(call)), pattern


def run(label, points):
    """Returns the fault that did no harm, or "failed"."""
    trying = "the rehearsal"
    try:
        for name, fault, program, is_point, point in points:
            trying = f"{name}, {fault} before {point}"
            if attempt(name, fault, program, is_point):
                return fault
        raise AssertionError("that point never came")
    except (AssertionError, subprocess.TimeoutExpired) as error:
        print(f"FAILED {label}: {trying}: {error}", file=sys.stderr)
        return "failed"


def work(options):
    """Jobs share out the operations, so that each is rehearsed once."""
    machine.begin()
    deadline = time.monotonic() + options.seconds
    for text in options.points[options.job :: options.jobs]:
        print(run(text, named(text)))
    for kind in KINDS:
        for number in range(*map(int, getattr(options, kind).split(":"))):
            is_ours = number % len(OPERATIONS) % options.jobs == options.job
            if is_ours and time.monotonic() < deadline:
                label = f"--seed {options.seed} --{kind} {number}:{number + 1}"
                print(run(label, numbered(options.seed, kind, number)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    for kind in KINDS:
        parser.add_argument(f"--{kind}", default="0", metavar="[FIRST:]END", help="these trials")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default="inf", help="begin no trial after this")
    parser.add_argument("--job", type=int, help=argparse.SUPPRESS)
    parser.add_argument("points", nargs="*")
    options = parser.parse_args()
    if options.job is not None:
        return work(options)
    counts = collections.Counter()
    with contextlib.ExitStack() as stack:
        lines = [("faults.run", f"--job={job}", *sys.argv[1:]) for job in range(options.jobs)]
        for job in [stack.enter_context(machine.boot(*line)) for line in lines]:
            counts.update(job.communicate()[0].decode().split() + ["failed"] * bool(job.returncode))
    failed = counts.pop("failed", 0)
    print(", ".join(f"{count} {fault}" for fault, count in sorted(counts.items())))
    print(f"{counts.total()} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
