"""What a collector does with the env's infos: it asks for fields, and gathers their numbers."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from sparring.envs import Env

logger = logging.getLogger("sparring")

# The starts of the tags for every info, and for the last of each episode.
EVERY_STEP = "Info/"
LAST_STEP = "Final Info/"

Info = Mapping[str, np.ndarray]


class InfoLog:
    """Gathers the numbers in the infos of a round, by actor."""

    def __init__(self) -> None:
        self._requested: set[str] = set()
        self._awaited: dict[str, set[str]] = {}  # By learner: the fields that have not come yet.
        self._seen: set[str] = set()
        # By the actor's name and the start of the tag.
        self._infos: dict[tuple[str, str], list[Info]] = defaultdict(list)

    def request(self, env: Env, fields: Mapping[str, Sequence[str]]) -> bool:
        """Ask the env for each learner's fields. Return whether any is new to it."""
        for learner, names in fields.items():
            self._awaited.setdefault(learner, set(names))
        wanted = self._requested.union(*fields.values())
        if wanted == self._requested:
            return False
        self._requested = wanted
        if not hasattr(env, "request_info"):
            return False
        env.request_info(frozenset(wanted))
        return True

    def add(self, actor: str, info: Info) -> None:
        """Take the infos of agents that decide."""
        self._infos[actor, EVERY_STEP].append(info)

    def add_final(self, actor: str, info: Info) -> None:
        """Take the infos of agents whose episodes have ended."""
        if info:
            self._infos[actor, EVERY_STEP].append(info)
            self._infos[actor, LAST_STEP].append(info)
        if self._awaited.get(actor):
            self._warn_of_absent_fields(actor)

    def take(self) -> dict[str, dict[str, list[float]]]:
        """Return `Harvest.info_stats`, and start the next round."""
        stats: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for (actor, start), infos in self._infos.items():
            columns = defaultdict(list)
            for info in infos:
                for name, column in info.items():
                    columns[name].append(column)
            self._seen.update(columns)

            for name, parts in columns.items():
                if all(part.ndim == 1 for part in parts):
                    values = np.concatenate(parts)
                    stats[actor][start + name] = values[np.isfinite(values)].tolist()
        self._infos.clear()
        return dict(stats)

    def _warn_of_absent_fields(self, learner: str) -> None:
        """After a whole episode, a field that has not come is most likely misspelt."""
        seen = self._seen.union(*self._infos[learner, EVERY_STEP])
        for name in sorted(self._awaited[learner] - seen):
            logger.warning(
                "%s asks for the info field %r, which the environment has not given in a whole "
                "episode. It is recorded as 0 until it comes. The numbers given so far: %s.",
                learner,
                name,
                ", ".join(sorted(seen)) or "none",
            )
        self._awaited[learner] = set()
