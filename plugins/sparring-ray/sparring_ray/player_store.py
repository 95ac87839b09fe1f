"""Policies and opponents in Ray's object store, with versions, so that only changes travel."""

import hashlib
import weakref
from collections.abc import Mapping
from typing import NamedTuple

import ray

from sparring_ray.serialization import serialize


class StoredPlayer(NamedTuple):
    """One player's pickle in the object store.

    Attributes:
        version: A hash of the pickle.
        size: Its length in bytes.
        reference: Where it is. Ray copies it once to each machine, however many actors are there.
        original: The learner's own object, if that can be referred to weakly.
    """

    version: bytes
    size: int
    reference: ray.ObjectRef
    original: weakref.ref | None

    @property
    def original_exists(self) -> bool:
        """Whether the learner still holds the player, and so may seat it again."""
        return self.original is not None and self.original() is not None


class PlayerStore:
    """The latest version of each player. A snapshot stays for as long as the league keeps it.

    Attributes:
        players: The stored players, by name.
    """

    def __init__(self) -> None:
        self.players: dict[str, StoredPlayer] = {}

    def update(self, seated: Mapping[str, object]) -> None:
        """Store the players of the next round, and forget those that the learner has dropped."""
        for name, stored in list(self.players.items()):
            if name not in seated and not stored.original_exists:
                del self.players[name]
        for name, player in seated.items():
            self._store(name, player)

    def _store(self, name: str, player: object) -> None:
        pickled = serialize(name, player)
        version = hashlib.sha256(pickled).digest()
        earlier = self.players.get(name)
        if earlier is not None and earlier.version == version:
            reference = earlier.reference
        else:
            reference = ray.put(pickled)
        original = weakref.ref(player) if hasattr(player, "__weakref__") else None
        self.players[name] = StoredPlayer(version, len(pickled), reference, original)
