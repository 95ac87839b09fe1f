"""The wrapper that turns any online trainer into a self-playing one."""

from typing import NoReturn

from sparring.errors import InputError, TrainerConfigError
from sparring.nn import Policy
from sparring.selfplay.controller import GhostController
from sparring.selfplay.exploiters import is_exploiter
from sparring.selfplay.opponents import build_opponent, names_function
from sparring.specs import Actor, NativeActor, State
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.trainer import Metrics, OnlineTrainer


class GhostTrainer(OnlineTrainer):
    """Makes any online trainer learn by playing against frozen copies of its own policy.

    The wrapped trainer does all the learning, and needs to know nothing about self-play. Every
    `self_play.save_steps` steps, the wrapper freezes a copy of its policy, which is called a
    snapshot. The newest `self_play.window` snapshots may be drawn as opponents. The
    `GhostController` does the drawing, and says in which rounds this trainer learns.

    A `GhostTrainer` is itself an `OnlineTrainer`, so the same three calls drive it.
    `TrainerFactory` returns one for each behavior that has a `self_play` section:

    ```python
    ghost = factory.generate("player", env.specs["player"])
    ghost.controller.describe(env.sides, env.reports_results)
    collector = Collector(env, seed=0)

    while not ghost.finished:
        harvest = collector.collect(ghost.plan(), steps=128)
        ghost.observe(harvest)
        ghost.update()
    ```

    Where several trainers share a controller, join their plans with `Plan.merge`, and call
    `observe` and `update` on each of them in every round, also on those that are not learning.

    Plans, harvests and ratings refer to players by name. For a trainer named `player`:

    | Name | Who it is |
    |---|---|
    | `player` | The policy that is being trained, also called the latest policy |
    | `player@20000` | Its snapshot after 20,000 steps |
    | `player/random` | The fixed opponent that `self_play.opponents` lists as `random` |
    | `player-exploiter-1` | An exploiter: a further trainer that plays only against `player` |

    Args:
        trainer: The trainer to wrap. Its settings must have a `self_play` section.
        controller: The run's controller. The new wrapper joins it.

    Attributes:
        trainer: The wrapped trainer. The wrapper shares its `name`, `context`, `settings`,
            `device`, `ranks`, `rng`, `spec`, `network` and `policy`.
        controller: The run's controller.
        self_play: The `self_play` section of the trainer's settings.
        exploits: Whether this is an exploiter, and not the main trainer of its behavior.

    Raises:
        TrainerConfigError: `trainer` is not an `OnlineTrainer`, or has no `self_play` section.
    """

    def __init__(self, trainer: OnlineTrainer, controller: GhostController) -> None:
        # The base constructor is skipped: all that it would set belongs to the wrapped trainer.
        if not isinstance(trainer, OnlineTrainer) or trainer.settings.self_play is None:
            raise TrainerConfigError(
                f"{trainer.name}: self-play needs a self_play section and a trainer type that "
                "learns from play."
            )
        self.trainer = trainer
        self.controller = controller
        self.name = trainer.name
        self.context = trainer.context
        self.settings = trainer.settings
        self.device = trainer.device
        self.ranks = trainer.ranks
        self.rng = trainer.rng
        self.spec = trainer.spec
        self.network = trainer.network
        self.policy = trainer.policy
        self.self_play = trainer.settings.self_play
        self.exploits = self.name != self.context.behavior and is_exploiter(self.name)

        # The fixed opponents and anchors of this behavior, by their text in the config.
        self._fixed_opponents: dict[str, Actor | NativeActor] = {}
        # The step at which each snapshot of the window was taken.
        self._window_steps = [trainer.steps]
        # The snapshots of the window, and others for as long as they are in use, by name.
        self._snapshots: dict[str, Policy] = {}
        self._steps_at_plan = trainer.steps
        self._harvest = Harvest()
        controller.join(self)

    @property
    def steps(self) -> int:
        """The wrapped trainer's step count. Setting it sets the wrapped trainer's."""
        return self.trainer.steps

    @steps.setter
    def steps(self, value: int) -> None:
        self.trainer.steps = value

    @property
    def finished(self) -> bool:
        """Whether the trainer has reached `max_steps`. It may still play as an opponent."""
        return self.steps >= self.settings.max_steps

    @property
    def window(self) -> list[str]:
        """The names of the snapshots that may be drawn as opponents, oldest first."""
        newest = self._window_steps[-self.self_play.window :]
        return [f"{self.name}@{steps}" for steps in newest]

    @property
    def opponents(self) -> list[str]:
        """The names of the fixed opponents that may be drawn, such as `player/random`."""
        return [f"{self.name}/{text}" for text in self.self_play.opponents]

    def plan(self) -> Plan:
        """Begin a round: say who plays, and whether this trainer wants experience from it.

        The first call in a run also measures the untrained policy, so it can take longer.

        Returns:
            The wrapped trainer's plan, joined by the snapshots and fixed opponents that may have
                to play. It asks for rows only if it is this trainer's turn to learn. One member of
                the league carries the matchups for all.

        Raises:
            TrainerConfigError: The `self_play` section does not suit the env, or the matchmaker
                returned weights that cannot be used.
        """
        self._steps_at_plan = self.steps
        matchups = self.controller.plan(self)
        own_plan = self.trainer.plan()

        # The policy is copied no sooner than this, since weights may be loaded after construction.
        snapshot_due = self.steps == self._window_steps[-1]
        if snapshot_due or self._current_snapshot in self.controller.in_use():
            self.freeze()

        return Plan(
            actors={**own_plan.actors, **self._opponents_in_play()},
            seats={} if self.exploits else own_plan.seats,
            matchups=matchups,
            rows=own_plan.rows if self.controller.is_learning(self) else {},
            info_fields=own_plan.info_fields,
        )

    def observe(self, harvest: Harvest) -> None:
        """Pass the outcome of a round to the wrapped trainer, and keep it for `update`.

        Args:
            harvest: What the collector returned for this round's plan.
        """
        self._harvest = harvest
        self.trainer.observe(harvest)

    def update(self) -> Metrics:
        """End a round: let the wrapped trainer learn, and add a snapshot if one is due.

        When the last member of the league has updated, the controller rates the round's games and
        measures the agent if that is due.

        Returns:
            The wrapped trainer's metrics.
        """
        metrics = self.trainer.update()

        snapshot_due = self.steps - self._window_steps[-1] >= self.self_play.save_steps
        if snapshot_due and self._stepped_this_round:
            # Only the step is noted here. The next `plan` copies the weights.
            self._window_steps = [*self._window_steps, self.steps][-self.self_play.window :]
            self.controller.scoreboard.fade(self.name)

        self.controller.report(self, self._harvest)
        self._harvest = Harvest()
        return metrics

    def readings(self) -> Metrics:
        """Give the values of which only the latest counts.

        Returns:
            The wrapped trainer's readings, and the `Self-play/` tags that
                `GhostController.readings` gives for this trainer.
        """
        return {**self.trainer.readings(), **self.controller.readings(self)}

    def evaluate(self) -> Metrics:
        """Run the wrapped trainer's own evaluation.

        Returns:
            The wrapped trainer's metrics.

        Raises:
            TrainerConfigError: The wrapped trainer has no evaluation of its own, as is usual for
                one that learns from play.
        """
        return self.trainer.evaluate()

    def weights_loaded(self) -> None:
        """Tell the wrapped trainer that the weights of `network` have been replaced."""
        self.trainer.weights_loaded()

    def run_ended(self) -> None:
        """Tell the wrapped trainer that the run is over."""
        self.trainer.run_ended()

    def freeze(self) -> str:
        """Take a snapshot of the policy, unless there already is one of this step.

        The snapshot starts with the trainer's Elo rating. It does not join the window, and `tidy`
        drops it once neither the window nor the controller needs it.

        Returns:
            The snapshot's name, such as `player@20000`.
        """
        name = self._current_snapshot
        if name not in self._snapshots:
            self._snapshots[name] = self.policy.frozen()
            elo = self.controller.scoreboard.elo
            elo.setdefault(name, elo[self.name])
        return name

    def snapshot(self, name: str) -> Policy:
        """Look up a snapshot. That of the present step is taken on demand.

        Args:
            name: A name from `window` or `freeze`.

        Returns:
            The frozen policy, which further training does not change.

        Raises:
            KeyError: There is no such snapshot, or it has been dropped.
        """
        if name == self._current_snapshot:
            self.freeze()
        return self._snapshots[name]

    def fixed(self, text: str, key: str) -> Actor | NativeActor:
        """Look up a fixed opponent, which is built on first use.

        Args:
            text: `random`, `mcts:SIMULATIONS`, `module:function`, or the path of a run or a
                checkpoint.
            key: The `self_play` key that lists it, `opponents` or `anchors`. An error names it.

        Returns:
            An actor that can play this trainer's behavior.

        Raises:
            TrainerConfigError: `text` names no opponent that can play this behavior.
        """
        if text not in self._fixed_opponents:
            if self.controller.before_import and names_function(text):
                self.controller.before_import(text)
            try:
                self._fixed_opponents[text] = build_opponent(
                    text, self.context.behavior, self.spec, self.context.registry, self.device
                )
            except InputError as error:
                self.refuse(key, str(error))
        return self._fixed_opponents[text]

    def refuse(self, key: str, reason: str) -> NoReturn:
        """Reject one of this trainer's `self_play` settings.

        Args:
            key: The key within `self_play`.
            reason: What is wrong with it.

        Raises:
            TrainerConfigError: Always. Its message is the key's full path, and then `reason`.
        """
        raise TrainerConfigError(f"behaviors.{self.name}.self_play.{key}: {reason}")

    def tidy(self) -> None:
        """Drop the snapshots that have left the window and are not in use, with their ratings.

        The controller calls this at the end of each round. It does nothing after a round in which
        `steps` stood still, since a trainer's state may change only together with `steps`.
        """
        if not self._stepped_this_round:
            return
        needed = {*self.window, *self.controller.in_use()}
        self._snapshots = {
            name: policy for name, policy in self._snapshots.items() if name in needed
        }
        self.controller.scoreboard.forget_snapshots(self.name, needed)

    def state_dict(self) -> State:
        """Give this trainer's part of a checkpoint.

        The turn, the drawn opponents and the ratings belong to the whole league, and are in
        `GhostController.state_dict`.

        Returns:
            The wrapped trainer's state, with the snapshots added under the key `snapshots`.
        """
        # A snapshot of the present step is left out, since it can be taken again. That way the
        # state changes only when `steps` does.
        weights = {
            name: policy.state_dict()
            for name, policy in self._snapshots.items()
            if name != self._current_snapshot
        }
        snapshots = {"saved": list(self._window_steps), "weights": weights}
        return {**self.trainer.state_dict(), "snapshots": snapshots}

    def load_state_dict(self, state: State) -> None:
        """Restore the wrapped trainer and the snapshots.

        Args:
            state: What `state_dict` returned. It may also be the state of a trainer without
                self-play, whose policy then becomes the first snapshot.
        """
        trainer_state = {key: part for key, part in state.items() if key != "snapshots"}
        self.trainer.load_state_dict(trainer_state)
        self._steps_at_plan = self.steps

        snapshots = state.get("snapshots") or {"saved": [self.steps], "weights": {}}
        self._window_steps = list(snapshots["saved"])
        self._snapshots = {}
        for name, weights in snapshots["weights"].items():
            self._snapshots[name] = self.policy.frozen()
            self._snapshots[name].load_state_dict(weights)

    @property
    def _current_snapshot(self) -> str:
        """The name of the snapshot of the present step, whether or not it has been taken."""
        return f"{self.name}@{self.steps}"

    @property
    def _stepped_this_round(self) -> bool:
        return self.steps != self._steps_at_plan

    def _opponents_in_play(self) -> dict[str, Actor | NativeActor]:
        """Those of this trainer's snapshots and fixed opponents that the next round may need."""
        fixed_prefix = f"{self.name}/"
        actors: dict[str, Actor | NativeActor] = {}
        # Sorted, since the order of the actors decides who gets which random numbers.
        for name in sorted(self.controller.playing()):
            if name in self._snapshots:
                actors[name] = self._snapshots[name]
            elif name.startswith(fixed_prefix):
                actors[name] = self.fixed(name.removeprefix(fixed_prefix), "opponents")
        return actors
