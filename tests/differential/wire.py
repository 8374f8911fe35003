"""
A client that sends the connection protocol's messages in any order, and reports all that comes.

paramiko does the transport. Messages are handled only inside Wire.until(), on the caller's thread.
"""

import collections
import contextlib
import functools
import queue
from unittest import mock

import paramiko

from harness import TIMEOUT

GLOBAL_REQUEST, REQUEST_SUCCESS, REQUEST_FAILURE = range(80, 83)
(
    OPEN,
    OPEN_CONFIRMATION,
    OPEN_FAILURE,
    WINDOW_ADJUST,
    DATA,
    EXTENDED_DATA,
    EOF,
    CLOSE,
    REQUEST,
    SUCCESS,
    FAILURE,
) = range(90, 101)
PROHIBITED, CONNECT_FAILED = 1, 2
WINDOW = 2 << 20
PACKET = 32768


def pack(number, *fields):
    message = paramiko.Message()
    message.add_byte(bytes([number]))
    for field in fields:
        {bool: message.add_boolean, int: message.add_int}.get(type(field), message.add_string)(
            field
        )
    return message


class Channel:
    def __init__(self, wire, window, packet):
        self.wire = wire
        self.id = len(wire.channels)
        wire.channels.append(self)
        self.remote_id = self.refusal = self.status = None
        self.out, self.err, self.unsent = bytearray(), bytearray(), bytearray()
        self.replies = collections.deque()
        self.events = []  # "eof", "exit" and "close", as they came.
        self.window, self.packet = window, packet
        self.credit = self.remote_packet = self.unacknowledged = 0
        self.stalled = self.wants_eof = self.eof_sent = self.close_sent = False

    def send(self, number, *fields):
        if not self.close_sent:
            self.wire.send(number, self.remote_id, *fields)

    def tell(self, name, *fields):
        self.send(REQUEST, name, False, *fields)
        return self

    def ask(self, name, *fields):
        """Makes a request, and returns whether it was granted."""
        self.send(REQUEST, name, True, *fields)
        return self.reply()

    def reply(self):
        self.wire.until(lambda: self.replies)
        return self.replies.popleft()

    def pty(self, columns=80, rows=24, pixels=(0, 0), term="xterm", modes=b"\0"):
        return self.ask("pty-req", term, columns, rows, *pixels, modes)

    def write(self, data):
        """Queues data, which goes out as the server's window allows."""
        self.unsent += data
        self.flush()
        return self

    def eof(self):
        self.wants_eof = True
        self.flush()
        return self

    def close(self):
        self.send(CLOSE)
        self.close_sent = True
        return self

    def flush(self):
        while size := min(len(self.unsent), self.credit, self.remote_packet, PACKET):
            self.send(DATA, bytes(self.unsent[:size]))
            del self.unsent[:size]
            self.credit -= size
        if self.wants_eof and not self.unsent and not self.eof_sent:
            self.eof_sent = True
            self.send(EOF)

    def resume(self):
        """Undoes `stalled = True`, which keeps the server's window from being widened."""
        self.stalled = False
        if self.unacknowledged:
            self.send(WINDOW_ADJUST, self.unacknowledged)
        self.window += self.unacknowledged
        self.unacknowledged = 0
        return self

    def expect(self, marker):
        """Takes the output up to and including the marker."""
        self.wire.until(lambda: marker in self.out or "eof" in self.events)
        assert marker in self.out, (marker, self.out, self.err)
        size = self.out.index(marker) + len(marker)
        taken, self.out = bytes(self.out[:size]), self.out[size:]
        return taken

    def wait(self, event):
        self.wire.until(lambda: event in self.events)
        return self

    def finish(self):
        """Waits for the server to close, and returns the status, stdout and stderr."""
        self.wait("close")
        return self.status, bytes(self.out), bytes(self.err)

    def take_data(self, stream, data):
        assert "eof" not in self.events, "data after EOF"
        assert len(data) <= min(self.window, self.packet), "data beyond the window or packet size"
        stream += data
        self.window -= len(data)
        self.unacknowledged += len(data)
        if not self.stalled and self.unacknowledged >= self.window:
            self.resume()

    def take_request(self, message):
        name, _ = message.get_text(), message.get_boolean()
        assert name in ("exit-status", "exit-signal"), name
        self.status = message.get_int() if name == "exit-status" else message.get_text()
        self.note("exit")

    def take_parameters(self, message):
        self.remote_id, self.credit, self.remote_packet = (message.get_int() for _ in range(3))

    def note(self, event):
        assert event not in self.events, f"{event} came twice"
        self.events.append(event)

    def take(self, number, message):
        assert "close" not in self.events, f"message {number} after CLOSE"
        if number == OPEN_CONFIRMATION:
            self.take_parameters(message)
        elif number == OPEN_FAILURE:
            self.refusal = message.get_int()
        elif number == WINDOW_ADJUST:
            self.credit += message.get_int()
            self.flush()
        elif number == DATA:
            self.take_data(self.out, message.get_binary())
        elif number == EXTENDED_DATA:
            assert message.get_int() == 1
            self.take_data(self.err, message.get_binary())
        elif number == REQUEST:
            self.take_request(message)
        elif number == EOF:
            self.note("eof")
        elif number == CLOSE:
            self.note("close")
            self.close()
        else:
            self.replies.append(number == SUCCESS)


