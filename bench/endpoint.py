"""The far end of a forward. It prints its port; a client sends a count and gets that many bytes."""

import socket
import sys
import threading

BLOCK = bytes(1 << 20)


def serve(listener: socket.socket) -> None:
    while True:
        client, _ = listener.accept()
        with client:
            left = int(client.recv(32) or 0)
            while left > 0:
                left -= client.send(memoryview(BLOCK)[:left])


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(listener,), daemon=True).start()
    print(listener.getsockname()[1], flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
