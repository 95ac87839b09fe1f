"""The bookkeeping that on-policy algorithms have in common. Their updates are their own."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import attrs
import numpy as np
from torch import Tensor

from sparring.experience import Rollout, advantages
from sparring.nn import update_normalizers
from sparring.nn.normalizer import Normalizer
from sparring.training.batch import Batch
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.context import TrainerContext
from sparring.training.imitation.cloning import Cloning
from sparring.training.optimizer import scheduled
from sparring.training.passes import for_all_rows
from sparring.training.residence import keep_on_device
from sparring.training.rewards.signals import RewardSignals, normalizes_returns
from sparring.training.tape import GradientStep, Tape
from sparring.training.trainer import Metrics, OnlineTrainer


@attrs.frozen(kw_only=True)
class _BufferSettings:
    buffer_size: int = attrs.field(default=2048, validator=attrs.validators.ge(1))


class OnPolicyTrainer(OnlineTrainer):
    """The base class of algorithms that learn from their latest rollout, as PPO and A2C do.

    It asks for `hyperparameters.buffer_size` transitions, so your settings class needs that key,
    and it keeps them in `rollout` for one round. You write `update`, which usually gets advantages
    from `estimate`, takes `gradient_steps` on `minibatches`, and ends with `finish_update`. Reward
    signals, behavioral cloning, self-play and resuming then work with no further code.

    Example:
        This is REINFORCE. It has no critic, so all its values are zero.

        ```python
        import numpy as np

        from sparring.training import OnPolicyTrainer, Optimizer, minibatches


        class Reinforce(OnPolicyTrainer):
            checkpointed = ("optimizer",)

            def __init__(self, context):
                super().__init__(context)
                self.optimizer = Optimizer(self.network.parameters())

            def update(self):
                rollout = self.rollout
                if rollout is None:
                    return {}
                values = dict.fromkeys(self.signals, np.zeros(len(rollout), np.float32))
                advantage, _, estimates = self.estimate(rollout, values, lambd=1.0)

                def step(batch):
                    actions, _ = self.policy(batch.obs, batch.mask, batch.memory)
                    log_prob = actions.log_prob(batch.continuous, batch.discrete)
                    loss = -batch.mean(log_prob * batch.take(advantage))
                    self.optimizer.step(loss, learning_rate=0.01)
                    return {"Losses/Policy Loss": loss, **self.signals.update(batch)}

                network_settings = self.settings.network_settings
                batches = minibatches(rollout, 64, network_settings, self.rng, self.device)
                losses = self.gradient_steps(step, batches)
                return {**losses, **estimates, **self.finish_update(rollout)}
        ```

    Args:
        context: As for `OnlineTrainer`.

    Attributes:
        rollout: The experience to learn from in this round, or None while it is still being played.
        signals: The behavior's reward signals. A critic needs one value for each. Call
            `signals.update(batch)` in each gradient step, since some signals learn too.
    """

    Settings: ClassVar[type] = _BufferSettings

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.signals = RewardSignals(context)
        self.tape = Tape(self, self.signals)
        self.cloning = Cloning.for_trainer(self)
        self.rollout: Rollout | None = None
        self._normalizers_have_seen_rollout = False

    def plan(self) -> Plan:
        """Say who plays in the next round.

        Returns:
            A plan in which the policy plays until it has `buffer_size` transitions.
        """
        return self.solo_plan(self.settings.hyperparameters.buffer_size)

    def observe(self, harvest: Harvest) -> None:
        """Set `rollout` for this round, and add its transitions to `steps`.

        After `signals.normalize_returns()`, observation normalisers that have seen nothing yet see
        this rollout at once, so that not even the first update depends on the env's units.

        Args:
            harvest: What the round produced.
        """
        self.rollout = harvest.rollouts.get(self.name)
        self._normalizers_have_seen_rollout = False
        if self.rollout is None:
            return
        keep_on_device(self.rollout, self.device)
        self._progress_before_rollout = self.progress
        self.steps += len(self.rollout.transitions)
        if normalizes_returns(self.signals) and self._has_empty_normalizer():
            self._show_to_normalizers(self.rollout)
            self._normalizers_have_seen_rollout = True
            # A new policy is near uniform whatever it sees, so these hardly change.
            self.rollout = attrs.evolve(self.rollout, log_prob=self._log_probs(self.rollout))
            keep_on_device(self.rollout, self.device)

    def scheduled(self, schedule: str, start: float, end: float) -> float:
        """Read a schedule for the present `rollout`.

        It is read at the step where the rollout began. A learning rate that falls to zero thus
        still lets the last update learn, even if that is the only one.

        Args:
            schedule: `constant` or `linear`.
            start: The value at step 0.
            end: The value that a linear schedule falls to at `max_steps`.

        Returns:
            The value to use in this update.
        """
        return scheduled(schedule, start, end, self._progress_before_rollout)

    def estimate(
        self, rollout: Rollout, values: Mapping[str, np.ndarray], lambd: float
    ) -> tuple[np.ndarray, dict[str, np.ndarray], Metrics]:
        """Compute advantages and returns by generalised advantage estimation (GAE).

        Each reward signal pays its own rewards, and has its own discount and values. Call this once
        for every rollout, since it also adds up what each running episode has been paid.

        After `signals.normalize_returns()`, the values, advantages and returns are all in units of
        `signals.return_scale`. The metrics stay in the units of the rewards.

        Args:
            rollout: The experience.
            values: The critic's values `[rows]` of the whole rollout, by the name of each signal.
                `for_all_rows` computes them.
            lambd: From 0, for one-step TD errors, to 1, for the sum of all rewards that follow. The
                sum is cut and bootstrapped every `time_horizon` steps.

        Returns:
            advantage: `[rows]`. The mean over the signals, not standardised.
            returns: The critic's targets `[rows]`, by the name of each signal.
            metrics: Each signal's mean value, and its mean pay for the episodes that ended.
        """
        network_settings = self.settings.network_settings
        rewards = for_all_rows(self.signals.rewards, rollout, network_settings, self.device)
        metrics = self.signals.episode_rewards(rollout, rewards)
        scale = self.signals.return_scale

        returns = {}
        signal_advantages = []
        for name, signal in self.signals.items():
            value = values[name]
            advantage = advantages(
                rollout,
                rewards[name] / scale,
                value,
                signal.gamma,
                lambd,
                self.settings.time_horizon,
                signal.episodic,
            )
            returns[name] = advantage + value
            # A signal of strength 0 pays nothing, so its advantages are only its critic's errors.
            signal_advantages.append(advantage * bool(signal.strength))
            mean_value = value[rollout.transitions].mean()
            metrics[f"Policy/{name.capitalize()} Value Estimate"] = scale * mean_value
        return np.mean(signal_advantages, axis=0), returns, metrics

    def gradient_steps(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: Minibatches of one rollout, for all of the update's epochs.

        Returns:
            Each metric's mean over the steps, or an empty dict if there was no batch.
        """
        return self.tape.average(step, batches)

    def finish_update(self, rollout: Rollout) -> Metrics:
        """Show the rollout to the normalisers and the reward signals, and let cloning learn.

        Call it after the gradient steps. Until then, observations are normalised as they were while
        the policy acted, so that the recorded log-probabilities hold.

        Args:
            rollout: The experience that was just learned from.

        Returns:
            The metrics of behavioral cloning, or none if it is off.
        """
        if not self._normalizers_have_seen_rollout:
            self._show_to_normalizers(rollout)
        self.signals.observe(rollout)
        if self.cloning is None:
            return {}
        steps_before_rollout = self.steps - len(rollout.transitions)
        return self.cloning.update(steps_before_rollout)

    def _has_empty_normalizer(self) -> bool:
        modules = self.policy.modules()
        return any(isinstance(module, Normalizer) and not module.count for module in modules)

    def _show_to_normalizers(self, rollout: Rollout) -> None:
        obs = [part[rollout.transitions] for part in rollout.obs]
        update_normalizers(self.network, obs)

    def _log_probs(self, rollout: Rollout) -> np.ndarray:
        """`[rows]`. The log-probability of each row's action under the present policy."""

        def log_prob(batch: Batch) -> dict[str, Tensor]:
            distribution, _ = self.policy(batch.obs, batch.mask, batch.memory)
            return {"log_prob": distribution.log_prob(batch.continuous, batch.discrete)}

        network_settings = self.settings.network_settings
        return for_all_rows(log_prob, rollout, network_settings, self.device)["log_prob"]

    def _saved_names(self) -> tuple[str, ...]:
        return (*super()._saved_names(), "signals")
