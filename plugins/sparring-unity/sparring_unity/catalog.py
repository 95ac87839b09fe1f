"""The behaviors that the players have shown so far.

Unity identifies a behavior and a team together, by a key of the form `NAME?team=N`. Sparring calls
such a pair a side. A scene may bring in a new key at any step.
"""

import logging
import re

from sparring.envs import BehaviorSpec
from sparring.specs import Side
from sparring_unity.behaviors import BehaviorDecoder
from sparring_unity.habits import ImageHabits
from sparring_unity.messages import MalformedError, Message
from sparring_unity.png import GRID_NAME

logger = logging.getLogger("sparring")


class BehaviorCatalog:
    """Learns each behavior from its description and its first agent, as these arrive.

    Args:
        correct_images: Whether to undo the faults with which Unity sends some images.

    Attributes:
        specs: The spec of each behavior, by name.
        decoders: The decoder of each behavior, by name.
        sides: Each behavior's name with each of its teams, in the order in which they appeared.
    """

    def __init__(self, correct_images: bool) -> None:
        self._correct_images = correct_images
        self.specs: dict[str, BehaviorSpec] = {}
        self.decoders: dict[str, BehaviorDecoder] = {}
        self.sides: list[Side] = []
        # Both go by a player's index and a key. A description waits for its first agent.
        self._waiting_brains: dict[tuple[int, str], Message] = {}
        self._side_by_key: dict[tuple[int, str], Side] = {}

    def add_description(self, player: int, brain: Message) -> None:
        """Keep a behavior's description until this player shows an agent of it."""
        self._waiting_brains[player, brain.key] = brain

    def resolve(self, player: int, key: str, first_info: Message, habits: ImageHabits) -> Side:
        """Find the side that a key stands for, and learn its behavior if that is new.

        Args:
            player: The index of the player that has sent the key.
            key: Unity's key for the behavior and the team.
            first_info: The info of one of the key's agents.
            habits: What to assume of an image, beyond what it says of itself.

        Raises:
            MalformedError: The behavior was never described, its description is faulty, or it
                differs from an earlier behavior of the same name.
        """
        brain = self._waiting_brains.pop((player, key), None)
        if brain is not None:
            side = _split_key(key)
            self._side_by_key[player, key] = side
            used_habits = habits if self._correct_images else habits.uncorrected()
            decoder = BehaviorDecoder(brain, first_info, used_habits)
            name, _ = side
            if not self._correct_images and name not in self.specs:
                _warn_of_faulty_images(name, decoder.spec, habits)
            self._add(side, decoder)
        elif (player, key) not in self._side_by_key:
            raise MalformedError(f"the behavior {key!r} has agents, but was never described")
        return self._side_by_key[player, key]

    def side_of(self, player: int, key: str) -> Side:
        """Find the side of a key that has already been resolved."""
        return self._side_by_key[player, key]

    def _add(self, side: Side, decoder: BehaviorDecoder) -> None:
        name, _ = side
        if name not in self.specs:
            self.specs[name] = decoder.spec
            self.decoders[name] = decoder
        elif self.specs[name] != decoder.spec:
            raise MalformedError(
                f"the agents of the behavior {name!r} differ in their sensors or actions: "
                f"{self.specs[name]} against {decoder.spec}. "
                "Give each kind of agent a behavior name of its own"
            )
        if side not in self.sides:
            self.sides.append(side)


def _warn_of_faulty_images(name: str, spec: BehaviorSpec, habits: ImageHabits) -> None:
    for observation in spec.observations:
        if observation.kind != "image" or observation.dtype != "float32":
            continue
        may_be_scrambled = habits.floats_by_pixel and observation.shape[0] > 1
        if may_be_scrambled or GRID_NAME.search(observation.name):
            logger.warning(
                "This run takes the image %r of %s as Unity sends it, which may not be what a "
                "model is given in Unity. To train on that, write "
                "`environment: {type: unity, correct_images: true}`.",
                observation.name,
                name,
            )


def _split_key(key: str) -> Side:
    """Split `NAME?team=N` into its name and team. A bare name is on team 0."""
    name, separator, team = key.rpartition("?team=")
    if not separator:
        return key, 0
    if not re.fullmatch("-?[0-9]{1,10}", team):
        raise MalformedError(f"the team of the behavior {key!r} is not a number")
    return name, int(team)
