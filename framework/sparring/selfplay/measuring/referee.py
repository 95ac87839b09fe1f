"""Measures the main trainers now and then, on environments of its own."""

import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import closing

import attrs

from sparring.envs import Env
from sparring.errors import InputError
from sparring.seeds import derive_seed
from sparring.selfplay.ghost import GhostTrainer
from sparring.selfplay.measuring.diagnosis import clearly_ahead, diagnose
from sparring.selfplay.measuring.exploitability import GameTree
from sparring.selfplay.measuring.match import Player, play_match
from sparring.selfplay.measuring.standings import Measurement, Standings, most_crowded
from sparring.selfplay.measuring.table import Tally
from sparring.specs import Side, State

logger = logging.getLogger("sparring")

MEASUREMENTS = 20  # In a run, unless `measure_steps` is set.
SHARE = 0.1  # Measuring games for each training game, unless `measure_games` is set.
FEWEST_GAMES, MOST_GAMES = 16, 400  # Against each opponent, likewise.
RIVALS = 6  # Past players, spread over the whole run, whose weights are kept.
SUSPICIOUS = 2.5  # Standard errors by which a past player leads.
COPIES = 64
UNASKED_HISTORIES = (
    20_000  # Exploitability is computed unasked up to this size of game. Leduc poker has 9,457.
)


