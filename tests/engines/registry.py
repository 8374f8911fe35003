"""A registry on loopback, which has the BusyBox image under any name and counts what is asked."""

import gzip
import hashlib
import json
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import images

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
TLS_HANDSHAKE = b"\x16"


class Handler(BaseHTTPRequestHandler):
    def handle(self):
        """Clients try TLS first."""
        if self.connection.recv(1, socket.MSG_PEEK) != TLS_HANDSHAKE:
            return super().handle()
        self.connection.recv(65536)
        self.connection.sendall(b"HTTP/1.0 400 Bad Request\r\n\r\n")

    def do_HEAD(self):
        self.server.asked.append(self.path)
        kind, digest = self.path.split("/")[-2:]
        if kind == "manifests":
            digest = self.server.manifest["digest"]
        body = self.server.blobs.get(digest, b"{}")
        self.send_response(200)
        self.send_header("Content-Type", MANIFEST if kind == "manifests" else "application/json")
        self.send_header("Content-Length", len(body))
        self.send_header("Docker-Content-Digest", digest)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    def __init__(self, scratch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address, self.asked, self.blobs = f"127.0.0.1:{self.server_port}", [], {}
        images.write("busybox", scratch / "image.tar")
        with tarfile.open(scratch / "image.tar") as archive:
            config = json.load(archive.extractfile("config.json"))
            layer = gzip.compress(archive.extractfile("layer.tar").read(), 1)
        config["config"]["Env"].append(f"PULLED_FROM={self.address}")
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.add("config.v1+json", json.dumps(config).encode()),
            "layers": [self.add("layer.v1.tar+gzip", layer)],
        }
        self.manifest = self.add("manifest.v1+json", json.dumps(manifest).encode())
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, kind, blob):
        digest = f"sha256:{hashlib.sha256(blob).hexdigest()}"
        self.blobs[digest] = blob
        kind = f"application/vnd.oci.image.{kind}"
        return {"mediaType": kind, "digest": digest, "size": len(blob)}

    def close(self):
        self.shutdown()
        self.server_close()
