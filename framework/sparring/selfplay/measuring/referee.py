"""Measures the main trainers now and then, on environments of its own."""

import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NoReturn, Protocol

import attrs

from sparring.config import SelfPlaySettings, TrainerSettings
from sparring.envs import Env
from sparring.envs.openspiel.plain_view import is_compiled
from sparring.envs.spaces.native import game_of
from sparring.errors import InputError
from sparring.nn import Policy
from sparring.seeds import derive_seed
from sparring.selfplay.measuring.diagnosis import clearly_ahead, diagnose, unknown_strength
from sparring.selfplay.measuring.exploitability import GameTree
from sparring.selfplay.measuring.ladder import Ladder, is_beaten
from sparring.selfplay.measuring.match import PLAYER, Match, Player, copies_for, seating_count
from sparring.selfplay.measuring.placings import Placings
from sparring.selfplay.measuring.standings import Measurement, Standings, most_crowded
from sparring.selfplay.measuring.table import Tally
from sparring.specs import Actor, NativeActor, Side, State
from sparring.training.context import TrainerContext

logger = logging.getLogger("sparring")

# Unless `measure_steps` is set, a run is measured about this many times.
MEASUREMENTS_PER_RUN = 20
# Unless `measure_games` is set, this many games are played for each training game, within these
# limits for each opponent.
GAMES_PER_TRAINING_GAME = 0.1
MIN_GAMES = 16
MAX_GAMES = 400
# A rival is a past self whose weights are kept for later measurements to play against.
MAX_RIVALS = 6
# A rival that leads by this many standard errors gets a second look.
SUSPICIOUS_LEAD = 2.5
# Exploitability is computed unasked for games up to this size. Leduc poker has 9,457 histories.
MAX_UNASKED_HISTORIES = 20_000


class MeasuredTrainer(Protocol):
    """A trainer as the referee sees it. `GhostTrainer` implements and documents each part."""

    name: str
    context: TrainerContext
    settings: TrainerSettings
    self_play: SelfPlaySettings
    policy: Policy

    @property
    def steps(self) -> int: ...

    @property
    def finished(self) -> bool: ...

    def freeze(self) -> str: ...

    def snapshot(self, name: str) -> Policy: ...

    def fixed(self, text: str, key: str) -> Actor | NativeActor: ...

    def refuse(self, key: str, reason: str) -> NoReturn: ...


