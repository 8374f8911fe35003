"""A server as a case sees it. Cases name neither a host nor a program."""

import contextlib
import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import paramiko

from harness import TIMEOUT, read_until, wait_until

from . import peer, reference
from .wire import Wire

SSH_DIR = Path(os.environ.get("SBX_TEST_SSH_DIR", "/usr/bin"))
DIAL = "/usr/bin/python3 -IS /tmp/peer.py dial"
# What ssh prints as it turns from the fast lane to the ProxyCommand.
FALLBACK = re.compile(
    rb"Master refused .*the fast lane leaves .*\n|.*master forward request failed\r\n"
)
# What a case has left in the home, which is then emptied but for its start-up files.
SWEEP = r"""
    shopt -s nullglob
    set -- *
    [ $# = 0 ] && exit
    find "$@" -printf '%p %y %m %l\n' | sort
    find "$@" -type f -readable -exec cksum {} + | sort
    rm -rf -- "$@"
"""


class Target:
    """`connect` returns a socket to the server, and `key` is a file of a key that it admits."""

    def __init__(self, instance, host, connect, key):
        self.instance, self.host, self.connect = instance, host, connect
        self.key = paramiko.Ed25519Key.from_private_key_file(str(key))
        self.key_file = key
        self.is_sbx = host != reference.HOST
        self.is_lane = ".fast." in host
        self.local = None
        self.cleanup = contextlib.ExitStack()
        self.control = self.wire()
        upload = self.control.start("cat >/tmp/peer.py").write(Path(peer.__file__).read_bytes())
        assert upload.eof().finish() == (0, b"", b"")
        self.control.start("/usr/bin/python3 -IS /tmp/peer.py serve").expect(b"ready\n")
        instance.clients.append(self.cleanup.pop_all())

    def observe(self, action):
        """Runs a case in an empty local folder. Returns its result and its effects on the home."""
        self.local = Path(tempfile.mkdtemp(dir=self.instance.top))
        # For the local ends of forwards, so that cases can use the same ports at the same time.
        self.loopback = "127.%d.%d.%d" % tuple(random.randint(1, 254) for _ in range(3))
        try:
            with self.cleanup:
                result = action(self)
        except Exception as error:
            raise AssertionError(f"on {self.host}: {error!r}") from error
        finally:
            effects = self.sh(SWEEP)
            shutil.rmtree(self.local)
        return result, effects

    # A connection of its own looks at the server from the side.

    def sh(self, script):
        status, out, err = self.control.run(script)
        assert status == 0, (script, err)
        return out

    def holds(self, script):
        return self.control.run(script)[0] == 0

    def wait_for(self, script):
        return wait_until(lambda: self.holds(script), script)

    def wait_for_file(self, name):
        self.wait_for(f"test -s {name}")
        return self.sh(f"cat {name}")

    def wait_for_death(self, pid):
        return self.wait_for(f"! kill -0 {int(pid)}")

    def make_gate(self):
        """After this, `read <gate` waits for open_gate()."""
        self.sh("mkfifo gate")

    def open_gate(self):
        self.sh("echo >gate")

    # OpenSSH's clients.

    def argv(self, program, *args):
        """`{host}` in an argument is the server."""
        own = [] if program == "ssh" else ["-S", SSH_DIR / "ssh"]
        return self.instance.client(
            SSH_DIR / program, *own, *(str(arg).replace("{host}", self.host) for arg in args)
        )

    def run(self, program, *args, **options):
        """Returns the status, stdout and stderr."""
        done = self.instance.run(
            self.argv(program, *args), check=False, text=False, cwd=self.local, **options
        )
        said = FALLBACK.sub(b"", done.stderr).replace(self.host.encode(), b"{host}")
        return done.returncode, done.stdout, said

    def ssh(self, command, *flags, **options):
        return self.run("ssh", *flags, self.host, *filter(None, [command]), **options)

    def spawn(self, argv, **options):
        child = self.instance.start(argv, cwd=self.local, **options)
        self.cleanup.callback(self.reap, child)
        return child

    def reap(self, child):
        child.kill()
        child.wait()
        for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
            pipe.close()

    def start(self, command, *flags, **options):
        return self.spawn(self.argv("ssh", *flags, self.host, *filter(None, [command])), **options)

    def hold(self, *flags, **options):
        """An ssh whose forwards are in place, and which stays until its stdin is closed."""
        child = self.start("echo ready; cat", "-oExitOnForwardFailure=yes", *flags, **options)
        read_until(child.stdout, b"ready\n")
        return child

    def master(self, *flags, **options):
        """Starts a ControlMaster with no session, and returns the flag that uses it."""
        self.start(None, "-MN", "-Smaster", *flags, stdin=subprocess.DEVNULL, **options)
        wait_until((self.local / "master").exists, "the master")
        return "-Smaster"

    # Other clients, and local ends of forwards.

    def handshake(self, compress=False, **options):
        transport = paramiko.Transport(self.connect(), **options)
        self.cleanup.callback(transport.close)
        transport.use_compression(compress)
        transport.start_client(timeout=TIMEOUT)
        return transport

    def transport(self, **options):
        transport = self.handshake(**options)
        transport.auth_publickey("agent", self.key)
        return transport

    def wire(self, **options):
        return Wire(self.transport(**options))

    def local_service(self, handler):
        """Serves on the test's loopback, and returns `host:port`."""
        listener = socket.create_server(("127.0.0.1", 0))
        self.cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        peer.serve(listener, handler)
        return "%s:%d" % listener.getsockname()

    def local_port(self, port):
        return self.cleanup.enter_context(socket.create_connection((self.loopback, port), TIMEOUT))

    def local_socket(self, name):
        connection = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(TIMEOUT)
        connection.connect(str(self.local / name))
        return connection

    def agent(self):
        """Starts an ssh-agent that holds one key, and returns the variables that reach it."""
        env = {"SSH_AUTH_SOCK": str(self.local / "agent")}
        read_until(self.spawn(["ssh-agent", "-Ds", "-a", env["SSH_AUTH_SOCK"]]).stdout, b"\n")
        self.instance.run(["ssh-add", self.key_file], env=env)
        return env
