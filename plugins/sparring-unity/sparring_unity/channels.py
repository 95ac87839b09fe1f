"""Side channels, which carry engine settings and parameters to Unity, and statistics back.

A message's side channel data is a row of records. Each record is its channel's UUID, the size of
its body, and the body. All numbers have 32 bits and are little-endian.
"""

import contextlib
import struct
from collections.abc import Iterator
from uuid import UUID

from sparring.config import Sampler
from sparring.errors import TrainerConfigError
from sparring_unity.messages import MalformedError
from sparring_unity.settings import EngineSection

ENGINE_CHANNEL = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le
PARAMETERS_CHANNEL = UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
STATS_CHANNEL = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le
RECORD_HEADER = struct.Struct("<16sI")

# Unity's codes for the engine settings.
RESOLUTION = 0
QUALITY_LEVEL = 1
TIME_SCALE = 2
TARGET_FRAME_RATE = 3
CAPTURE_FRAME_RATE = 4

# Its codes for the two kinds of parameter,
CONSTANT = 0
SAMPLED = 1

# and for the kinds of sampler.
UNIFORM = 0
GAUSSIAN = 1
MULTI_RANGE_UNIFORM = 2

# Sparring's names for the ways to aggregate a statistic, in the order of Unity's codes.
AGGREGATIONS = ("mean", "latest", "sum", "histogram")


def engine_records(engine: EngineSection) -> bytes:
    """Encode the `engine_settings` that Unity takes through a side channel.

    Raises:
        TrainerConfigError: A value does not fit into 32 bits.
    """
    with _refusing_overflow("engine_settings"):
        bodies = [
            _ints(RESOLUTION, engine.width, engine.height),
            _ints(QUALITY_LEVEL, engine.quality_level),
            _ints(TIME_SCALE) + _floats(engine.time_scale),
            _ints(TARGET_FRAME_RATE, engine.target_frame_rate),
            _ints(CAPTURE_FRAME_RATE, engine.capture_frame_rate),
        ]
    return b"".join(_record(ENGINE_CHANNEL, body) for body in bodies)


def parameter_record(name: str, sampler: Sampler, player: int) -> bytes:
    """Encode an environment parameter, whose values Unity then draws by itself.

    Args:
        name: The parameter's name in the scene.
        sampler: Its value or its distribution.
        player: The player's index. It is added to the seed, or all would draw the same values.

    Raises:
        TrainerConfigError: The name is not ASCII, or a value does not fit into 32 bits.
    """
    where = f"environment_parameters.{name}"
    if not name.isascii():
        raise TrainerConfigError(
            f"{where}: Unity reads only ASCII names. Rename it, here and in the scene."
        )
    seed = (sampler.seed + player) % 2**31
    with _refusing_overflow(where):
        body = _ints(len(name)) + name.encode() + _encode_sampler(sampler, seed)
    return _record(PARAMETERS_CHANNEL, body)


def _encode_sampler(sampler: Sampler, seed: int) -> bytes:
    match sampler.sampler_type:
        case "constant":
            return _ints(CONSTANT) + _floats(sampler.value)
        case "uniform":
            return _ints(SAMPLED, seed, UNIFORM) + _floats(sampler.min_value, sampler.max_value)
        case "gaussian":
            return _ints(SAMPLED, seed, GAUSSIAN) + _floats(sampler.mean, sampler.st_dev)
        case _:
            bounds = [bound for interval in sampler.intervals for bound in interval]
            return _ints(SAMPLED, seed, MULTI_RANGE_UNIFORM, len(bounds)) + _floats(*bounds)


def read_stats(data: bytes) -> Iterator[tuple[str, float, str]]:
    """Yield each statistic's tag, value and aggregation. The records of other channels are skipped.

    Raises:
        MalformedError: A record is cut short or damaged.
    """
    position = 0
    try:
        while position < len(data):
            channel, size = RECORD_HEADER.unpack_from(data, position)
            position += RECORD_HEADER.size
            # Unlike a slice, this fails if the body is cut short.
            (body,) = struct.unpack_from(f"{size}s", data, position)
            position += size
            if channel == STATS_CHANNEL:
                (tag_length,) = struct.unpack_from("<I", body)
                tag, value, aggregation = struct.unpack_from(f"<{tag_length}sfI", body, offset=4)
                yield tag.decode(errors="replace"), value, AGGREGATIONS[aggregation]
    except (struct.error, IndexError) as error:
        raise MalformedError("a side channel record is cut short or damaged") from error


def _record(channel: bytes, body: bytes) -> bytes:
    return RECORD_HEADER.pack(channel, len(body)) + body


def _ints(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _floats(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


@contextlib.contextmanager
def _refusing_overflow(where: str) -> Iterator[None]:
    """Turn a number that cannot be packed into an error that names its place in the config."""
    try:
        yield
    except (struct.error, OverflowError) as error:
        raise TrainerConfigError(
            f"{where}: a value does not fit Unity's 32-bit numbers."
        ) from error
