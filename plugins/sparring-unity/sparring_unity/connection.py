"""The gRPC server that one player calls.

In ML-Agents' protocol, Unity is the client. It sends what has happened as the request of a call,
and the call stays open until the trainer has its next command, which is the reply.
"""

import errno
import queue
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc

from sparring_unity.messages import LEAVING, OK, Envelope, Message, parse

SERVICE = "communicator_objects.UnityToExternalProto"
SERVER_OPTIONS = [
    ("grpc.max_receive_message_length", 2**31 - 1),  # Protobuf's own limit.
    ("grpc.so_reuseport", 0),  # Or two runs could share a port, and get each other's players.
]
GOODBYE = b""  # In the outbox, this stands for telling Unity to stop.


class PlayerLostError(Exception):
    """A player has crashed, hung or left.

    The text is a sentence without its subject, which is the name of the player.
    """


class PlayerConnection:
    """Listens for one player, from its construction until `close`.

    The server's thread and the trainer's thread meet at two queues, an inbox and an outbox.

    Args:
        host: The IPv4 or IPv6 address to listen on.
        port: The port, or 0 for any free one.

    Attributes:
        port: The port that it listens on.

    Raises:
        OSError: It cannot listen there.
    """

    def __init__(self, host: str, port: int) -> None:
        self._inbox: queue.SimpleQueue[bytes | PlayerLostError] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._leaving = False

        is_ipv6 = ":" in host
        if port:
            # Try the port first. If gRPC fails, it prints a page of its own and hides the cause.
            family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
            socket.create_server((host, port), family=family).close()

        self._executor = ThreadPoolExecutor(max_workers=1)
        methods = {"Exchange": grpc.unary_unary_rpc_method_handler(self._exchange)}
        service = grpc.method_handlers_generic_handler(SERVICE, methods)
        self._server = grpc.server(self._executor, handlers=[service], options=SERVER_OPTIONS)

        address = f"[{host}]:{port}" if is_ipv6 else f"{host}:{port}"
        try:
            self.port: int = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise OSError(errno.EADDRINUSE, "gRPC cannot bind it") from error
        self._server.start()

    def receive(self, timeout: float) -> Message:
        """Wait up to `timeout` seconds for Unity's next `Output`.

        Raises:
            TimeoutError: Nothing has come.
            PlayerLostError: Unity has left, or `report_loss` was called.
            MalformedError: What has come is not a message.
        """
        try:
            arrival = self._inbox.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError from None
        if isinstance(arrival, PlayerLostError):
            raise arrival

        envelope = parse(Envelope, arrival)
        if envelope.header.status != OK:
            raise PlayerLostError("has stopped, and ended the connection.")
        return envelope.output

    def send(self, envelope: Message) -> None:
        """Answer Unity's open call, without waiting."""
        envelope.header.status = OK
        self._outbox.put(envelope.SerializeToString())

    def report_loss(self, cause: str) -> None:
        """Make `receive` raise PlayerLostError with this text. Any thread may call this."""
        self._inbox.put(PlayerLostError(cause))

    def say_goodbye(self) -> None:
        """Answer the open call, and any later one, by telling Unity to stop."""
        self._leaving = True
        self._outbox.put(GOODBYE)

    def close(self) -> None:
        """Tell Unity to stop, and free the port."""
        self.say_goodbye()
        self._server.stop(grace=1).wait()
        self._executor.shutdown()

    def _exchange(self, request: bytes, context: object) -> bytes:
        """Serve one call of Unity's, on the server's thread."""
        if not self._leaving:
            self._inbox.put(request)
            reply = self._outbox.get()
            if reply != GOODBYE:
                return reply
        return Envelope(header={"status": LEAVING}).SerializeToString()
