#!/usr/bin/python3
"""Plays an editor's server in a sandbox: `stand_in_server.py PORT`.

It prints its port once it listens, and goes into the background. Each line that it receives comes
back behind a token that is new with every start.
"""

import os
import socketserver
import sys

TOKEN = os.urandom(8).hex().encode()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(TOKEN + b" " + line)


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 64


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[1])), Handler)
    print(server.server_address[1], flush=True)
    # It leaves the session before the command ends, so the terminal's hang-up cannot reach it.
    detached, still_attached = os.pipe()
    if os.fork() != 0:
        os.close(still_attached)
        os.read(detached, 1)
        os._exit(0)
    os.setsid()
    for fd in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)
    os.close(still_attached)
    server.serve_forever()
