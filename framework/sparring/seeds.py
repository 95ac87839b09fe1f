"""Independent random streams from one run seed."""

import hashlib


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A 31-bit seed for one purpose. Unlike `seed + i`, neighbouring runs share no stream."""
    digest = hashlib.blake2b(repr((int(seed), *map(str, purpose))).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little") >> 1
