"""Independent random streams from one run seed."""

import hashlib


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Derive the seed for one purpose from a run's seed.

    Unlike with `seed + i`, runs with neighbouring seeds share no stream.

    Args:
        seed: The run's seed, or one that was derived from it.
        *purpose: Words and numbers that name the stream, as in `derive_seed(seed, "copy", 3)`.

    Returns:
        A number from 0 to `2**31 - 1`, which is the same on every machine.
    """
    text = repr((int(seed), *map(str, purpose)))
    digest = hashlib.blake2b(text.encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little") >> 1
