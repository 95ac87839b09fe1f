"""The bookkeeping that off-policy algorithms have in common. Their updates are their own."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import ClassVar

import torch
from torch import Tensor

from sparring.config import Choice, OffPolicySettings
from sparring.errors import TrainerConfigError
from sparring.experience import Replay, ReplayContext, Sample
from sparring.fastpath import counted
from sparring.nn import update_normalizers
from sparring.specs import BehaviorSpec, State
from sparring.training.batch import Batch, ListeningTargets, reported_errors
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.context import TrainerContext
from sparring.training.imitation.cloning import Cloning
from sparring.training.losses import averaged
from sparring.training.optimizer import scheduled
from sparring.training.rewards.signals import RewardSignals, is_only_extrinsic
from sparring.training.tape import GradientStep, Tape
from sparring.training.target_networks import Module, TargetNetworks
from sparring.training.td_targets import td_targets
from sparring.training.trainer import Metrics, OnlineTrainer

logger = logging.getLogger("sparring")

# A run can stop or save only between rounds, so a round should have no more gradient steps.
ROUND_UPDATES = 256
FINAL_LEARNING_RATE = 1e-10  # Where a linear schedule ends.


class OffPolicyTrainer(OnlineTrainer):
    """The base class of algorithms that learn from a replay buffer, as SAC and DQN do.

    It adds each round's experience to `replay`, and keeps count of the gradient steps that are
    due: one for every `steps_per_update` steps of play. Your settings class extends
    `OffPolicySettings`. You write `update`, which takes a gradient step on each of `batches` and
    ends with `finish_update`. `make_target` builds target networks, and `td_targets` bootstraps
    from them. Reward signals, every type of replay, behavioral cloning, self-play and resuming then
    work with no further code.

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
        replay: The replay buffer, of the type that `hyperparameters.replay` names.
        signals: The behavior's reward signals. A critic needs one value for each.
        learning_rate: The rate for this round's gradient steps, under its schedule. It exists from
            the first rollout on.
        target_networks: The copies that `make_target` has made.
    """

    Settings: ClassVar[type] = OffPolicySettings

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: OffPolicySettings = self.settings.hyperparameters
        self.replay = _make_replay(context, self.spec)
        self.signals = RewardSignals(context)
        self.tape = Tape(self, self.signals)
        if type(self.replay) is not Replay:
            self.tape.usable = False  # A replayed step knows of no weights, errors or changed rows.
        self.cloning = Cloning.for_trainer(self)
        # The steps of play for which no gradient step has been taken yet.
        self.unspent = {"networks": 0.0, "signals": 0.0}
        self._target_keeper = TargetNetworks()
        self.target_networks = self._target_keeper.copies
        self._batches_learned = 0
        self._has_heard_errors = False
        self._has_added = False

        # These describe the present round.
        self._new_steps = 0  # Its steps of play that count toward gradient steps.
        self._took_gradient_step = False
        self._episode_rewards: Metrics = {}

    @property
    def gradient_step_count(self) -> int:
        """How many of `batches` have been learned from in the whole run.

        A delayed update goes by it, as in `if self.gradient_step_count % 2 == 0`.
        """
        return counted(self, "_batches_learned")

    @gradient_step_count.setter
    def gradient_step_count(self, count: int) -> None:
        self._batches_learned = count

    def make_target(self, source: Module, every: int = 1) -> Module:
        """Make a target network: a frozen copy that follows its source slowly.

        The copy moves toward the source by `tau` after each of `batches`. It is saved with the
        trainer, and brought up to date when a run starts from the weights of another.

        Args:
            source: A part of `network`, already on the trainer's device.
            every: Move it only after those batches for which `gradient_step_count % every` was 0.

        Returns:
            The copy.
        """
        return self._target_keeper.add(source, every)

    def weights_loaded(self) -> None:
        """Make the target networks equal to their sources."""
        self._target_keeper.copy_sources()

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
        if self.steps and not self._has_added and not len(self.replay):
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
        self._has_added = True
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

        Raises:
            TrainerConfigError: The replay draws by priority, and no errors are reported.
        """
        for _ in range(self._due_steps("networks", self.hyper.steps_per_update)):
            sample = self.replay.draw(self.hyper.batch_size, self.rng, self.progress)
            batch = Batch(sample.rollout, sample.rows, self.device, sample.weights)
            yield batch
            self._took_gradient_step = True
            self._target_keeper.follow(self.hyper.tau, self._batches_learned)
            self._batches_learned += 1
            if self.replay.wants_errors:
                self._pass_errors_on(sample, batch)

    def gradient_steps(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: Batches of the replay, as `batches` gives them.

        Returns:
            Each metric's mean over the steps that have it, or an empty dict if there was no batch.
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
                usually calls a target network. Without memory, the values may have further axes in
                front, as in `[quantiles, rows]`, and so then have the targets.
            n_step: How many steps' rewards to sum before the value is added. The sum stops early
                at the end of an episode, of what has been played, or with memory of a sequence.

        Returns:
            The targets `[rows]`, by the name of each signal.
        """
        targets = td_targets(batch, values, self.signals, n_step)
        return ListeningTargets(targets, batch) if self.replay.wants_errors else targets

    def finish_update(self) -> Metrics:
        """Let the reward signals learn from batches of their own, and then let cloning learn.

        Call it after the gradient steps, also in a round that had none.

        Returns:
            The metrics of both, the learning rate, and each signal's mean pay for the episodes that
                ended in this round.
        """
        if not self._new_steps:
            return self._episode_rewards

        signal_metrics = []
        due = self._due_steps("signals", self.hyper.reward_signal_steps_per_update)
        for _ in range(0 if is_only_extrinsic(self.signals) else due):
            # A signal models what was played, so it gets that as it was, whatever the replay.
            rows = self.replay.sample(self.hyper.batch_size, self.rng)
            batch = Batch(self.replay.rollout, rows, self.device)
            signal_metrics.append(self.signals.update(batch))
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
            What every `OnlineTrainer` saves, the reward signals, the target networks and the counts
                of gradient steps. The replay is included only with `save_replay_buffer`.
        """
        state = super().state_dict()
        state["replay"] = self.replay.state_dict() if self.hyper.save_replay_buffer else None
        state["gradient_step_count"] = self.gradient_step_count
        return state

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned. If it holds no replay, the present one is kept.
        """
        super().load_state_dict(state)
        self.gradient_step_count = state.get("gradient_step_count", 0)
        if state["replay"] is not None:
            self.replay.load_state_dict(state["replay"])
            self._has_added = True

    def _saved_names(self) -> tuple[str, ...]:
        return (*super()._saved_names(), "signals", "target_networks", "unspent")

    def _info_fields(self) -> tuple[str, ...]:
        return (*super()._info_fields(), *self.replay.info_fields)

    def _due_steps(self, learner: str, steps_per_update: float) -> int:
        """Spend this round's steps. `learner` is the key of `unspent` that keeps the rest."""
        if not self._new_steps:
            return 0
        steps = self.unspent[learner] + self._new_steps
        count, self.unspent[learner] = divmod(steps, steps_per_update)
        return int(count)

    def _pass_errors_on(self, sample: Sample, batch: Batch) -> None:
        errors = reported_errors(batch)
        if errors is not None:
            self._has_heard_errors = True
            self.replay.take_errors(sample, errors)
        elif not self._has_heard_errors:
            raise TrainerConfigError(
                f"{_replay_key(self.context)}: this replay draws by the critic's errors, and the "
                f"trainer type {self.settings.trainer_type!r} reports none. Have its gradient step "
                "call batch.report_errors, or give value_loss the targets from td_targets."
            )


def _make_replay(context: TrainerContext, spec: BehaviorSpec) -> Replay:
    hyper = context.settings.hyperparameters
    memory = context.settings.network_settings.memory
    sequence_length = memory.sequence_length if memory else 1
    choice = getattr(hyper, "replay", None)
    if not isinstance(choice, Choice):  # A plugin's settings may have a key of that name.
        return Replay(hyper.buffer_size, sequence_length)

    replay_context = ReplayContext(
        capacity=hyper.buffer_size,
        sequence_length=sequence_length,
        n_step=getattr(hyper, "n_step", 1),
        spec=spec,
        make_env=context.make_env,
    )
    try:
        return choice.build(replay_context)
    except TrainerConfigError as error:
        raise TrainerConfigError(f"{_replay_key(context)}: {error}") from error


def _replay_key(context: TrainerContext) -> str:
    return f"behaviors.{context.behavior}.hyperparameters.replay"
