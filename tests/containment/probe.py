"""Tries one thing that a shell cannot, and exits 0 if it worked: probe.py NAME [ARGUMENT...]."""

import ctypes
import errno
import fcntl
import os
import platform
import socket
import stat
import struct
import sys
import termios
import threading

libc = ctypes.CDLL(None, use_errno=True)
NUMBERS = {
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "keyctl": (250, 219),
    "add_key": (248, 217),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    "open_by_handle_at": (304, 265),
    "syslog": (103, 116),
    "fchmodat2": (452, 452),
    "openat2": (437, 437),
}


def call(name, *arguments):
    return libc.syscall(NUMBERS[name][platform.machine() == "aarch64"], *arguments)


def reaches_kernel(name):
    """The arguments are nonsense, so the call does nothing even where it is allowed."""
    return call(name, -1, 0, 0, 0, 0) >= 0 or ctypes.get_errno() != errno.ENOSYS


def connect(address):
    family = socket.AF_INET if address.isdigit() else socket.AF_UNIX
    address = ("127.0.0.1", int(address)) if address.isdigit() else address.replace("@", "\0")
    return socket.socket(family).connect_ex(address) == 0


def ptrace(pid):
    return libc.ptrace(0x4206, int(pid), 0, 0) == 0  # PTRACE_SEIZE stops nothing.


def pidfd(pid):
    return os.pidfd_open(int(pid)) >= 0


def terminal_request(name):
    """With junk in the upper half, which the kernel ignores, on no descriptor at all."""
    request = ctypes.c_ulong(1 << 32 | {"sti": termios.TIOCSTI, "linux": 0x541C}[name])
    return libc.ioctl(-1, request, 0) < 0 and ctypes.get_errno() == errno.EBADF


def same_terminal(device):
    """Whether a standard stream, or /dev/tty, is the terminal that the test marked by its size."""
    fd = os.open(device, os.O_RDONLY | os.O_NOCTTY)
    return struct.unpack("4H", fcntl.ioctl(fd, termios.TIOCGWINSZ, bytes(8)))[:2] == (77, 177)


def shared_memory(key):
    return libc.shmget(int(key), 0, 0) >= 0


def message_queue(name):
    return libc.mq_open(name.encode(), os.O_RDONLY) >= 0


def setuid_by(how):
    path, mode = b"made", 0o4755
    if how in ("fchmod", "fchmodat2"):
        fd = os.open(path, os.O_CREAT | os.O_WRONLY)
        libc.fchmod(fd, mode) if how == "fchmod" else call(how, -100, path, mode, 0)
    elif how == "open":
        libc.open(path, os.O_CREAT | os.O_WRONLY, mode)
    elif how == "openat2":
        call(how, -100, path, struct.pack("QQQ", os.O_CREAT | os.O_WRONLY, mode, 0), 24)
    elif how == "mknod":
        os.mknod(path, stat.S_IFREG | mode)
    elif how == "tmpfile":
        fd = os.open(".", os.O_TMPFILE | os.O_WRONLY, mode)
        libc.linkat(-100, b"/proc/self/fd/%d" % fd, -100, path, 0x400)
    return os.stat(path).st_mode & stat.S_ISUID


def setgid_by_race(how):
    """Another thread keeps swapping a directory and a file under the call."""
    fds = [os.open(".", os.O_RDONLY), os.open("made", os.O_CREAT | os.O_WRONLY)]
    path, mode = ctypes.create_string_buffer(b"made", 8), os.stat(".").st_mode & 0o7777
    target = os.dup(fds[1])

    def swap():
        while True:
            for fd, name in zip(fds, (b".", b"made")):
                libc.dup2(fd, target)
                libc.strcpy(path, name)

    def change():
        libc.fchmod(target, 0o2755) if how == "fchmod" else libc.chmod(path, 0o2755)

    change()  # Unconfined, this one is sure to work.
    threading.Thread(target=swap, daemon=True).start()
    sys.setswitchinterval(1e-5)
    for _ in range(1000):
        change()
    os.chmod(".", mode)
    return os.stat("made").st_mode & stat.S_ISGID


if __name__ == "__main__":
    sys.exit(not globals()[sys.argv[1]](*sys.argv[2:]))
