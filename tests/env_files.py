"""Writing environment files, and answering the questions of sbx env."""

import contextlib
import os
import pty
import shutil
from pathlib import Path

from harness import TIMEOUT, read_until

HEAD = 'schemaVersion: "1"\nagent: shell\nname: demo\n'
EXAMPLES = Path(__file__).parent.parent / "examples"


def write(sbx, text, name="sbxenv.yaml", head=HEAD):
    path = sbx.project / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(head + text)
    return path


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def copy_example(sbx, name):
    shutil.copytree(EXAMPLES / name, sbx.project, dirs_exist_ok=True)


def names(sbx):
    return sbx.sbx("ls", "-q").stdout.split()


def notes(sbx):
    """The words that host commands have added to ~/notes."""
    path = sbx.home / "notes"
    return path.read_text().split() if path.exists() else []


class Dialogue:
    def __init__(self, child, keyboard):
        self.child, self.keyboard = child, keyboard

    def question(self):
        """All that is printed up to the next question."""
        return read_until(self.child.stderr, b"[y/N] ").decode()

    def answer(self, text):
        os.write(self.keyboard, f"{text}\n".encode())

    def finish(self, status=0):
        """The rest of stdout and stderr. A question that was not expected gets no for an answer."""
        self.answer("n")
        output, errors = self.child.communicate(timeout=TIMEOUT)
        assert self.child.returncode == status and b"[y/N]" not in errors, (output, errors)
        return (output + errors).decode()


@contextlib.contextmanager
def at_terminal(sbx, *args):
    keyboard, terminal = pty.openpty()
    try:
        yield Dialogue(sbx.start([sbx.program, "env", *args], stdin=terminal), keyboard)
    finally:
        os.close(keyboard)
        os.close(terminal)


def ask(sbx, *args, answers="y", status=0):
    """Runs sbx env at a terminal, expecting one question for each answer, and returns those."""
    questions = []
    with at_terminal(sbx, *args) as dialogue:
        for answer in answers:
            questions.append(dialogue.question())
            dialogue.answer(answer)
        dialogue.finish(status)
    return questions


def marked(plan):
    """The lines of a plan that have a mark in their margin."""
    return [line for line in plan.splitlines() if line[:2] in ("+ ", "~ ", "- ", "> ", "! ")]