class Referee:
    """Plays the run's policies against the anchors and against their past selves.

    An anchor is a fixed opponent that serves as a yardstick. The referee has no generator: each
    match is seeded by its players' names, so measuring never changes training.

    Args:
        seed: What the seed of each match is derived from.

    Attributes:
        standings: All that has been measured so far.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed

        # What is saved.
        self.standings = Standings()
        self._rivals: list[str] = []
        self._training_games = 0  # Since the last measurement.
        self._ladder = Ladder()

        # What `prepare` sets. While there is nothing to measure, `_trainers` is empty.
        self._trainers: dict[str, MeasuredTrainer] = {}  # By behavior.
        self._sides: Sequence[Side] = ()
        self._anchors: dict[str, Player] = {}
        self._climbs = False  # Whether the ladder's anchors are played too.
        self._is_compiled = False
        self._tree: GameTree | None = None
        self._measure_steps: int | None = None
        self._measure_games: int | None = None

        self._readings: dict[str, dict[str, float]] = {}  # By trainer, then by tag.

    def prepare(
        self, trainers: Mapping[str, MeasuredTrainer], sides: Sequence[Side], reports_results: bool
    ) -> None:
        """Take the main trainer of each behavior, and check their settings against the env."""
        self._trainers = {}
        obstacle = _why_not_measurable(trainers, sides, reports_results)
        if obstacle is not None:
            _refuse_measurement_keys(trainers, obstacle)
            return

        self._trainers = dict(sorted(trainers.items()))
        self._sides = sides

        # Where the behaviors disagree, the one that asks for the most measuring decides.
        sections = [trainer.self_play for trainer in self._trainers.values()]
        intervals = [each.measure_steps for each in sections if each.measure_steps]
        game_counts = [each.measure_games for each in sections if each.measure_games is not None]
        self._measure_steps = min(intervals, default=None)
        self._measure_games = max(game_counts, default=None)

        self._anchors = self._build_anchors()
        self._prepare_ladder()
        if self._tree is None:
            self._tree = self._build_tree()
        if self._measure_games == 0 and self._tree is None:
            self._trainers = {}

    def begin(self) -> None:
        """Measure the untrained policies, unless this run has been measured before."""
        if self._trainers and not self.standings.history:
            games = MIN_GAMES if self._measure_games is None else self._measure_games
            self._measure(games)

    def end_round(self, training_games: int, moves: int = 0) -> None:
        """Count the games that a round has finished and its moves, and measure if that is due."""
        if not self._trainers:
            return
        self._training_games += training_games
        hyperparameters = self._any_trainer.settings.hyperparameters
        self._ladder.earn(moves, training_games, getattr(hyperparameters, "simulations", 0))

        steps = self._total_steps()
        measured_at = self.standings.history[-1].steps
        interval = self._interval()
        all_finished = all(trainer.finished for trainer in self._trainers.values())
        run_ends = steps > measured_at and all_finished
        interval_passed = steps // interval > measured_at // interval
        if not run_ends and not interval_passed:
            return
        if run_ends:
            self._ladder.prepare_last_climb(self._is_compiled)

        # Where games are long, the measurement waits until enough of them can be afforded.
        opponents = max(1, len(self._anchors) + len(self._rivals))
        affordable = int(GAMES_PER_TRAINING_GAME * self._training_games / opponents)
        if self._measure_games is not None:
            self._measure(self._measure_games)
        elif run_ends or self._measure_steps or affordable >= MIN_GAMES:
            self._measure(min(max(affordable, MIN_GAMES), MAX_GAMES))
        if run_ends and (verdict := unknown_strength(self.standings)):
            logger.info("%s", verdict)

    def snapshots(self) -> set[str]:
        """The names of the snapshots that later measurements will play."""
        names: set[str] = set()
        for rival in self._rival_measurements():
            names.update(rival.snapshots.values())
        return names

    def readings(self, trainer_name: str) -> Mapping[str, float]:
        """What the last measurement found for a trainer, by tag."""
        return self._readings.get(trainer_name, {})

    def state_dict(self) -> State:
        """The standings, the rivals, the ladder, and the training games since it last measured."""
        return {
            "standings": self.standings.to_dict(),
            "rivals": list(self._rivals),
            "games": self._training_games,
            "ladder": attrs.asdict(self._ladder),
        }

    def load_state_dict(self, state: State) -> None:
        """Restore what `state_dict` returned."""
        self.standings = Standings.from_dict(state["standings"])
        self._rivals = list(state["rivals"])
        self._training_games = state["games"]
        self._ladder = Ladder(**state.get("ladder", {"is_used": False}))
        if self.standings.history:
            self._refresh_readings()

    # Preparing.

    def _build_anchors(self) -> dict[str, Player]:
        """The anchors that any behavior lists. If none sets the key, the anchor is `random`."""
        lists = [trainer.self_play.anchors for trainer in self._trainers.values()]
        given = [texts for texts in lists if texts is not None]
        texts = list(itertools.chain.from_iterable(given)) if given else ["random"]
        return {text: self._anchor_player(text) for text in texts}

    def _prepare_ladder(self) -> None:
        """It serves where no anchors are listed, and a tree search can play the game."""
        trainer = self._any_trainer
        spec = trainer.policy.spec
        self._climbs = bool(trainer.self_play.anchors is None and spec.players and game_of(spec))
        if self._climbs and "openspiel" in (spec.native or {}):
            env: Any = self._make_env(1)
            with closing(env):
                self._is_compiled = is_compiled(env.game)

    def _anchor_player(self, text: str) -> Player:
        return {
            behavior: trainer.fixed(text, "anchors") for behavior, trainer in self._trainers.items()
        }

    def _build_tree(self) -> GameTree | None:
        """The tree for exploitability. Being unable to build it is an error only if asked to."""
        trainers = self._trainers.values()
        asking = [trainer for trainer in trainers if trainer.self_play.exploitability]
        declined = any(trainer.self_play.exploitability is False for trainer in trainers)
        if declined and not asking:
            return None

        try:
            if any(trainer.policy.memory_size for trainer in trainers):
                raise InputError(
                    "exact exploitability cannot be computed for a policy with memory."
                )
            with closing(self._make_env(1)) as env:
                return GameTree(env) if asking else GameTree(env, MAX_UNASKED_HISTORIES)
        except InputError as error:
            if asking:
                asking[0].refuse("exploitability", str(error))
            return None

    @property
    def _any_trainer(self) -> MeasuredTrainer:
        return next(iter(self._trainers.values()))

    def _make_env(self, copies: int) -> Env:
        return self._any_trainer.context.make_env(copies)

    # Measuring.

    def _total_steps(self) -> int:
        return sum(trainer.steps for trainer in self._trainers.values())

    def _interval(self) -> int:
        """The steps between two measurements."""
        if self._measure_steps:
            return self._measure_steps
        max_steps = sum(trainer.settings.max_steps for trainer in self._trainers.values())
        return max(1, max_steps // MEASUREMENTS_PER_RUN)

    def _rival_measurements(self) -> list[Measurement]:
        return [entry for entry in self.standings.history if entry.name in self._rivals]

    def _policies_at(self, measurement: Measurement) -> dict[str, Policy]:
        return {
            behavior: trainer.snapshot(measurement.snapshots[behavior])
            for behavior, trainer in self._trainers.items()
        }

    def _measure(self, games: int) -> None:
        """Freeze the policies, and let them play `games` games against each anchor and rival."""
        snapshots = {behavior: trainer.freeze() for behavior, trainer in self._trainers.items()}
        latest = Measurement(snapshots=snapshots, steps=self._total_steps(), anchors={})
        rivals = [*self._rival_measurements(), latest]
        selves = {rival.name: self._policies_at(rival) for rival in rivals}

        pairs = [(latest.name, opponent) for opponent in [*self._anchors, *self._rivals]]
        matches = self._play(selves, pairs, games)
        if self._measure_games is None and self._a_rival_seems_ahead(latest.name):
            self._take_second_look(selves, games)

        anchors = dict(zip(self._anchors, matches, strict=False))  # The anchors played first.
        if self._climbs and self._ladder.is_used and games:
            anchors |= self._climb(latest.name, selves[latest.name])
        latest = attrs.evolve(
            latest,
            anchors={anchor: match.tallies[PLAYER] for anchor, match in anchors.items()},
            placings={
                anchor: match.placings[PLAYER]
                for anchor, match in anchors.items()
                if match.placings[PLAYER]
            },
            exploitability=self._tree.exploitability(selves[latest.name]) if self._tree else None,
            warnings=diagnose(self.standings.table, latest.name, self._rivals),
        )
        self._log_new_warnings(latest)

        # The rivals stay spread over the whole run.
        if len(rivals) > MAX_RIVALS:
            del rivals[most_crowded(rivals)]
        self._rivals = [rival.name for rival in rivals] if games else []
        self._training_games = 0
        self.standings.add(latest, keep=self._rivals)
        self._refresh_readings()

    def _climb(self, name: str, player: Player) -> dict[str, Match]:
        """Play the ladder's anchors for as long as the player wins and the run can afford it."""
        table = self.standings.table
        ladder = self._ladder
        results: dict[str, Match] = {}
        if not ladder.rung and not is_beaten(table[name, "random"]):
            return results
        while games := ladder.buy_games(self._is_compiled):
            anchor = ladder.anchor
            players = {name: player, anchor: self._anchor_player(anchor)}
            (results[anchor],) = self._play(players, [(name, anchor)], games)
            if not is_beaten(table[name, anchor]) or not ladder.climb():
                break
        return results

    def _a_rival_seems_ahead(self, latest: str) -> bool:
        table = self.standings.table
        return any(clearly_ahead(table[rival, latest], SUSPICIOUS_LEAD) for rival in self._rivals)

    def _take_second_look(self, selves: Mapping[str, Player], games: int) -> None:
        """Settle a suspicion with more games, so that a healthy run can do with few."""
        table = self.standings.table
        more_games = min(3 * games, MAX_GAMES)
        all_pairs = itertools.combinations(selves, 2)
        pairs = [pair for pair in all_pairs if table[pair].games < more_games]
        self._play(selves, pairs, more_games)

    def _play(
        self, selves: Mapping[str, Player], pairs: list[tuple[str, str]], games: int
    ) -> list[Match]:
        """Play a match for each pair of names, and enter it in the table."""
        if not games or not pairs:
            return []
        table = self.standings.table
        players = {**self._anchors, **selves}
        teams = {team for _, team in self._sides}
        copies = copies_for(math.ceil(games / seating_count(len(teams))))

        results = []
        with closing(self._make_env(copies)) as env:
            for first, second in pairs:
                # The games so far enter the seed, so that a rematch plays new ones.
                seed = derive_seed(self.seed, first, second, table[first, second].games)
                match = Match(env, players[first], players[second])
                match.play(games, seed, opening_moves=0)
                table.add(first, second, sum(match.tallies[PLAYER].values(), Tally()))
                results.append(match)
        return results

    # Reporting.

    def _log_new_warnings(self, latest: Measurement) -> None:
        """Log a warning when it begins to hold, and not again while it lasts."""
        for kind, message in latest.warnings.items():
            if kind not in self.standings.history[-1].warnings:
                logger.warning("%s", message)

    def _refresh_readings(self) -> None:
        latest = self.standings.history[-1]
        shared = self._shared_readings(latest)
        for behavior, trainer in self._trainers.items():
            readings = shared | self._anchor_readings(latest, behavior)
            self._readings[trainer.name] = {
                f"Self-play/{tag}": value for tag, value in readings.items()
            }

    def _shared_readings(self, latest: Measurement) -> dict[str, float]:
        """What holds for all behaviors together."""
        readings = {}
        ratings = self.standings.ratings() if self.standings.table.players else {}
        if latest.name in ratings:
            rating = ratings[latest.name]
            readings["Rating"] = rating.elo
            readings["Rating Low"] = rating.low
            readings["Rating High"] = rating.high
        if latest.exploitability is not None:
            readings["Exploitability"] = latest.exploitability
        return readings

    def _anchor_readings(self, latest: Measurement, behavior: str) -> dict[str, float]:
        """The results against each anchor, on the teams that `behavior` plays for."""
        readings = {}
        for anchor, by_team in latest.anchors.items():
            tallies = [tally for team, tally in by_team.items() if (behavior, team) in self._sides]
            total = sum(tallies, Tally())
            if total.games:
                readings[f"Score vs {anchor}"] = total.score
                readings[f"Margin vs {anchor}"] = total.margin
        for anchor, by_seat in latest.placings.items():
            own = [each for team, each in by_seat.items() if (behavior, team) in self._sides]
            share = sum(own, Placings()).win_share
            readings[f"Times Par vs {anchor}"] = share * len(by_seat)
        return readings


def _why_not_measurable(
    trainers: Mapping[str, MeasuredTrainer], sides: Sequence[Side], reports_results: bool
) -> str | None:
    if not reports_results:
        return "the environment names no winner"
    outsiders = {behavior for behavior, _ in sides} - set(trainers)
    if outsiders:
        return f"{min(outsiders)} has no self_play section"
    return None


def _refuse_measurement_keys(trainers: Mapping[str, MeasuredTrainer], reason: str) -> None:
    for trainer in trainers.values():
        for key in ("anchors", "measure_steps", "measure_games", "exploitability"):
            if getattr(trainer.self_play, key):
                trainer.refuse(key, f"no games can be measured, since {reason}.")
