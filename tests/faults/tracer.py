"""Follows the system calls of an instance's programs, and strikes just before one of them."""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import signal
import struct
from typing import NamedTuple

from harness import PREFIX

IS_SANITIZED = b"libasan" in (PREFIX / "bin/sbx").read_bytes()
libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 4
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p

CONT, DETACH, SYSCALL = 7, 17, 24
GET_EVENT_MESSAGE, SEIZE, INTERRUPT, GET_SYSCALL_INFO = 0x4201, 0x4206, 0x4207, 0x420E
FOLLOW_ALL, WAIT_ALL, CLONE_UNTRACED = 0x1F, 0x40000000, 0x800000
FORKED, SPAWNED, CLONED, EXECUTED = 1, 2, 3, 4
PROGRAMS = ("sbx", "sbxd", "sbx-launch", "sbx-init", "sbx-bridge", "sbx-image", "git")
# Which arguments are paths.
PATHS = {
    **dict.fromkeys(("mkdir", "rmdir", "unlink", "truncate", "execve", "access"), (0,)),
    **dict.fromkeys(("openat", "openat2", "mkdirat", "unlinkat", "mknodat"), (1,)),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), (1, 3)),
    **dict.fromkeys(("rename", "link"), (0, 1)),
}
# A change that others can see, or a step towards one.
CHANGING = {*PATHS, "write", "sendmsg", "bind", "connect", "fsync", "syncfs", "move_mount"}
CHANGING |= {"umount2", "clone", "clone3", "kill", "pidfd_send_signal", "flock", "wait4"}
CHANGING -= {"access", "openat", "openat2"}
# Their number follows from the allocator and the clock, not from the work.
UNCOUNTED = {"mmap", "munmap", "mprotect", "madvise", "brk", "futex", "sched_yield"}


class Call(NamedTuple):
    program: str
    name: str
    nth: int  # Among this program's calls of that name.
    paths: str
    changes: bool

    def __str__(self):
        return f"{self.program} {self.name}({self.paths}) #{self.nth}"


@functools.cache
def call_name(number):
    return (seccomp.seccomp_syscall_resolve_num_arch(0, number) or b"?").decode()


def program_of(pid):
    with contextlib.suppress(OSError):
        name = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
        return "sbx-init" if name == "init" else name


def read_paths(pid, addresses):
    with contextlib.suppress(OSError, OverflowError), open(f"/proc/{pid}/mem", "rb", 0) as memory:
        texts = (os.pread(memory.fileno(), 256, at).partition(b"\0")[0] for at in addresses)
        return b", ".join(texts).decode(errors="replace")
    return ""


class Tracer:
    def __init__(self, programs, visit):
        self.programs, self.visit = programs, visit
        self.known, self.early, self.counts = {}, set(), {}
        self.info = ctypes.create_string_buffer(88)

    def seize(self, pid):
        with contextlib.suppress(FileNotFoundError):
            for thread in map(int, os.listdir(f"/proc/{pid}/task")):
                if libc.ptrace(SEIZE, thread, 0, FOLLOW_ALL) == 0:
                    self.known[thread] = program_of(pid)
                    libc.ptrace(INTERRUPT, thread, 0, 0)
                else:
                    assert ctypes.get_errno() == 3, f"cannot trace {program_of(pid)}"

    def resume(self, pid, passed=0):
        program = self.known[pid] or ""
        is_watched = program in self.programs or (IS_SANITIZED and program.startswith("sbx"))
        libc.ptrace(SYSCALL if is_watched else CONT, pid, 0, passed)

    def on_call(self, pid):
        """Returns whether the visitor has had enough."""
        libc.ptrace(GET_SYSCALL_INFO, pid, len(self.info), ctypes.addressof(self.info))
        if self.info[0] == b"\1":
            number, *arguments = struct.unpack_from("7Q", self.info, 24)
            program, name = self.known[pid], call_name(number)
            # LeakSanitizer is about to trace the process itself.
            if name == "clone" and arguments[0] & CLONE_UNTRACED:
                libc.ptrace(DETACH, pid, 0, 0)
                return False
            if name not in UNCOUNTED and program in self.programs:
                nth = self.counts[program, name] = self.counts.get((program, name), 0) + 1
                changes = name in CHANGING or (name == "openat" and arguments[2] & os.O_CREAT > 0)
                paths = name in PATHS and read_paths(pid, [arguments[i] for i in PATHS[name]])
                if self.visit(pid, Call(program, name, nth, paths or "", changes)):
                    return True
        self.resume(pid)
        return False

    def on_event(self, pid, event):
        if event == EXECUTED:
            self.known[pid] = program_of(pid)
        elif event in (FORKED, SPAWNED, CLONED):
            message = ctypes.c_ulong()
            libc.ptrace(GET_EVENT_MESSAGE, pid, 0, ctypes.addressof(message))
            # What posix_spawn() makes is no program until it has executed one.
            self.known[message.value] = self.known[pid] if event != SPAWNED else None
            if message.value in self.early:
                self.resume(message.value)
        self.resume(pid)

    def follow(self, command):
        while True:
            pid, status = os.waitpid(-1, WAIT_ALL)
            if not os.WIFSTOPPED(status):
                if pid == command:
                    return
            elif pid not in self.known:
                self.early.add(pid)
            elif status >> 16:
                self.on_event(pid, status >> 16)
            elif os.WSTOPSIG(status) != signal.SIGTRAP | 0x80:
                self.resume(pid, os.WSTOPSIG(status))
            elif self.on_call(pid):
                return


def trace(command, others, release, programs, strike):
    """Returns the calls of `programs` until `command` ends, or until strike(pid, call) is true.

    release() lets the command begin. The tracer is a process of its own, whose end lets all go.
    """
    ours, theirs = multiprocessing.Pipe()

    def work():
        calls = []
        tracer = Tracer(programs, lambda pid, call: calls.append(call) or strike(pid, call))
        for pid in (command, *others):
            tracer.seize(pid)
        release()
        tracer.follow(command)
        theirs.send(calls)

    process = multiprocessing.get_context("fork").Process(target=work)
    with ours, theirs:
        process.start()
        theirs.close()
        try:
            assert ours.poll(120), "the command hangs"
            return ours.recv()
        finally:
            process.kill()
            process.join()
