"""The servers of a made-up internet: DNS, HTTP, HTTPS and a proxy. See world.py."""

import hashlib
import json
import socket
import ssl
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

DIR = Path(sys.argv[1])
PUBLIC = "198.51.100.10"
PROXY_PORT, SILENT_PORT = 3128, 9
SPECIAL = {"loopback.test": "127.0.0.1", "private.test": "10.9.9.9", "own.test": "203.0.113.5"}
released = threading.Event()


def record(**entry):
    with open(DIR / "seen.jsonl", "a") as log:
        log.write(json.dumps(entry) + "\n")


def serve_names(server):
    while True:
        query, client = server.recvfrom(512)
        at, labels = 12, []
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, wants_v4 = ".".join(labels), query[at + 2] == 1
        record(lookup=name)
        address = SPECIAL.get(name, PUBLIC)
        if name == "rebinding.test" and wants_v4:
            SPECIAL[name] = "127.0.0.1"
        answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address)
        head = query[:2] + b"\x81\x80\0\1\0" + bytes([wants_v4]) + bytes(4)
        server.sendto(head + query[12 : at + 5] + (answer if wants_v4 else b""), client)


def copy(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    extensions_map = {".oci": "application/vnd.oci.image.manifest.v1+json"}

    def __init__(self, *args):
        super().__init__(*args, directory=DIR / "www")

    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def note(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers["reached"] = self.connection.getsockname()[:2]
        record(method=self.command, path=self.path, port=self.client_address[1], **headers)

    def do_CONNECT(self):
        self.note()
        host, port = self.path.split(":")
        with socket.create_connection((host, int(port))) as onward:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(self.connection, onward), daemon=True).start()
            copy(onward, self.connection)
        self.close_connection = True

    def do_POST(self):
        self.note()
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200, hashlib.sha256(body).hexdigest().encode())

    def do_GET(self):
        self.note()
        if self.server.server_address[1] == PROXY_PORT:
            self.path = urlsplit(self.path).path
        if self.path == "/":
            self.reply(200, b"hello\n")
        elif self.path == "/redirect":
            self.reply(302, Location="https://other.test/")
        elif self.path.startswith(("/locked", "/v2/")) and "Authorization" not in self.headers:
            self.reply(401, **{"WWW-Authenticate": "Basic"})
        elif self.path == "/release":
            released.set()
            self.reply(200)
        elif self.path.endswith("?held"):
            released.wait()
            super().do_GET()
        elif self.path == "/stream":
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n"
            )
            released.wait()
            self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")
        elif self.path == "/socket":
            self.wfile.write(
                b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
            )
            self.wfile.write(self.rfile.readline().upper())
            self.close_connection = True
        else:
            super().do_GET()


class Server(ThreadingHTTPServer):
    def server_bind(self):
        self.socket.bind(self.server_address)

    def handle_error(self, *args):
        pass


def main():
    names = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(DIR / "server.crt", DIR / "server.key")
    for port in (80, 443, PROXY_PORT):
        server = Server(("0.0.0.0", port), Handler)
        if port == 443:
            server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    # The kernel completes connections to this one, which then stay open.
    with socket.create_server(("0.0.0.0", SILENT_PORT), backlog=2048):
        print("ready", flush=True)
        serve_names(names)


main()
