"""The gRPC server that one Unity instance calls. Each call stays open until the trainer has its next command."""

import errno
import queue
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc

from sparring_unity.messages import LEAVING, OK, Envelope, Message, parse

SERVICE = "communicator_objects.UnityToExternalProto"
LARGEST_MESSAGE = 2**31 - 1  # Protobuf's own limit.


class LostError(Exception):
    """Unity has crashed, hung or left. The text goes on from the name of the player."""


class Connection:
    """Listens from construction on; port 0 takes a free one. Raises OSError if it cannot."""

    def __init__(self, host: str, port: int) -> None:
        self._inbox: queue.SimpleQueue[bytes | LostError] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._leaving = False
        if port:  # gRPC would print a page of its own, and not tell us the cause.
            socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            ).close()
        self._worker = ThreadPoolExecutor(max_workers=1)
        handler = grpc.unary_unary_rpc_method_handler(self._exchange)
        self._server = grpc.server(
            self._worker,
            handlers=[grpc.method_handlers_generic_handler(SERVICE, {"Exchange": handler})],
            # Without the second, two runs could share a port and get each other's players.
            options=[
                ("grpc.max_receive_message_length", LARGEST_MESSAGE),
                ("grpc.so_reuseport", 0),
            ],
        )
        try:
            self.port: int = self._server.add_insecure_port(
                f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            )
        except RuntimeError as error:
            raise OSError(errno.EADDRINUSE, "gRPC cannot bind it") from error
        self._server.start()

    def receive(self, timeout: float) -> Message:
        """Unity's next message. Raises TimeoutError, LostError or MalformedError."""
        try:
            arrival = self._inbox.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError from None
        if isinstance(arrival, LostError):
            raise arrival
        envelope = parse(Envelope, arrival)
        if envelope.header.status != OK:
            raise LostError("has stopped, and ended the connection.")
        return envelope.output

    def send(self, envelope: Message) -> None:
        envelope.header.status = OK
        self._outbox.put(envelope.SerializeToString())

    def lose(self, cause: str) -> None:
        """Wake `receive` from another thread."""
        self._inbox.put(LostError(cause))

    def say_goodbye(self) -> None:
        """Answer the open call, and any later one, by telling Unity to stop."""
        self._leaving = True
        self._outbox.put(b"")

    def close(self) -> None:
        self.say_goodbye()
        self._server.stop(grace=1).wait()
        self._worker.shutdown()

    def _exchange(self, request: bytes, context: object) -> bytes:
        if not self._leaving:
            self._inbox.put(request)
            if reply := self._outbox.get():
                return reply
        return Envelope(header={"status": LEAVING}).SerializeToString()
