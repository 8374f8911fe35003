"""
The table of cases, which the cases_*.py modules fill.

A case is a function of a Target, with the value that it must return on sshd and on both lanes of
sbx. The files that it leaves in the home must be the same as well. An intended difference has a
value for each server, and names its row in docs/differences.md.
"""

import random
import re
from typing import Callable, NamedTuple

# How often a case runs if its fault would be a race.
RACY = 6
CASES = {}


class Case(NamedTuple):
    action: Callable
    sshd: object
    sbx: object
    repeat: int = 1
    difference: str = None
    # Where the fast lane differs from sbx: the row in the manual, and the value.
    lane: tuple = None


class Like:
    """Equals any bytes that the pattern matches in full."""

    def __init__(self, pattern):
        self.pattern = pattern

    def __eq__(self, other):
        return isinstance(other, bytes) and bool(re.fullmatch(self.pattern, other, re.DOTALL))

    def __repr__(self):
        return f"Like({self.pattern!r})"


def add(name, entry):
    assert name not in CASES, f"two cases are called {name}"
    CASES[name] = entry


def row(name, action, expected, repeat=1):
    add(name, Case(action, expected, expected, repeat))


def case(expected, repeat=1):
    return lambda action: row(action.__name__, action, expected, repeat)


def command(name, script, out=b"", *, status=0, err=b"", flags="", repeat=1, **options):
    """A row for one run of ssh. Without a script, it asks for a shell."""
    row(name, lambda t: t.ssh(script, *flags.split(), **options), (status, out, err), repeat)


def difference(subject, *, sshd, sbx):
    return lambda action: add(action.__name__, Case(action, sshd, sbx, difference=subject))


def on_the_lane(name, subject, value):
    CASES[name] = CASES[name]._replace(lane=(subject, value))


def noise(size):
    return random.Random(size).randbytes(size)


def numbers(count, newline=b"\n"):
    """What `seq` prints."""
    return b"".join(b"%d%s" % (number, newline) for number in range(1, count + 1))
