"""The bookkeeping that off-policy algorithms have in common. Their updates are their own."""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import torch
from torch import Tensor, nn

from sparring.config import OffPolicySettings
from sparring.experience import Replay
from sparring.nn import update_normalizers
from sparring.specs import State
from sparring.training.batch import Batch
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.context import TrainerContext
from sparring.training.imitation.cloning import Cloning
from sparring.training.losses import averaged, move_toward
from sparring.training.optimizer import scheduled
from sparring.training.rewards.signals import RewardSignals
from sparring.training.tape import GradientStep, Tape
from sparring.training.td_targets import td_targets
from sparring.training.trainer import Metrics, OnlineTrainer

logger = logging.getLogger("sparring")

# A run can stop or save only between rounds, so a round should have no more gradient steps.
ROUND_UPDATES = 256
FINAL_LEARNING_RATE = 1e-10  # Where a linear schedule ends.

Module = TypeVar("Module", bound=nn.Module)


class OffPolicyTrainer(OnlineTrainer):
    """The base class of algorithms that learn from a replay buffer, as SAC and DQN do.

    It adds each round's experience to `replay`, and keeps count of the gradient steps that are
    due: one for every `steps_per_update` steps of play. Your settings class extends
    `OffPolicySettings`. You write `update`, which takes a gradient step on each of `batches` and
    ends with `finish_update`. `make_target` builds target networks, and `td_targets` bootstraps
    from them. Reward signals, behavioral cloning, self-play and resuming then work with no further
    code.

    Example:
        This trainer learns what its policy is worth by TD(0), and leaves the policy as it is.

        ```python
        from sparring.nn import Critic
        from sparring.training import OffPolicyTrainer, Optimizer, value_loss


        class ValueLearner(OffPolicyTrainer):
            checkpointed = ("optimizer",)

            def __init__(self, context):
                super().__init__(context)
                network_settings = self.settings.network_settings
                self.critic = Critic(self.policy, network_settings, list(self.signals))
                self.network.add_module("critic", self.critic.to(self.device))
                self.target = self.make_target(self.critic)
                self.optimizer = Optimizer(self.critic.parameters())

            def update(self):
                losses = self.gradient_steps(self.step, self.batches())
                return {**losses, **self.finish_update()}

            def step(self, batch):
                targets = self.td_targets(batch, lambda rows: self.target(rows.obs, rows.memory))
                values = self.critic(batch.obs, batch.memory)
                loss = batch.mean(value_loss(values, targets))
                self.optimizer.step(loss, self.learning_rate)
                return {"Losses/Value Loss": loss}
        ```

    Args:
        context: As for `OnlineTrainer`.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        replay: The replay buffer.
        signals: The behavior's reward signals. A critic needs one value for each.
        learning_rate: The rate for this round's gradient steps, under its schedule. It exists from
            the first rollout on.
        target_networks: The copies that `make_target` has made.
    """

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: OffPolicySettings = self.settings.hyperparameters
        memory = self.settings.network_settings.memory
        sequence_length = memory.sequence_length if memory else 1
        self.replay = Replay(self.hyper.buffer_size, sequence_length)
        self.signals = RewardSignals(context)
        self.tape = Tape(self, self.signals)
        self.cloning = Cloning.for_trainer(self)
        # The steps of play for which no gradient step has been taken yet.
        self.unspent = {"networks": 0.0, "signals": 0.0}

        self.target_networks = nn.ModuleList()
        self._source_networks = nn.ModuleList()
        # The weights of both are kept in lists, since listing them takes longer than moving them.
        self._target_weights: list[Tensor] = []
        self._source_weights: list[Tensor] = []

        # These describe the present round.
        self._new_steps = 0  # Its steps of play that count toward gradient steps.
        self._took_gradient_step = False
        self._episode_rewards: Metrics = {}

    def make_target(self, source: Module) -> Module:
        """Make a target network: a frozen copy that follows its source slowly.

        The copy moves toward the source by `tau` after each of `batches`. It is saved with the
        trainer, and brought up to date when a run starts from the weights of another.

        Args:
            source: A part of `network`, already on the trainer's device.

        Returns:
            The copy.
        """
        target = copy.deepcopy(source).requires_grad_(False)
        self.target_networks.append(target)
        self._source_networks.append(source)
        self._target_weights += target.parameters()
        self._source_weights += source.parameters()
        return target

    def weights_loaded(self) -> None:
        """Make the target networks equal to their sources."""
        self.target_networks.load_state_dict(self._source_networks.state_dict())

    def plan(self) -> Plan:
        """Say who plays in the next round.

        Returns:
            A plan in which the policy plays until it has `time_horizon` transitions. It asks for
                fewer if those would make more than 256 gradient steps due.
        """
        most_rows = math.ceil(ROUND_UPDATES * self.hyper.steps_per_update)
        return self.solo_plan(min(self.settings.time_horizon, most_rows))

    def observe(self, harvest: Harvest) -> None:
        """Add this trainer's rollout, if there is one, to the replay and to `steps`.

        The normalisers and the reward signals see it too, and `learning_rate` is set.

        Args:
            harvest: What the round produced.
        """
        self._new_steps = 0
        self._took_gradient_step = False
        self._episode_rewards = {}
        rollout = harvest.rollouts.get(self.name)
        if rollout is None:
            return
        if self.steps and not len(self.replay):
            logger.info(
                "%s: the replay was not saved, so it fills again from empty. "
                "With hyperparameters.save_replay_buffer, a resumed run goes on exactly.",
                self.name,
            )

        hyper = self.hyper
        self.learning_rate = scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, FINAL_LEARNING_RATE, self.progress
        )
        transitions = len(rollout.transitions)
        self.steps += transitions
        self.replay.add(rollout)
        can_sample = self.replay.seen >= hyper.batch_size and self.replay.sequences > 0
        if can_sample:
            steps_since_warm_up = self.replay.seen - hyper.buffer_init_steps
            self._new_steps = max(0, min(transitions, steps_since_warm_up))

        if self.settings.network_settings.normalize:
            obs = [part[rollout.transitions] for part in rollout.obs]
            update_normalizers(self.network, obs)
            update_normalizers(self.target_networks, obs)
        self.signals.observe(rollout)
        self._episode_rewards = self.signals.episode_rewards(rollout)

    def batches(self) -> Iterator[Batch]:
        """Sample one batch of the replay for each gradient step that is due.

        Go through it once in each update, and to its end. The target networks move after each
        batch, when the next one is asked for.

        Yields:
            About `batch_size` transitions, which with memory come in whole sequences. There are no
                batches until `buffer_init_steps` and `batch_size` steps have been played.
        """
        for batch in self._due_batches("networks", self.hyper.steps_per_update):
            yield batch
            self._took_gradient_step = True
            move_toward(self._target_weights, self._source_weights, self.hyper.tau)

    def gradient_steps(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: Batches of the replay, as `batches` gives them.

        Returns:
            Each metric's mean over the steps, or an empty dict if there was no batch.
        """
        return self.tape.average(step, batches)

    @torch.no_grad()
    def td_targets(
        self, batch: Batch, values: Callable[[Batch], Mapping[str, Tensor]], n_step: int = 1
    ) -> dict[str, Tensor]:
        """Compute the targets `reward + gamma * next value`, without gradients.

        The rewards are what the signals pay at present, not what they paid when the step was
        played. After a termination the next value is 0, unless the signal is not `episodic`. A
        time limit is always bootstrapped from. After `signals.normalize_returns()`, values and
        targets are in units of `signals.return_scale`.

        Args:
            batch: One of `batches`.
            values: Takes a batch, and returns its values `[rows]` by the name of each signal. It
                usually calls a target network.
            n_step: How many steps' rewards to sum before the value is added. The sum stops early
                at the end of an episode, of what has been played, or with memory of a sequence.

        Returns:
            The targets `[rows]`, by the name of each signal.
        """
        return td_targets(batch, values, self.signals, n_step)

    def finish_update(self) -> Metrics:
        """Let the reward signals learn from batches of their own, and then let cloning learn.

        Call it after the gradient steps, also in a round that had none.

        Returns:
            The metrics of both, the learning rate, and each signal's mean pay for the episodes that
                ended in this round.
        """
        if not self._new_steps:
            return self._episode_rewards

        batches = self._due_batches("signals", self.hyper.reward_signal_steps_per_update)
        signal_metrics = [self.signals.update(batch) for batch in batches]
        cloning_metrics = {}
        if self.cloning and self._took_gradient_step:
            cloning_metrics = self.cloning.update(self.steps - self._new_steps)
        return {
            **averaged(signal_metrics),
            **cloning_metrics,
            **self._episode_rewards,
            "Policy/Learning Rate": self.learning_rate,
        }

    def state_dict(self) -> State:
        """Gather the state for a checkpoint.

        Returns:
            What every `OnlineTrainer` saves, the reward signals, the target networks and the count
                of due steps. The replay is included only with `save_replay_buffer`.
        """
        state = super().state_dict()
        state["replay"] = self.replay.state_dict() if self.hyper.save_replay_buffer else None
        return state

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned. If it holds no replay, the present one is kept.
        """
        super().load_state_dict(state)
        if state["replay"] is not None:
            self.replay.load_state_dict(state["replay"])

    def _saved_names(self) -> tuple[str, ...]:
        return (*super()._saved_names(), "signals", "target_networks", "unspent")

    def _due_batches(self, learner: str, steps_per_update: float) -> Iterator[Batch]:
        """Spend this round's steps on batches. `learner` is the key of `unspent` for the rest."""
        if not self._new_steps:
            return
        steps = self.unspent[learner] + self._new_steps
        count, self.unspent[learner] = divmod(steps, steps_per_update)
        for _ in range(int(count)):
            rows = self.replay.sample(self.hyper.batch_size, self.rng)
            yield Batch(self.replay.rollout, rows, self.device)