class Referee:
    """It has no generator: each match is seeded by its players' names, so measuring never changes training."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.standings = Standings()
        self._rivals: list[str] = []
        self._training_games = 0  # Since the last measurement.

        self._ghosts: dict[
            str, GhostTrainer
        ] = {}  # By behavior. Empty while there is nothing to measure.
        self._sides: Sequence[Side] = ()
        self._anchors: dict[str, Player] = {}
        self._tree: GameTree | None = None
        self._interval: int | None = None
        self._games: int | None = None
        self._readings: dict[str, dict[str, float]] = {}

    def prepare(
        self, ghosts: Mapping[str, GhostTrainer], sides: Sequence[Side], reports_results: bool
    ) -> None:
        """Take the main trainer of each behavior, and check their settings."""
        self._ghosts = {}
        others = sorted({behavior for behavior, _ in sides} - set(ghosts))
        if others or not reports_results:
            reason = (
                f"{others[0]} has no self_play section"
                if reports_results
                else "the environment names no winner"
            )
            for ghost in ghosts.values():
                for key in ("anchors", "measure_steps", "measure_games", "exploitability"):
                    if getattr(ghost.self_play, key):
                        ghost.refuse(key, f"no games can be measured, since {reason}.")
            return
        self._ghosts = dict(sorted(ghosts.items()))
        self._sides = sides
        settings = [ghost.self_play for ghost in self._ghosts.values()]
        self._interval = min(
            (each.measure_steps for each in settings if each.measure_steps), default=None
        )
        self._games = max(
            (each.measure_games for each in settings if each.measure_games is not None),
            default=None,
        )
        self._anchors = self._build_anchors()
        self._tree = self._tree or self._build_tree()
        if self._games == 0 and self._tree is None:
            self._ghosts = {}

    def begin(self) -> None:
        """Measure the untrained policies, unless this run has been measured before."""
        if self._ghosts and not self.standings.history:
            self._measure(FEWEST_GAMES if self._games is None else self._games)

    def end_round(self, training_games: int) -> None:
        if not self._ghosts:
            return
        self._training_games += training_games
        ghosts = self._ghosts.values()
        steps = sum(ghost.steps for ghost in ghosts)
        before = self.standings.history[-1].steps
        interval = self._interval or max(
            1, sum(ghost.settings.max_steps for ghost in ghosts) // MEASUREMENTS
        )
        last = steps > before and all(ghost.finished for ghost in ghosts)
        if last or steps // interval > before // interval:
            affordable = int(
                SHARE * self._training_games / max(1, len(self._anchors) + len(self._rivals))
            )
            if self._games is not None:
                self._measure(self._games)
            elif (
                last or self._interval or affordable >= FEWEST_GAMES
            ):  # Where games are long, measure less often.
                self._measure(min(max(affordable, FEWEST_GAMES), MOST_GAMES))

    def snapshots(self) -> set[str]:
        """The names of the frozen policies that later measurements will play."""
        return {name for rival in self._rival_entries() for name in rival.snapshots.values()}

    def readings(self, ghost: GhostTrainer) -> Mapping[str, float]:
        return self._readings.get(ghost.name, {})

    def state_dict(self) -> State:
        return {
            "standings": self.standings.to_dict(),
            "rivals": list(self._rivals),
            "games": self._training_games,
        }

    def load_state_dict(self, state: State) -> None:
        self.standings = Standings.from_dict(state["standings"])
        self._rivals = list(state["rivals"])
        self._training_games = state["games"]
        if self.standings.history:
            self._refresh_readings()

    def _build_anchors(self) -> dict[str, Player]:
        listing = [ghost for ghost in self._ghosts.values() if ghost.self_play.anchors is not None]
        texts = (
            [text for ghost in listing for text in ghost.self_play.anchors or ()]
            if listing
            else ["random"]
        )
        return {
            text: {name: ghost.fixed(text, "anchors") for name, ghost in self._ghosts.items()}
            for text in texts
        }

    def _build_tree(self) -> GameTree | None:
        asking = [ghost for ghost in self._ghosts.values() if ghost.self_play.exploitability]
        if not asking and any(
            ghost.self_play.exploitability is False for ghost in self._ghosts.values()
        ):
            return None
        try:
            if any(ghost.policy.memory_size for ghost in self._ghosts.values()):
                raise InputError(
                    "exact exploitability cannot be computed for a policy with memory."
                )
            with closing(self._make_env(1)) as env:
                return GameTree(env) if asking else GameTree(env, UNASKED_HISTORIES)
        except InputError as error:
            if asking:
                asking[0].refuse("exploitability", str(error))
            return None

    def _rival_entries(self) -> list[Measurement]:
        return [entry for entry in self.standings.history if entry.name in self._rivals]

    def _player(self, entry: Measurement) -> dict:
        return {
            behavior: ghost.snapshot(entry.snapshots[behavior])
            for behavior, ghost in self._ghosts.items()
        }

    def _measure(self, games: int) -> None:
        table = self.standings.table
        history = self.standings.history
        entry = Measurement(
            snapshots={behavior: ghost.freeze() for behavior, ghost in self._ghosts.items()},
            steps=sum(ghost.steps for ghost in self._ghosts.values()),
            anchors={},
        )
        rivals = [*self._rival_entries(), entry]
        own = {rival.name: self._player(rival) for rival in rivals}
        results = self._play(
            own, [(entry.name, name) for name in [*self._anchors, *self._rivals]], games
        )
        if self._games is None and any(
            clearly_ahead(table[name, entry.name], SUSPICIOUS) for name in self._rivals
        ):
            # A second look settles a suspicion, so that a healthy run can do with few games.
            more = min(3 * games, MOST_GAMES)
            self._play(
                own,
                [pair for pair in itertools.combinations(own, 2) if table[pair].games < more],
                more,
            )
        entry = attrs.evolve(
            entry,
            anchors=dict(zip(self._anchors, results, strict=False)),
            exploitability=self._tree.exploitability(own[entry.name]) if self._tree else None,
            warnings=diagnose(table, entry.name, self._rivals),
        )
        for kind, message in entry.warnings.items():
            if kind not in history[-1].warnings:  # Once for each spell.
                logger.warning("%s", message)

        if len(rivals) > RIVALS:
            del rivals[most_crowded(rivals)]
        self._rivals = [rival.name for rival in rivals] if games else []
        self._training_games = 0
        self.standings.add(entry, keep=self._rivals)
        self._refresh_readings()

    def _play(
        self, own: Mapping[str, Player], pairs: list[tuple[str, str]], games: int
    ) -> list[dict[int, Tally]]:
        """Play a match for each pair of names, and enter it in the table."""
        if not games or not pairs:
            return []
        table = self.standings.table
        players = {**self._anchors, **own}
        results = []
        for_each_team = math.ceil(games / len({team for _, team in self._sides}))
        copies = math.ceil(
            for_each_team / math.ceil(for_each_team / COPIES)
        )  # So that few copies stand idle.
        with closing(self._make_env(copies)) as env:
            for first, second in pairs:
                seed = derive_seed(self.seed, first, second, table[first, second].games)
                results.append(
                    play_match(env, players[first], players[second], games=games, seed=seed)
                )
                table.add(first, second, sum(results[-1].values(), Tally()))
        return results

    def _make_env(self, copies: int) -> Env:
        return next(iter(self._ghosts.values())).context.make_env(copies)

    def _refresh_readings(self) -> None:
        latest = self.standings.history[-1]
        shared = {}
        if self.standings.table.players and (rating := self.standings.ratings().get(latest.name)):
            shared = {"Rating": rating.elo, "Rating Low": rating.low, "Rating High": rating.high}
        if latest.exploitability is not None:
            shared["Exploitability"] = latest.exploitability
        for behavior, ghost in self._ghosts.items():
            own = dict(shared)
            for anchor, by_team in latest.anchors.items():
                tally = sum(
                    (tally for team, tally in by_team.items() if (behavior, team) in self._sides),
                    Tally(),
                )
                if tally.games:
                    own |= {f"Score vs {anchor}": tally.score, f"Margin vs {anchor}": tally.margin}
            self._readings[ghost.name] = {f"Self-play/{tag}": value for tag, value in own.items()}
