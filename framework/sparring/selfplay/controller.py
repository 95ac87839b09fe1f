"""The league: whose turn it is to learn, and against whom."""

from collections import Counter
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from sparring.config import TrainerSettings
from sparring.errors import TrainerConfigError
from sparring.seeds import derive_seed
from sparring.selfplay.exploiters import exploiter_name
from sparring.selfplay.matchmakers import Candidate, CandidateKind, candidate_chances
from sparring.selfplay.measuring.referee import Referee
from sparring.selfplay.member import LeagueMember
from sparring.selfplay.scoreboard import Scoreboard
from sparring.selfplay.turns import Turn, list_turns
from sparring.specs import Side, State
from sparring.stats.stopwatch import Stopwatch
from sparring.training.collection.plan import Harvest, Matchup
from sparring.training.trainer import Metrics


class GhostController:
    """Runs the self-play of one run: it decides who learns, draws the opponents, and keeps score.

    All the `GhostTrainer`s of a run share one controller, and are the members of its league.
    `TrainerFactory` builds one as its `ghost_controller`. To set one up by hand, wrap each trainer
    and then describe the env:

    ```python
    controller = GhostController(seed=0)
    ghost = GhostTrainer(trainer, controller)
    controller.describe(env.sides, env.reports_results)
    ```

    From then on you drive the trainers, and they call the controller. Only `state_dict` and
    `load_state_dict` are left for you to call, beside those of the trainers.

    Through its members, the controller does four things in each round:

    1. It passes the turn when that is due. A turn is a stretch of `self_play.team_change` steps in
       which the trainers of one team, or one exploiter, learn while the others only play. Teams
       of the same behaviors share a turn, and the learner's seat is drawn for each game.
    2. It draws new opponents when the turn has passed, or when the frozen ones have made
       `self_play.swap_steps` decisions. The matchmaker says how likely each candidate is.
    3. After the games, it moves the Elo ratings of those who played.
    4. Now and then it measures the main trainers against fixed opponents and their past selves.
       These games have envs and seeds of their own, so they never change what is learned.

    A behavior without a `self_play` section is no member. It keeps its seats and always learns.

    Args:
        seed: The run's seed. The draws of opponents and the measuring games derive theirs from it.
    """

    def __init__(self, seed: int) -> None:
        self.scoreboard = Scoreboard()  # The training games' results, and the running Elo ratings.
        self.timed = Stopwatch()  # It is charged with the time of measuring.
        self.referee = Referee(derive_seed(seed, "referee"))  # It plays the measuring games.
        # It gets each opponent `module:function` before that is imported, and may refuse it.
        self.before_import: Callable[[str], None] | None = None

        # What follows from the members and the env, and so is not saved.
        self._members: dict[str, LeagueMember] = {}  # By name.
        self._mains: dict[str, LeagueMember] = {}  # By behavior. These are not exploiters.
        self._sides: list[Side] = []
        self._reports_results = True
        self._turns: list[Turn] = []  # Empty while only one team is known.
        self._arranged = False  # Whether `_turns` is up to date.
        self._matchups: list[Matchup] = []  # Emptied whenever they must be built anew.
        self._reported: set[str] = set()  # The members that have updated in this round.

        # What is saved.
        self._rng = np.random.default_rng(derive_seed(seed, "league"))
        self._turn_index = 0
        # For each learner, its steps when the turn began.
        self._turn_began: dict[str, int] = {}
        # For each opposing behavior, the drawn actors and the chance that each one is seated.
        self._draws: dict[str, dict[str, float]] = {}
        # For each opposing behavior, the decisions that its frozen actors made since the draw.
        self._frozen_steps: dict[str, int] = {}
        # The actors in the games that were still running at the end of the last round.
        self._seated: list[str] = []

    def further_learners(self, name: str, settings: TrainerSettings) -> dict[str, TrainerSettings]:
        """List the exploiters that a behavior's settings call for.

        An exploiter learns to beat the main trainer's latest policy, and its snapshots join the
        main trainer's opponents. Build each as a trainer of the behavior `name`, and wrap it in a
        `GhostTrainer`. `TrainerFactory.generate_all` does both.

        Args:
            name: The behavior.
            settings: The settings of its main trainer.

        Returns:
            Each exploiter's settings by its name, such as `player-exploiter-1`. They are the main
                trainer's, with `self_play.exploiters` at 0. Without self-play there are none.
        """
        if settings.self_play is None:
            return {}
        without_exploiters = attrs.evolve(settings.self_play, exploiters=0)
        exploiter_settings = attrs.evolve(settings, self_play=without_exploiters)
        numbers = range(1, settings.self_play.exploiters + 1)
        return {exploiter_name(name, number): exploiter_settings for number in numbers}

    def describe(self, sides: Sequence[Side], reports_results: bool) -> None:
        """Tell the controller about the env, and check the members' settings against it.

        Call this before the first plan, and again whenever the env announces further sides.

        Args:
            sides: The env's `sides`: each pair of a behavior and a team that plays in it.
            reports_results: The env's `reports_results`: whether it says when a game ends and who
                won. If it does not, as in Unity, one team learns at a time and nothing is measured.

        Raises:
            TrainerConfigError: The game has only one team, an opponent or an anchor cannot be
                built, or a `self_play` key asks for something that this env cannot give.
        """
        self._sides = sorted(sides)
        self._reports_results = reports_results
        self._arrange()

    def join(self, ghost: LeagueMember) -> None:
        """Add a member to the league. The constructor of `GhostTrainer` calls this.

        Args:
            ghost: The new `GhostTrainer`. Its rating starts at its `self_play.initial_elo`, and
                that of the first member also serves for fixed opponents.
        """
        if not self._members:
            self.scoreboard.initial_elo = ghost.self_play.initial_elo
        self._members[ghost.name] = ghost
        if not ghost.exploits:
            self._mains[ghost.context.behavior] = ghost
        self.scoreboard.elo.setdefault(ghost.name, ghost.self_play.initial_elo)
        self._arranged = False

    def plan(self, ghost: LeagueMember) -> Sequence[Matchup]:
        """Begin a round: pass the turn and draw opponents, if either is due.

        `GhostTrainer.plan` calls this. The first call in a run measures the untrained policies.

        Args:
            ghost: The `GhostTrainer` that is making its plan.

        Returns:
            Every way to seat a game, each with its chance. Only the member whose name sorts first
                gets them, so that they appear once in the merged plan. The others get none.

        Raises:
            TrainerConfigError: The matchmaker returned weights that cannot be used, or a member
                that joined after `describe` fails its checks.
        """
        if not self._arranged:
            self._arrange()
        self.referee.begin()
        if self._turns:
            self._pass_turn_when_due()
            self._draw_when_due(self._current_turn)
        return self._matchups if ghost.name == min(self._members) else ()

    def is_learning(self, ghost: LeagueMember) -> bool:
        """Say whether it is a member's turn to learn.

        Args:
            ghost: A `GhostTrainer` of this league.

        Returns:
            True if it learns in the present turn. While only one team is known there are no turns,
                and every main trainer learns.
        """
        if not self._turns:
            return not ghost.exploits
        return ghost.name in self._current_turn.learners

    def playing(self) -> set[str]:
        """List the actors that the next plan must provide.

        Returns:
            The names of the drawn opponents, and of all who sit in a game that is still running.
        """
        names = set(self._seated)
        for draw in self._draws.values():
            names.update(draw)
        return names

    def in_use(self) -> set[str]:
        """List the actors that their trainers must keep, even if they have left the window.

        Returns:
            The names from `playing`, and those of the snapshots that later measurements will play.
        """
        return self.playing() | self.referee.snapshots()

    def report(self, ghost: LeagueMember, harvest: Harvest) -> None:
        """Note that a member has updated, and end the round once all have.

        `GhostTrainer.update` calls this. At the end of a round the controller rates its games,
        measures the main trainers if that is due, and lets each member drop unneeded snapshots.

        Args:
            ghost: The `GhostTrainer` that has updated.
            harvest: The outcome of the round, which is the same for every member.
        """
        self._reported.add(ghost.name)
        if len(self._reported) < len(self._members):
            return
        self._reported.clear()

        self.scoreboard.record(harvest.games)
        self._seated = sorted(harvest.seated)
        self._count_frozen_steps(harvest)
        with self.timed("measuring"):
            self.referee.end_round(len(harvest.games), sum(harvest.decisions.values()))
        for member in self._members.values():
            member.tidy()

    def readings(self, ghost: LeagueMember) -> Metrics:
        """Give a member's latest ratings and scores.

        Args:
            ghost: A `GhostTrainer` of this league.

        Returns:
            Values by tag. `Self-play/ELO`, the running rating from the training games, is always
                there. A main trainer also gets what the last measurement found: `Rating`,
                `Rating Low`, `Rating High`, `Score vs <anchor>`, `Margin vs <anchor>`,
                `Exploitability` and, among more than two teams, `Times Par vs <anchor>`, each under
                `Self-play/`.
        """
        return {
            "Self-play/ELO": self.scoreboard.elo[ghost.name],
            **self.referee.readings(ghost.name),
        }

    def state_dict(self) -> State:
        """Give the league's part of a checkpoint. Take it between two rounds.

        Returns:
            The turn, the drawn opponents, the ratings, the measurements and the generator, as
                plain data. The snapshots' weights are in each `GhostTrainer.state_dict`.
        """
        # Each draw is stored as a list of pairs, since its order decides the seatings to come.
        draws = {}
        for behavior, draw in self._draws.items():
            draws[behavior] = [[name, chance] for name, chance in draw.items()]
        return {
            "rng": self._rng.bit_generator.state,
            "turn": self._turn_index,
            "turn_began": dict(self._turn_began),
            "draws": draws,
            "frozen_steps": dict(self._frozen_steps),
            "seated": list(self._seated),
            "scoreboard": self.scoreboard.state_dict(),
            "referee": self.referee.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        """Restore the league. Call it after `describe`, and restore each member as well.

        Args:
            state: What `state_dict` returned.
        """
        self._rng.bit_generator.state = state["rng"]
        self._turn_index = state["turn"]
        self._turn_began = dict(state["turn_began"])
        self._draws = {behavior: dict(pairs) for behavior, pairs in state["draws"].items()}
        self._frozen_steps = dict(state["frozen_steps"])
        self._seated = list(state["seated"])
        self.scoreboard.load_state_dict(state["scoreboard"])
        self.referee.load_state_dict(state["referee"])
        self._matchups = []

    # Arranging the league.

    def _arrange(self) -> None:
        """Check the settings against the env, list the turns, and prepare the measurements."""
        self._turns = []
        self._matchups = []
        self._arranged = True
        if not self._mains or not self._sides:
            return

        for main in self._mains.values():
            self._check_settings(main)

        teams = {team for _, team in self._sides}
        if len(teams) > 1:
            self._turns = self._list_turns()
        elif self._reports_results:  # An env without results may yet announce another team.
            raise TrainerConfigError(
                f"behaviors.{min(self._members)}.self_play: all agents of this environment are on "
                "one team, so there is nobody to play against. Remove self_play, or give the "
                "agents teams under environment.agents."
            )
        self.referee.prepare(self._mains, self._sides, self._reports_results)

    def _check_settings(self, main: LeagueMember) -> None:
        if main.self_play.opening_moves and not self._reports_results:
            main.refuse("opening_moves", "this environment does not say when a game begins.")
        # Each opponent is built here, so that a fault shows at the start and not at its first draw.
        for text in main.self_play.opponents:
            main.fixed(text, "opponents")

    def _list_turns(self) -> list[Turn]:
        sides = self._league_sides()
        trainers = {}
        for behavior, _ in sides:
            trainers[behavior] = [member.name for member in self._members_of(behavior)]
        return list_turns(sides, trainers, change_seats=self._reports_results)

    def _league_sides(self) -> list[Side]:
        """The sides whose behavior has self-play."""
        return [(behavior, team) for behavior, team in self._sides if behavior in self._mains]

    def _members_of(self, behavior: str) -> list[LeagueMember]:
        """The behavior's main trainer, and then its exploiters."""
        found = [member for member in self._members.values() if member.context.behavior == behavior]
        return sorted(found, key=lambda member: (member.exploits, member.name))

    # Taking turns.

    @property
    def _current_turn(self) -> Turn:
        return self._turns[self._turn_index % len(self._turns)]

    def _unfinished_learners(self, turn: Turn) -> list[LeagueMember]:
        learners = [self._members[name] for name in turn.learners]
        return [learner for learner in learners if not learner.finished]

    def _pass_turn_when_due(self) -> None:
        """Go on to the next turn in which someone has steps left, which may be the same one."""
        learners = self._unfinished_learners(self._current_turn)
        for learner in learners:
            self._turn_began.setdefault(learner.name, learner.steps)
        if learners and not any(self._has_had_its_turn(learner) for learner in learners):
            return

        for offset in range(1, len(self._turns) + 1):
            index = (self._turn_index + offset) % len(self._turns)
            next_learners = self._unfinished_learners(self._turns[index])
            if next_learners:
                self._begin_turn(index, next_learners)
                return

    def _has_had_its_turn(self, learner: LeagueMember) -> bool:
        steps_in_turn = learner.steps - self._turn_began[learner.name]
        return steps_in_turn >= learner.self_play.team_change

    def _begin_turn(self, index: int, learners: Sequence[LeagueMember]) -> None:
        self._turn_index = index
        self._turn_began = {learner.name: learner.steps for learner in learners}
        self._draws = {}
        self._frozen_steps = {}
        self._matchups = []

    # Drawing opponents.

    def _count_frozen_steps(self, harvest: Harvest) -> None:
        learning = [name for name, member in self._members.items() if self.is_learning(member)]
        for behavior, draw in self._draws.items():
            frozen = [name for name in draw if name not in learning]
            self._frozen_steps[behavior] += sum(harvest.decisions.get(name, 0) for name in frozen)

    def _draw_when_due(self, turn: Turn) -> None:
        """Replace the opponents that have played `swap_steps`, and bring the matchups in line."""
        sides = self._league_sides()
        opposing = turn.opposing(sides)
        for behavior in opposing:
            swap_steps = self._mains[behavior].self_play.swap_steps
            if behavior not in self._frozen_steps or self._frozen_steps[behavior] >= swap_steps:
                self._draws[behavior] = self._draw(behavior, turn)
                self._frozen_steps[behavior] = 0
                self._matchups = []

        if not self._matchups:
            learners = [self._members[name] for name in turn.learners]
            opening_moves = max(learner.self_play.opening_moves for learner in learners)
            draws = {behavior: self._draws[behavior] for behavior in opposing}
            self._matchups = turn.matchups(sides, draws, opening_moves)

    def _draw(self, behavior: str, turn: Turn) -> dict[str, float]:
        """Pick a few opponents, and give each its chance of being seated.

        Each opponent costs a forward pass in every step, so only `max_opponents` are sampled from
        the pool. Over many draws, each is still played as often as the matchmaker wants.
        """
        main = self._mains[behavior]
        if turn.exploiting:
            return {main.name: 1.0}

        candidates = self._candidates(behavior, turn)
        chances = candidate_chances(main.self_play, candidates)
        draw: dict[str, float] = {}

        latest_chance = float(chances[0])
        if latest_chance > 0:
            # Without results only one team may learn, so even the latest policy plays as a copy.
            as_copy = not self._reports_results and main.name in turn.learners
            latest = main.freeze() if as_copy else main.name
            draw[latest] = latest_chance

        pool = candidates[1:]
        pool_chance = float(chances[1:].sum())
        if pool_chance:
            max_opponents = main.self_play.max_opponents
            picks = self._rng.choice(len(pool), max_opponents, p=chances[1:] / pool_chance)
            for pick, times in Counter(picks.tolist()).items():
                name = pool[pick].name
                draw[name] = draw.get(name, 0.0) + pool_chance * times / len(picks)
        return draw

    def _candidates(self, behavior: str, turn: Turn) -> list[Candidate]:
        """All who could play `behavior` against the learners of `turn`, the latest policy first."""
        main, *exploiters = self._members_of(behavior)
        exploiter_snapshots = []
        for exploiter in exploiters:
            untrained = f"{exploiter.name}@0"
            exploiter_snapshots += [name for name in exploiter.window if name != untrained]

        names_by_kind: dict[CandidateKind, list[str]] = {
            "latest": [main.name],
            "snapshot": main.window,
            "exploiter": exploiter_snapshots,
            "fixed": main.opponents,
        }
        candidates = []
        for kind, names in names_by_kind.items():
            for name in names:
                score = self.scoreboard.score(turn.learners, name)
                candidates.append(Candidate(name, kind, score))
        return candidates
