"""The games in progress, each under a name that cannot be guessed."""

import secrets
from collections import OrderedDict

from sparring.seeds import derive_seed
from sparring.tools.play.web.table import Table
from sparring.tools.play.web.venue import Venue

MOST_TABLES = 64  # Beyond this, the one that has been idle the longest is dropped.


class Lobby:
    """Starts tables, and finds them again."""

    def __init__(self, venue: Venue, seed: int) -> None:
        self.venue = venue
        self._seed = seed
        self._started = 0
        self._tables: OrderedDict[str, Table] = OrderedDict()

    def start(self, seat: int, level: int) -> str:
        """Begin a game, and return its name."""
        seed = derive_seed(self._seed, "game", self._started)
        self._started += 1
        name = secrets.token_hex(16)
        self._tables[name] = Table(self.venue, seat, level, seed)
        if len(self._tables) > MOST_TABLES:
            self.drop(next(iter(self._tables)))
        return name

    def find(self, name: str) -> Table | None:
        """The table of that name, if it is still there."""
        if name in self._tables:
            self._tables.move_to_end(name)
        return self._tables.get(name)

    def drop(self, name: str) -> None:
        """End a game, if it is still there."""
        if table := self._tables.pop(name, None):
            table.close()

    def close(self) -> None:
        """End them all."""
        for name in list(self._tables):
            self.drop(name)
