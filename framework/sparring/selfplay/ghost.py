"""The wrapper that turns any online trainer into a self-playing one."""

from typing import TYPE_CHECKING, NoReturn

from sparring.errors import InputError, TrainerConfigError
from sparring.nn import Policy
from sparring.selfplay.opponents import EXPLOITER, build_opponent
from sparring.specs import Actor, NativeActor, State
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.trainer import Metrics, OnlineTrainer

if TYPE_CHECKING:
    from sparring.selfplay.controller import GhostController


class GhostTrainer(OnlineTrainer):
    """Keeps frozen copies of `trainer`'s policy, and lets it learn when the controller says so."""

    def __init__(self, trainer: OnlineTrainer, controller: "GhostController") -> None:
        # The base constructor is skipped: all that it would set belongs to the inner trainer.
        if not isinstance(trainer, OnlineTrainer) or trainer.settings.self_play is None:
            raise TrainerConfigError(
                f"{trainer.name}: self-play needs a self_play section and a trainer type that learns from play."
            )
        self.trainer = trainer
        self.controller = controller
        self.name = trainer.name
        self.context = trainer.context
        self.settings = trainer.settings
        self.device = trainer.device
        self.rng = trainer.rng
        self.spec = trainer.spec
        self.network = trainer.network
        self.policy = trainer.policy
        self.self_play = trainer.settings.self_play
        self.exploits = self.name != self.context.behavior and bool(EXPLOITER.fullmatch(self.name))
        self._fixed: dict[
            str, Actor | NativeActor
        ] = {}  # Opponents and anchors of this behavior, by their text.
        self._saved = [trainer.steps]  # When each snapshot of the window was taken.
        self._frozen: dict[
            str, Policy
        ] = {}  # The window, and other copies for as long as they are in use.
        self._planned_at = trainer.steps
        self._harvest = Harvest()
        controller.join(self)

    @property
    def steps(self) -> int:
        return self.trainer.steps

    @steps.setter
    def steps(self, value: int) -> None:
        self.trainer.steps = value

    @property
    def finished(self) -> bool:
        return self.steps >= self.settings.max_steps

    @property
    def window(self) -> list[str]:
        """The names of the snapshots that may be drawn, oldest first."""
        return [f"{self.name}@{steps}" for steps in self._saved[-self.self_play.window :]]

    @property
    def opponents(self) -> list[str]:
        """The names of the fixed opponents that may be drawn."""
        return [f"{self.name}/{text}" for text in self.self_play.opponents]

    @property
    def _current(self) -> str:
        return f"{self.name}@{self.steps}"

    def freeze(self) -> str:
        """Copy the policy as it is now, and return the copy's name. It lasts while the controller uses it."""
        if self._current not in self._frozen:
            self._frozen[self._current] = self.policy.frozen()
            elo = self.controller.scoreboard.elo
            elo.setdefault(self._current, elo[self.name])
        return self._current

    def snapshot(self, name: str) -> Policy:
        return self._frozen[self.freeze() if name == self._current else name]

    def fixed(self, text: str, key: str) -> Actor | NativeActor:
        """The opponent that `text` names, under the setting `key`, as a player of this behavior."""
        if text not in self._fixed:
            context = self.context
            try:
                self._fixed[text] = build_opponent(
                    text, context.behavior, self.spec, context.registry, self.device
                )
            except InputError as error:
                self.refuse(key, str(error))
        return self._fixed[text]

    def refuse(self, key: str, reason: str) -> NoReturn:
        raise TrainerConfigError(f"behaviors.{self.name}.self_play.{key}: {reason}")

    def plan(self) -> Plan:
        self._planned_at = self.steps
        matchups = self.controller.plan(self)
        own = self.trainer.plan()
        if self.steps == self._saved[-1] or self._current in self.controller.in_use():
            self.freeze()  # Not sooner, since weights may be loaded after construction.
        actors = dict(own.actors)
        for name in sorted(
            self.controller.playing()
        ):  # The actors' order decides who gets which random numbers.
            if name in self._frozen:
                actors[name] = self._frozen[name]
            elif name.startswith(f"{self.name}/"):
                actors[name] = self.fixed(name.removeprefix(f"{self.name}/"), "opponents")
        return Plan(
            actors=actors,
            seats={} if self.exploits else own.seats,
            matchups=matchups,
            rows=own.rows if self.controller.is_learning(self) else {},
        )

    def observe(self, harvest: Harvest) -> None:
        self._harvest = harvest
        self.trainer.observe(harvest)

    def update(self) -> Metrics:
        metrics = self.trainer.update()
        if (
            self.steps - self._saved[-1] >= self.self_play.save_steps
            and self.steps != self._planned_at
        ):
            self._saved = [*self._saved, self.steps][-self.self_play.window :]
            self.controller.scoreboard.fade(self.name)
        self.controller.report(self, self._harvest)
        self._harvest = Harvest()
        return metrics

    def tidy(self) -> None:
        """Drop the copies that nobody needs. Called at the end of a round."""
        if self.steps != self._planned_at:
            needed = {*self.window, *self.controller.in_use()}
            self._frozen = {name: policy for name, policy in self._frozen.items() if name in needed}
            self.controller.scoreboard.forget_snapshots(self.name, needed)

    def readings(self) -> Metrics:
        return {**self.trainer.readings(), **self.controller.readings(self)}

    def evaluate(self) -> Metrics:
        return self.trainer.evaluate()

    def state_dict(self) -> State:
        # A copy of the present policy can be made again, so the state changes only when `steps` does.
        weights = {
            name: policy.state_dict()
            for name, policy in self._frozen.items()
            if name != self._current
        }
        return {
            **self.trainer.state_dict(),
            "snapshots": {"saved": list(self._saved), "weights": weights},
        }

    def load_state_dict(self, state: State) -> None:
        self.trainer.load_state_dict(
            {key: part for key, part in state.items() if key != "snapshots"}
        )
        pool = state.get("snapshots") or {"saved": [self.steps], "weights": {}}
        self._saved = list(pool["saved"])
        self._frozen = {}
        self._planned_at = self.steps
        for name, weights in pool["weights"].items():
            self._frozen[name] = self.policy.frozen()
            self._frozen[name].load_state_dict(weights)
