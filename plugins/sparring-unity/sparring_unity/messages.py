"""The classes of unity.proto, built at import: generated code would need protoc, and tie us to its version."""

import re
from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

Message: TypeAlias = Any
OK = 200
LEAVING = 400
STEP = 0
RESET = 1


class MalformedError(Exception):
    """Unity's data breaks the protocol. Whoever catches this knows which player or file it came from."""


def describe(proto: str) -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(
        name="unity.proto", package="sparring_unity", syntax="proto3"
    )
    for message_name, body in re.findall(
        r"message (\w+) \{(.*?)\}", re.sub("//.*", "", proto), re.DOTALL
    ):
        message = file.message_type.add(name=message_name)
        for repeated, kind, name, number in re.findall(r"(repeated )?(\w+) (\w+) = (\d+);", body):
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            if kind.islower():
                message.field.add(
                    name=name, number=int(number), label=label, type=f"TYPE_{kind.upper()}"
                )
            else:
                type_name = f".{file.package}.{kind}"
                message.field.add(
                    name=name,
                    number=int(number),
                    label=label,
                    type="TYPE_MESSAGE",
                    type_name=type_name,
                )
    return file


def _build(*names: str) -> list[Any]:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(describe(resources.files(__package__).joinpath("unity.proto").read_text("utf-8")))
    return [
        message_factory.GetMessageClass(pool.FindMessageTypeByName(f"sparring_unity.{name}"))
        for name in names
    ]


Envelope, Brain, DemoHeader, DemoRecord = _build("Envelope", "Brain", "DemoHeader", "DemoRecord")


def parse(kind: Any, data: bytes) -> Message:
    try:
        return kind.FromString(data)
    except DecodeError as error:
        raise MalformedError("its bytes are not a message of the ML-Agents protocol") from error
