"""Lets one player take all the seats, and records each game."""

import logging
import time
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import attrs
import numpy as np

from sparring.envs import Agents, Step
from sparring.seeds import derive_seed
from sparring.selfplay import Player
from sparring.specs import Actions, NativeActor
from sparring.tools.move_names import move_names
from sparring.training.collection.actors import RandomActor
from sparring.training.collection.evaluation import MAX_EPISODE_STEPS

logger = logging.getLogger("sparring")

NAMED_MOVES = 2  # These make up the opening that is reported.
VARIED_STEPS = 10  # These are played by the player of the opening.
FIRST_WAVE = 32  # Games, from which the speed of the later ones is guessed.
PROGRESS_SECONDS = 10


@attrs.define
class Record:
    """One game.

    Attributes:
        opening: The names of its first moves.
        moves: How many were made.
        choices: A hash of all of them.
        course: A hash of those, of all that the players saw, and of the result.
        scores: By team. A game that was cut has none.
    """

    opening: list[str] = attrs.field(factory=list)
    moves: int = 0
    choices: int = 0
    course: int = 0
    scores: Mapping[int, float] = attrs.field(factory=dict)


class SelfPlay:
    """Plays games in waves, each to its end, so that short games are not favoured.

    Args:
        env: Where to play. It has `copies` and `roles`.
        player: Who plays.
        opener: Who plays the first steps instead.
        seed: Picks the games and the players' random numbers.

    Attributes:
        records: The games so far.
        has_chance: Whether the same moves have led to different positions or results.
        offered: How often each move was legal, by its behavior and its number.
        taken: How often it was made.
        names: What it was called when it was first legal.
    """

    def __init__(self, env: Any, player: Player, opener: Player, seed: int) -> None:
        self.records: list[Record] = []
        self.has_chance = False
        self.offered: Counter[tuple[str, int]] = Counter()
        self.taken: Counter[tuple[str, int]] = Counter()
        self.names: dict[tuple[str, int], str] = {}
        self._env = env
        self._player = player
        self._opener = opener
        self._seed = seed
        self._rng = np.random.default_rng(derive_seed(seed, "acting"))
        self._sequels: dict[Hashable, Hashable] = {}  # What came after each series of moves.
        self._shown_at = time.monotonic()

    def play(self, games: int, seconds: float | None = None) -> None:
        """Play this many games, or as many of them as fit into `seconds`."""
        began = time.monotonic()
        size = self._env.copies if seconds is None else min(FIRST_WAVE, self._env.copies)
        while size > 0 and len(self.records) < games:
            wave_began = time.monotonic()
            size = min(size, games - len(self.records))
            self._play_wave(size)
            if seconds is not None:
                now = time.monotonic()
                affordable = int(size * (began + seconds - now) / (now - wave_began))
                size = min(affordable, self._env.copies) if affordable >= FIRST_WAVE / 2 else 0

    def _play_wave(self, size: int) -> None:
        step = self._env.reset(derive_seed(self._seed, "wave", len(self.records)))
        wave = [Record() for _ in range(size)]
        running = dict(enumerate(wave))  # By arena.
        memories: dict[str, np.ndarray] = {}  # By behavior, `[slots, memory_size]`.
        for number in range(MAX_EPISODE_STEPS):
            self._note_results(step, running)
            if not running:
                break
            self._show_progress(size, len(running), number)
            player = self._opener if number < VARIED_STEPS else self._player
            actions = {
                behavior: self._decide(behavior, agents, player[behavior], running, memories)
                for behavior, agents in step.deciding.items()
            }
            self._note_moves(step, actions, running)
            step = self._env.step(actions)
        self.records += wave

    def _decide(
        self,
        behavior: str,
        agents: Agents,
        actor: Any,
        running: Mapping[int, Record],
        memories: dict[str, np.ndarray],
    ) -> Actions:
        """The games that do not count are played at random, which costs the least."""
        no_memory = np.zeros((len(agents), 0), np.float32)
        filler = RandomActor(self._env.specs[behavior])
        actions, _, _ = filler.act(agents.obs, agents.mask, no_memory, self._rng)
        rows = np.flatnonzero(np.isin(agents.arena, list(running)))
        if not len(rows):
            return actions

        counted = agents[rows]
        if isinstance(actor, NativeActor):
            views = [self._env.native_view(slot) for slot in counted.slot.tolist()]
            chosen = actor.choose(views, counted.mask, self._rng)
        else:
            slots = self._env.copies * len(self._env.roles)
            if behavior not in memories:
                memories[behavior] = np.zeros((slots, actor.memory_size), np.float32)
            memory = memories[behavior]
            chosen, _, memory[counted.slot] = actor.act(
                counted.obs, counted.mask, memory[counted.slot], self._rng
            )
        actions.discrete[rows] = chosen.discrete
        self._count_choices(behavior, counted, chosen.discrete[:, 0])
        return actions

    def _count_choices(self, behavior: str, agents: Agents, moves: np.ndarray) -> None:
        spec = self._env.specs[behavior]
        legal = np.ones((len(agents), spec.actions.choices), bool)
        if agents.mask is not None:
            legal = agents.mask
        counts = legal.sum(0)
        for move in np.flatnonzero(counts).tolist():
            if (behavior, move) not in self.names:
                slot = int(agents.slot[legal[:, move].argmax()])
                (self.names[behavior, move],) = move_names(self._env, spec, slot, [move])
            self.offered[behavior, move] += int(counts[move])
        self.taken.update((behavior, move) for move in moves.tolist())

    def _note_moves(
        self, step: Step, actions: Mapping[str, Actions], running: Mapping[int, Record]
    ) -> None:
        for behavior, agents in step.deciding.items():
            spec = self._env.specs[behavior]
            moves = actions[behavior].discrete[:, 0].tolist()
            for row, arena in enumerate(agents.arena.tolist()):
                record = running.get(arena)
                if record is None:
                    continue
                if record.moves < NAMED_MOVES:
                    slot = int(agents.slot[row])
                    record.opening += move_names(self._env, spec, slot, [moves[row]])
                self._note_sequel(record, hash(tuple(part[row].tobytes() for part in agents.obs)))
                record.moves += 1
                record.choices = hash((record.choices, moves[row]))

    def _note_results(self, step: Step, running: dict[int, Record]) -> None:
        for result in step.results:
            if record := running.pop(result.arena, None):
                record.scores = result.scores
                self._note_sequel(record, repr(result.scores))

    def _note_sequel(self, record: Record, seen: Hashable) -> None:
        record.course = hash((record.course, record.choices, seen))
        if not self.has_chance:
            self.has_chance = self._sequels.setdefault(record.choices, seen) != seen

    def _show_progress(self, size: int, running: int, step: int) -> None:
        if time.monotonic() - self._shown_at > PROGRESS_SECONDS:
            ended = len(self.records) + size - running
            logger.info("  %d games have ended, and %d are at step %d.", ended, running, step)
            self._shown_at = time.monotonic()
