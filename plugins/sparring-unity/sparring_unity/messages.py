"""The message classes of `unity.proto`.

They are built at import, since generated code would need `protoc` and be tied to its version.
"""

import re
from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

# An instance of one of these classes. A type checker cannot see their fields.
Message: TypeAlias = Any

# The values of `Header.status`.
OK = 200
LEAVING = 400

# The values of `Command.kind`.
STEP = 0
RESET = 1

PACKAGE = "sparring_unity"
COMMENT = re.compile("//.*")
MESSAGE = re.compile(r"message (\w+) \{(.*?)\}", re.DOTALL)
FIELD = re.compile(r"(repeated )?(\w+) (\w+) = (\d+);")


class MalformedError(Exception):
    """Unity's data breaks the protocol.

    The text is a clause without a full stop. Whoever catches the error adds which player or file
    the data came from.
    """


def parse(message_class: Any, data: bytes) -> Message:
    """Decode one message.

    Raises:
        MalformedError: The bytes are not such a message.
    """
    try:
        return message_class.FromString(data)
    except DecodeError as error:
        raise MalformedError("its bytes are not a message of the ML-Agents protocol") from error


def _compile(proto: str) -> descriptor_pb2.FileDescriptorProto:
    """Do what `protoc` would, for a file that has nothing but flat messages."""
    file = descriptor_pb2.FileDescriptorProto(name="unity.proto", package=PACKAGE, syntax="proto3")
    for message_name, body in MESSAGE.findall(COMMENT.sub("", proto)):
        message = file.message_type.add(name=message_name)
        for repeated, type_name, name, number in FIELD.findall(body):
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            message.field.add(name=name, number=int(number), label=label, **_type_of(type_name))
    return file


def _type_of(type_name: str) -> dict[str, str]:
    """Describe a field's type, which is either a scalar such as `int32` or another message."""
    if type_name.islower():
        return {"type": f"TYPE_{type_name.upper()}"}
    return {"type": "TYPE_MESSAGE", "type_name": f".{PACKAGE}.{type_name}"}


def _message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"{PACKAGE}.{name}"))


_PROTO = resources.files(__package__).joinpath("unity.proto").read_text("utf-8")
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(_compile(_PROTO))

Envelope = _message_class("Envelope")
Action = _message_class("Action")
Brain = _message_class("Brain")
DemoHeader = _message_class("DemoHeader")
DemoRecord = _message_class("DemoRecord")
