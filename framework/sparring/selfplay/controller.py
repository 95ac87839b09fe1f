"""The league: whose turn it is to learn, and against whom."""

from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np

from sparring.config import TrainerSettings
from sparring.errors import TrainerConfigError
from sparring.seeds import derive_seed
from sparring.selfplay.ghost import GhostTrainer
from sparring.selfplay.matchmakers import Candidate, Kind
from sparring.selfplay.measuring.referee import Referee
from sparring.selfplay.scoreboard import Scoreboard
from sparring.selfplay.turns import Turn, list_turns
from sparring.specs import Side, State
from sparring.stats.stopwatch import Stopwatch
from sparring.training.collection.plan import Harvest, Matchup
from sparring.training.trainer import Metrics


class GhostController:
    """One for each run. Every GhostTrainer joins it."""

    def __init__(self, seed: int) -> None:
        self.scoreboard = Scoreboard()
        self.timed = Stopwatch()
        self.referee = Referee(derive_seed(seed, "referee"))
        self._members: dict[str, GhostTrainer] = {}
        self._mains: dict[str, GhostTrainer] = {}  # By behavior.
        self._sides: list[Side] = []
        self._reports_results = True
        self._turns: list[Turn] = []  # Empty for solo play.
        self._arranged = False
        self._matchups: list[Matchup] = []
        self._reported: set[str] = set()

        self._rng = np.random.default_rng(derive_seed(seed, "league"))
        self._turn = 0
        self._turn_began: dict[str, int] = {}  # The learners' steps.
        self._draws: dict[
            str, dict[str, float]
        ] = {}  # For each opposing behavior, the chance of each actor.
        self._frozen_steps: dict[str, int] = {}  # For each opposing behavior, since its draw.
        self._seated: list[str] = []

    def further_learners(self, name: str, settings: TrainerSettings) -> dict[str, TrainerSettings]:
        """The exploiters that `settings` call for. Each is to be built for the behavior `name`, and wrapped."""
        if settings.self_play is None:
            return {}
        own = attrs.evolve(settings, self_play=attrs.evolve(settings.self_play, exploiters=0))
        return {
            f"{name}-exploiter-{number + 1}": own for number in range(settings.self_play.exploiters)
        }

    def describe(self, sides: Sequence[Side], reports_results: bool) -> None:
        """Take the env's sides. Call it before the first plan, and again whenever they grow."""
        self._sides = sorted(sides)
        self._reports_results = reports_results
        self._arrange()

    def join(self, ghost: GhostTrainer) -> None:
        if not self._members:
            self.scoreboard.initial_elo = ghost.self_play.initial_elo
        self._members[ghost.name] = ghost
        if not ghost.exploits:
            self._mains[ghost.context.behavior] = ghost
        self.scoreboard.elo.setdefault(ghost.name, ghost.self_play.initial_elo)
        self._arranged = False

    def plan(self, ghost: GhostTrainer) -> Sequence[Matchup]:
        """The matchups that `ghost` is to publish. One member publishes them for all."""
        if not self._arranged:
            self._arrange()
        self.referee.begin()
        if self._turns:
            self._pass_turn_when_due()
            self._draw_when_due(self._turns[self._turn % len(self._turns)])
        return self._matchups if ghost.name == min(self._members) else ()

    def is_learning(self, ghost: GhostTrainer) -> bool:
        if not self._turns:
            return not ghost.exploits
        return ghost.name in self._turns[self._turn % len(self._turns)].learners

    def playing(self) -> set[str]:
        """The actors that sit in a game or may be seated in the next round."""
        return {*self._seated, *(name for draw in self._draws.values() for name in draw)}

    def in_use(self) -> set[str]:
        return self.playing() | self.referee.snapshots()

    def report(self, ghost: GhostTrainer, harvest: Harvest) -> None:
        """Note that `ghost` has updated. The round is scored once, after the last member."""
        self._reported.add(ghost.name)
        if len(self._reported) < len(self._members):
            return
        self._reported.clear()
        self.scoreboard.record(harvest.games)
        self._seated = sorted(harvest.seated)
        learning = [name for name, member in self._members.items() if self.is_learning(member)]
        for behavior, draw in self._draws.items():
            self._frozen_steps[behavior] += sum(
                harvest.decisions.get(name, 0) for name in draw if name not in learning
            )
        with self.timed("measuring"):
            self.referee.end_round(len(harvest.games))
        for member in self._members.values():
            member.tidy()

    def readings(self, ghost: GhostTrainer) -> Metrics:
        return {"Self-play/ELO": self.scoreboard.elo[ghost.name], **self.referee.readings(ghost)}

    def state_dict(self) -> State:
        return {
            "rng": self._rng.bit_generator.state,
            "turn": self._turn,
            "turn_began": dict(self._turn_began),
            # As lists, since their order decides the draws to come.
            "draws": {
                behavior: [list(pair) for pair in draw.items()]
                for behavior, draw in self._draws.items()
            },
            "frozen_steps": dict(self._frozen_steps),
            "seated": list(self._seated),
            "scoreboard": self.scoreboard.state_dict(),
            "referee": self.referee.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._turn = state["turn"]
        self._turn_began = dict(state["turn_began"])
        self._draws = {behavior: dict(pairs) for behavior, pairs in state["draws"].items()}
        self._frozen_steps = dict(state["frozen_steps"])
        self._seated = list(state["seated"])
        self.scoreboard.load_state_dict(state["scoreboard"])
        self.referee.load_state_dict(state["referee"])
        self._matchups = []

    def _trainers(self, behavior: str) -> list[GhostTrainer]:
        """The main trainer, then the exploiters."""
        found = [member for member in self._members.values() if member.context.behavior == behavior]
        return sorted(found, key=lambda member: (member.exploits, member.name))

    def _league_sides(self) -> list[Side]:
        return [side for side in self._sides if side[0] in self._mains]

    def _arrange(self) -> None:
        self._turns = []
        self._matchups = []
        self._arranged = True
        if not self._mains or not self._sides:
            return
        for main in self._mains.values():
            if main.self_play.opening_moves and not self._reports_results:
                main.refuse("opening_moves", "this environment does not say when a game begins.")
            for text in main.self_play.opponents:
                main.fixed(
                    text, "opponents"
                )  # A fault should show now, not when it is first drawn.
        if len({team for _, team in self._sides}) > 1:
            sides = self._league_sides()
            names = {
                behavior: [member.name for member in self._trainers(behavior)]
                for behavior, _ in sides
            }
            self._turns = list_turns(sides, names, change_seats=self._reports_results)
        elif self._reports_results:
            raise TrainerConfigError(
                f"behaviors.{min(self._members)}.self_play: all agents of this environment are on one team, so there "
                "is nobody to play against. Remove self_play, or give the agents teams under environment.agents."
            )
        self.referee.prepare(self._mains, self._sides, self._reports_results)

    def _pass_turn_when_due(self) -> None:
        turns = self._turns

        def unfinished(turn: int) -> list[GhostTrainer]:
            learners = (self._members[name] for name in turns[turn % len(turns)].learners)
            return [learner for learner in learners if not learner.finished]

        def is_due(learner: GhostTrainer) -> bool:
            began = self._turn_began.setdefault(learner.name, learner.steps)
            return learner.steps - began >= learner.self_play.team_change

        due = [is_due(learner) for learner in unfinished(self._turn)]
        if due and not any(due):
            return
        for turn in range(self._turn + 1, self._turn + 1 + len(turns)):
            if learners := unfinished(turn):
                self._turn = turn % len(turns)
                self._turn_began = {learner.name: learner.steps for learner in learners}
                self._draws = {}
                self._frozen_steps = {}
                self._matchups = []
                return

    def _draw_when_due(self, turn: Turn) -> None:
        sides = self._league_sides()
        opposing = turn.opposing(sides)
        for behavior in opposing:
            swap_steps = self._mains[behavior].self_play.swap_steps
            if self._frozen_steps.get(behavior, swap_steps) >= swap_steps:
                self._draws[behavior] = self._draw(behavior, turn)
                self._frozen_steps[behavior] = 0
                self._matchups = []
        if not self._matchups:
            opening_moves = max(
                self._members[name].self_play.opening_moves for name in turn.learners
            )
            self._matchups = turn.matchups(
                sides, {name: self._draws[name] for name in opposing}, opening_moves
            )

    def _draw(self, behavior: str, turn: Turn) -> dict[str, float]:
        """A few opponents that, over many draws, are played as often as the matchmaker wants."""
        main = self._mains[behavior]
        if turn.exploiting:
            return {main.name: 1.0}
        matchmaker = main.self_play.matchmaker
        candidates = self._candidates(behavior, turn)
        chances = np.array(
            matchmaker.build(candidates, main.self_play.play_against_latest_model_ratio), float
        )
        if chances.shape != (len(candidates),) or not (
            chances.min() >= 0 and 0 < chances.sum() < np.inf
        ):
            raise TrainerConfigError(
                f"The matchmaker {matchmaker.type!r} must return {len(candidates)} weights, one for each candidate, "
                f"none negative and not all zero. It returned {chances.tolist()}."
            )
        chances /= chances.sum()
        draw: dict[str, float] = {}
        if chances[0] > 0:
            # Without results only one team may learn, so even the latest policy plays as a copy.
            as_copy = not self._reports_results and main.name in turn.learners
            draw[main.freeze() if as_copy else main.name] = float(chances[0])
        if rest := float(chances[1:].sum()):
            picks = self._rng.choice(
                len(candidates) - 1, main.self_play.max_opponents, p=chances[1:] / rest
            )
            for pick, times in Counter(picks.tolist()).items():
                name = candidates[1 + pick].name
                draw[name] = draw.get(name, 0.0) + rest * times / len(picks)
        return draw

    def _candidates(self, behavior: str, turn: Turn) -> list[Candidate]:
        main, *exploiters = self._trainers(behavior)
        names: dict[Kind, list[str]] = {
            "latest": [main.name],
            "snapshot": main.window,
            "exploiter": [
                name for each in exploiters for name in each.window if name != f"{each.name}@0"
            ],
            "fixed": main.opponents,
        }
        score = self.scoreboard.score
        return [
            Candidate(name, kind, score(turn.learners, name))
            for kind in names
            for name in names[kind]
        ]