class Wire:
    def __init__(self, transport):
        self.transport = transport
        self.inbox = queue.SimpleQueue()
        self.channels = []
        self.replies = collections.deque()
        self.offers = collections.deque()
        transport._handler_table = {
            **transport._handler_table,
            **{number: functools.partial(self.post, number) for number in range(80, 101)},
        }

    def post(self, number, *arguments):
        self.inbox.put((number, arguments[-1]))

    def send(self, number, *fields):
        self.transport._send_user_message(pack(number, *fields))

    @contextlib.contextmanager
    def one_write(self):
        """What is sent within reaches the server together."""
        packets = []
        with mock.patch.object(self.transport.packetizer, "write_all", packets.append):
            yield
        self.transport.packetizer.write_all(b"".join(packets))

    def until(self, condition):
        while not condition():
            try:
                number, message = self.inbox.get(timeout=TIMEOUT)
            except queue.Empty:
                raise AssertionError(f"silence; connected: {self.transport.active}") from None
            if number == OPEN:
                self.take_offer(message)
            elif number in (REQUEST_SUCCESS, REQUEST_FAILURE):
                self.replies.append(message if number == REQUEST_SUCCESS else None)
            elif number != GLOBAL_REQUEST:
                self.channels[message.get_int()].take(number, message)

    def take_offer(self, message):
        channel = Channel(self, WINDOW, PACKET)
        channel.kind = message.get_text()
        channel.take_parameters(message)
        channel.details = message
        self.offers.append(channel)

    def offer(self, accept=True):
        """Answers the next channel that the server opens."""
        self.until(lambda: self.offers)
        channel = self.offers.popleft()
        if accept:
            channel.send(OPEN_CONFIRMATION, channel.id, channel.window, channel.packet)
        else:
            channel.send(OPEN_FAILURE, CONNECT_FAILED, "", "")
        return channel

    def ask(self, name, *fields):
        """Makes a global request. Returns the rest of the reply, or None for a refusal."""
        self.send(GLOBAL_REQUEST, name, True, *fields)
        return self.reply()

    def reply(self):
        self.until(lambda: self.replies)
        return self.replies.popleft()

    def sync(self):
        """Returns once the server has read all that was sent."""
        self.ask("keepalive@openssh.com")

    def listen(self, host="localhost", port=0):
        """Asks for a remote forward. Returns its port, or None."""
        reply = self.ask("tcpip-forward", host, port)
        return reply and (port or reply.get_int())

    def open(self, kind="session", *fields, window=WINDOW, packet=PACKET):
        channel = Channel(self, window, packet)
        self.send(OPEN, kind, channel.id, window, packet, *fields)
        self.until(lambda: channel.remote_id is not None or channel.refusal is not None)
        return channel

    def dial(self, port, host="localhost", **options):
        return self.open("direct-tcpip", host, port, "127.0.0.1", 1, **options)

    def start(self, command, pty=False, **options):
        channel = self.open(**options)
        assert not pty or channel.pty()
        assert channel.ask("exec", command)
        return channel

    def run(self, command):
        return self.start(command).eof().finish()
