"""Side channels: engine settings and parameters go to Unity, and statistics come back. All is little-endian."""

import struct
from collections.abc import Iterator
from uuid import UUID

from sparring.config import RunConfig, Sampler
from sparring.errors import TrainerConfigError
from sparring_unity.messages import MalformedError

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le
AGGREGATIONS = ("mean", "latest", "sum", "histogram")


def engine_records(config: RunConfig) -> bytes:
    engine = config.engine_settings
    settings = [
        ("ii", engine.width, engine.height),
        ("i", engine.quality_level),
        ("f", engine.time_scale),
        ("i", engine.target_frame_rate),
        ("i", engine.capture_frame_rate),
    ]
    return b"".join(
        _record(ENGINE, "engine_settings", f"i{layout}", kind, *values)
        for kind, (layout, *values) in enumerate(settings)
    )


def parameter_record(name: str, sampler: Sampler, player: int) -> bytes:
    """Unity draws the values itself. Each player gets a seed of its own, or all would draw the same ones."""
    where = f"environment_parameters.{name}"
    if not name.isascii():
        raise TrainerConfigError(
            f"{where}: Unity reads only ASCII names. Rename it, here and in the scene."
        )
    layout = f"i{len(name)}si"
    key = (len(name), name.encode())
    seed = (sampler.seed + player) % 2**31
    match sampler.sampler_type:
        case "constant":
            return _record(PARAMETERS, where, f"{layout}f", *key, 0, sampler.value)
        case "uniform":
            return _record(
                PARAMETERS,
                where,
                f"{layout}iiff",
                *key,
                1,
                seed,
                0,
                sampler.min_value,
                sampler.max_value,
            )
        case "gaussian":
            return _record(
                PARAMETERS, where, f"{layout}iiff", *key, 1, seed, 1, sampler.mean, sampler.st_dev
            )
    ends = [end for interval in sampler.intervals for end in interval]
    return _record(
        PARAMETERS, where, f"{layout}iii{len(ends)}f", *key, 1, seed, 2, len(ends), *ends
    )


def read_stats(data: bytes) -> Iterator[tuple[str, float, str]]:
    """Each statistic's tag, value and aggregation. Other channels are skipped."""
    start = 0
    try:
        while start < len(data):
            channel, size = struct.unpack_from("<16sI", data, start)
            (body,) = struct.unpack_from(f"{size}s", data, start + 20)
            start += 20 + size
            if channel == STATS:
                (length,) = struct.unpack_from("<I", body)
                tag, value, aggregation = struct.unpack_from(f"<{length}sfI", body, 4)
                yield tag.decode(errors="replace"), value, AGGREGATIONS[aggregation]
    except (struct.error, IndexError) as error:
        raise MalformedError("a side channel record is cut short or damaged") from error


def _record(channel: bytes, where: str, layout: str, *values: object) -> bytes:
    try:
        body = struct.pack(f"<{layout}", *values)
    except (struct.error, OverflowError) as error:
        raise TrainerConfigError(
            f"{where}: a value does not fit Unity's 32-bit numbers."
        ) from error
    return channel + struct.pack("<i", len(body)) + body
