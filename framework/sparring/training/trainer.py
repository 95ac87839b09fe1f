"""The contract between an algorithm and the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, TypeAlias

import attrs
import numpy as np
import torch
from torch import nn

from sparring.config import TrainerSettings
from sparring.errors import TrainerConfigError
from sparring.nn import Policy
from sparring.registry import NoSettings
from sparring.specs import Actor, BehaviorSpec, NativeActor, State
from sparring.training.checkpointed import Checkpointed
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.context import TrainerContext
from sparring.training.imitation.cloning import Cloning

Metrics: TypeAlias = Mapping[str, float | torch.Tensor]
"""Statistics by TensorBoard tag, such as `Losses/Value Loss`. A tensor has one element."""


@attrs.frozen
class _NoKeysAndNoEnvironment:
    needs_environment: ClassVar[bool] = False


class Trainer(Checkpointed, ABC):
    """The base class of every algorithm: something that learns in bounded pieces of work.

    A run calls `update` once in each round, until `steps` reaches `max_steps`. Between rounds it
    writes statistics, evaluates, saves checkpoints and stops when asked to, so a trainer needs no
    code for any of that.

    Extend this class directly to learn from a data set. Set `network`, write an `update` that adds
    to `steps`, and give your settings class `needs_environment: ClassVar[bool] = False`. To learn
    from play, extend `OnPolicyTrainer`, `OffPolicyTrainer` or `OnlineTrainer` instead. To learn a
    policy from recorded play, extend `OfflineTrainer`.

    A checkpoint holds `steps`, `rng`, `network` and the attributes named in `checkpointed`. For a
    resumed run to repeat an unbroken one, that must be everything that the next update depends on,
    and it may change only in rounds in which `steps` does. Draw random numbers from `rng` or from
    torch's global generator, which the run seeds and saves too.

    Example:
        This trainer fits the line y = 3x.

        ```python
        import torch

        from sparring.training import Optimizer, Trainer


        class LineFitter(Trainer):
            checkpointed = ("optimizer",)

            def __init__(self, context):
                super().__init__(context)
                self.network = torch.nn.Linear(1, 1).to(self.device)
                self.optimizer = Optimizer(self.network.parameters())

            def update(self):
                inputs = torch.rand(64, 1).to(self.device)
                loss = (self.network(inputs) - 3 * inputs).square().mean()
                self.optimizer.step(loss, learning_rate=0.01)
                self.steps += len(inputs)
                return {"Losses/Squared Error": loss.detach()}
        ```

    Args:
        context: The trainer's name, settings, seed and device.

    Attributes:
        context: The constructor's argument.
        name: The name that labels this trainer's checkpoints and statistics.
        settings: The behavior's entry in the config. The keys of the trainer's own type are in
            `settings.hyperparameters`.
        device: Where the networks are to live.
        ranks: The processes that learn together under `torchrun`.
        rng: This trainer's own generator, seeded from the run's seed.
        steps: How much has been learned from, in the units of `max_steps`. The subclass adds to it.
        network: All the weights that are averaged, or loaded when a run starts from the weights of
            another. The subclass sets it in its constructor.
        checkpointed: The names of further attributes to save. Each may be an object with a
            `state_dict`, a NumPy generator, a tensor, an array or plain data. Nothing is pickled.
        data_parallel: Whether `update` divides its batches among `ranks`. If it is False, a run on
            several ranks is refused.
        Settings: The attrs class of `hyperparameters`, for a trainer that a config names by its
            class. Each base class has one with the keys that it reads.
    """

    network: nn.Module
    data_parallel: ClassVar[bool] = False
    Settings: ClassVar[type] = _NoKeysAndNoEnvironment

    def __init__(self, context: TrainerContext) -> None:
        self.context = context
        self.name = context.name
        self.settings = context.settings
        self.device = context.device
        self.ranks = context.ranks
        self.rng = np.random.default_rng(context.seed)
        self.steps = 0

    @property
    def progress(self) -> float:
        """How much of `max_steps` is done, from 0 to 1."""
        return min(1.0, self.steps / self.settings.max_steps)

    @abstractmethod
    def update(self) -> Metrics:
        """Do one bounded piece of learning. The run cannot save or stop until this returns.

        Returns:
            This update's statistics, or none if there was nothing to learn from. The run averages
                each tag over its summary period.
        """

    def readings(self) -> Metrics:
        """Report values of which only the latest counts, such as a rating.

        It is called after every update, so keep it cheap.

        Returns:
            Statistics that are logged as they are, and not averaged. By default there are none.
        """
        return {}

    def evaluate(self) -> Metrics:
        """Score the network on held-out data. An online trainer is scored by playing instead.

        Returns:
            The scores. The first one picks the run's best checkpoint, and higher is better.

        Raises:
            TrainerConfigError: The subclass has not overridden this method.
        """
        raise TrainerConfigError(
            f"The trainer type {self.settings.trainer_type!r} has no evaluation of its own."
        )

    def data_digest(self) -> str:
        """Identify the trainer's data, so that a resume with other data is refused.

        A run asks before it touches a file, and again at every save. `load_trainer` does not ask,
        so a trainer may put off reading its data until it is needed.

        Returns:
            A hash of the examples that are learned from and held out. By default it is empty.
        """
        return ""

    def weights_loaded(self) -> None:
        """Bring copies of the weights, such as a target network, up to date.

        It is called when a run starts from the weights of another, after they have been loaded
        into `network`. By default it does nothing.
        """

    def run_ended(self) -> None:
        """Let go of what only training needed, such as helper processes.

        It is called when a run is over, however it ended. By default it does nothing.
        """

    def _saved_names(self) -> tuple[str, ...]:
        return ("steps", "rng", "network", *self.checkpointed)


class OnlineTrainer(Trainer):
    """The base class of algorithms that learn from play.

    A trainer does not step the env itself. In each round, `plan` says who is to play and how much
    experience is wanted, a `Collector` plays that plan, `observe` takes the outcome, and `update`
    learns. That is why any online trainer can be wrapped for self-play, or share an env with
    others.

    `OnPolicyTrainer` and `OffPolicyTrainer` write `plan` and `observe` for you. Extend this class
    if neither fits.

    Example:
        This trainer treats the env as a bandit, and makes well-paid actions more likely.

        ```python
        from sparring.training import Batch, OnlineTrainer, Optimizer


        class Bandit(OnlineTrainer):
            checkpointed = ("optimizer",)

            def __init__(self, context):
                super().__init__(context)
                self.optimizer = Optimizer(self.network.parameters())

            def plan(self):
                return self.solo_plan(rows=64)

            def observe(self, harvest):
                self.rollout = harvest.rollouts.get(self.name)
                if self.rollout is not None:
                    self.steps += len(self.rollout.transitions)

            def update(self):
                if self.rollout is None:
                    return {}
                batch = Batch(self.rollout, self.rollout.transitions, self.device)
                actions, _ = self.policy(batch.obs, batch.mask, batch.memory)
                log_prob = actions.log_prob(batch.continuous, batch.discrete)
                loss = -batch.mean(log_prob * batch.take(self.rollout.reward))
                self.optimizer.step(loss, learning_rate=0.01)
                return {"Losses/Policy Loss": loss.detach()}
        ```

    Args:
        context: As for `Trainer`. It must have a `spec`.

    Attributes:
        spec: What the behavior's agents see and do.
        policy: The network that acts, as `make_policy` built it. It is also what is evaluated and
            exported, and what self-play takes snapshots of.
        network: A module that holds `policy`. Add a critic or any other module with `add_module`.
        cloning: A trainer that supports `behavioral_cloning` sets this to
            `Cloning.for_trainer(self)`, and calls its `update`. It is saved with the trainer.
        info_fields: The fields of the env's `info` that `solo_plan` asks for. Each is a number or
            an array, and is recorded as the column `info/NAME`, beside the observation that it came
            with. So what an action led to is in the next row.

    Raises:
        TrainerConfigError: The run has no environment.
    """

    Settings: ClassVar[type] = NoSettings
    cloning: Cloning | None = None
    info_fields: Sequence[str] = ()

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        if context.spec is None:
            raise TrainerConfigError(
                f"{context.name}: {context.settings.trainer_type} needs an environment."
            )
        self.spec = context.spec
        self.policy = self.make_policy(self.spec, self.settings).to(self.device)
        self.network = nn.ModuleDict({"policy": self.policy})

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> Policy:
        """Build the policy. Override this to use another than the default.

        It is a class method because a saved agent, a fixed opponent and an export need the policy
        without the rest of the trainer.

        Args:
            spec: What the behavior's agents see and do.
            settings: The behavior's entry in the config.

        Returns:
            A policy with fresh weights.
        """
        return Policy(spec, settings.network_settings)

    @abstractmethod
    def plan(self) -> Plan:
        """Say who plays in the next round.

        Returns:
            The plan, which the run merges with those of its other trainers. Most trainers return
                `self.solo_plan(rows)`.
        """

    @abstractmethod
    def observe(self, harvest: Harvest) -> None:
        """Take this trainer's experience from a round of play, and add its transitions to `steps`.

        Args:
            harvest: What the round produced, for all trainers. This one's experience is
                `harvest.rollouts.get(self.name)`. That is None until the rows that `plan` asked
                for are complete, which may take several rounds.
        """

    def training_actor(self) -> Actor | NativeActor:
        """Say who plays for this trainer in the next round. Override this to explore or to search.

        Evaluation, export and self-play's snapshots use `policy` in any case.

        Returns:
            An actor, by default `policy`. Whatever it gives as `Actions.columns` is recorded. The
                decisions of a `NativeActor` are recorded with a `log_prob` of 0.
        """
        return self.policy

    def solo_plan(self, rows: int) -> Plan:
        """Make the usual plan, in which `training_actor()` plays every agent of its behavior.

        Args:
            rows: How many transitions a rollout is to have, though no more than `max_steps` are
                asked for. It may have a few more, since all agents finish the env's step.

        Returns:
            The plan. Once `max_steps` is reached it asks for no rows, but the policy still plays,
                for the sake of other trainers in the same env.
        """
        wanted_rows = {}
        if self.steps < self.settings.max_steps:
            wanted_rows[self.name] = min(rows, self.settings.max_steps)
        info_fields = self._info_fields()
        return Plan(
            actors={self.name: self.training_actor()},
            seats={self.context.behavior: self.name},
            rows=wanted_rows,
            info_fields={self.name: info_fields} if info_fields else {},
        )

    def state_dict(self) -> State:
        """Gather the state for a checkpoint.

        Returns:
            What every `Trainer` saves, and the state of `cloning` if there is one.
        """
        state = super().state_dict()
        if self.cloning is not None:
            state["cloning"] = self.cloning.state_dict()
        return state

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned. Cloning may have been turned on or off since.
        """
        super().load_state_dict(state)
        if self.cloning is not None and "cloning" in state:
            self.cloning.load_state_dict(state["cloning"])

    def _info_fields(self) -> tuple[str, ...]:
        fields = self.info_fields
        return (fields,) if isinstance(fields, str) else tuple(fields)
