"""The words of each message: what was seen, its likely cause, and the keys to try."""

import statistics

from sparring.config import RunConfig
from sparring.running.watching.evidence import Evidence
from sparring.running.watching.history import Moments
from sparring.selfplay import GhostTrainer
from sparring.training import OnlineTrainer, RewardSignals

# An update of PPO usually moves the policy by 0.001 to 0.03.
TINY_KL = 1e-5
HUGE_KL = 0.1


class Adviser:
    """Words the messages about one trainer, and names only keys that its settings have."""

    def __init__(self, config: RunConfig, trainer: OnlineTrainer, evidence: Evidence) -> None:
        self._trainer = trainer
        self._evidence = evidence
        self._settings = trainer.settings
        self._hyper = trainer.settings.hyperparameters
        behavior = trainer.context.behavior
        is_listed = behavior in config.behaviors
        self._section = f"behaviors.{behavior}" if is_listed else "default_settings"

    def constant_reward(self) -> str:
        evidence = self._evidence
        seen = "Every step paid the same"
        if evidence.step_rewards:
            seen = f"Every step paid {evidence.step_rewards[0]:g}"
        if evidence.returns:
            seen += f", and every episode {evidence.returns[0]:g}"
        else:
            seen += ", and no episode has ended"
        return self._message(
            f"no reward has ever varied. {seen}, so no action looks better than another. "
            "Probably the agent never reaches what is rewarded, or the env pays nothing for it.",
            self._normalized_observations(),
            self._novelty(),
            self._hyperparameter("a higher", "noise_correlation"),
            self._hyperparameter("a higher", "exploration_final_eps"),
            "a reward for getting closer to the goal",
        )

    def collapsed_entropy(self) -> str:
        return self._message(
            f"the entropy has collapsed to {self._evidence.entropy:.2g}, and the score has not "
            "clearly improved. The policy has stopped exploring, probably because its updates are "
            "too large or its entropy bonus is too small.",
            self._hyperparameter("a lower", "learning_rate"),
            self._hyperparameter("a higher", "beta"),
            self._hyperparameter("a higher", "init_entcoef"),
            self._normalized_observations(),
        )

    def useless_critic(self) -> str:
        explained = statistics.fmean(self._evidence.explained)
        cause, remedy = self._step_size() or (
            "Probably the observations are badly scaled, or lack what the reward depends on.",
            self._hyperparameter("another", "learning_rate"),
        )
        return self._message(
            f"the critic explains nothing (explained variance {explained:.2f}), and the score has "
            f"not clearly improved. {cause}",
            remedy,
            self._normalized_observations(),
            self._normalized_returns(),
        )

    def no_better_than_random(self, last: Moments, yardstick: Moments, was_played: bool) -> str:
        source = "random play" if was_played else "the untrained policy"
        cause, remedy = self._step_size() or (
            "Probably the run is too short for this task, or the observations lack what "
            "the reward depends on.",
            f"a higher {self._section}.max_steps (now {self._settings.max_steps:,})",
        )
        return self._message(
            f"the score is no better than random play. The last {last.count:,} episodes averaged "
            f"{_with_error(last)}, and {yardstick.count:,} of {source} {_with_error(yardstick)}. "
            f"{cause}",
            remedy,
            self._normalized_observations(),
            self._normalized_returns(),
        )

    def still_rising(self, before: Moments, last: Moments) -> str:
        return (
            f"{self._trainer.name}: the score was still rising at max_steps, from "
            f"{before.mean:.4g} to {last.mean:.4g} between the last two fifths of the run. "
            f"To train further, raise {self._section}.max_steps and add --resume."
        )

    def _message(self, finding: str, *remedies: str | None) -> str:
        message = f"{self._trainer.name}, at step {self._trainer.steps:,}: {finding}"
        possible = [remedy for remedy in remedies if remedy]
        return f"{message} Try {', or '.join(possible)}." if possible else message

    def _step_size(self) -> tuple[str, str | None] | None:
        """A cause and its remedy, if the updates are plainly too small or too large."""
        evidence = self._evidence
        higher_rate = self._hyperparameter("a higher", "learning_rate")
        lower_rate = self._hyperparameter("a lower", "learning_rate")
        if getattr(self._hyper, "learning_rate", None) == 0:
            return "The learning rate is 0.", higher_rate
        if evidence.entropy_collapsed:
            return "The policy has stopped exploring, as it does after large updates.", lower_rate
        if evidence.kl_sum is None:
            return None
        divergence = evidence.kl_sum / evidence.updates
        if divergence < TINY_KL:
            return f"The updates hardly move the policy (mean KL {divergence:.1g}).", higher_rate
        if divergence > HUGE_KL:
            return f"The updates move the policy too far (mean KL {divergence:.2g}).", lower_rate
        return None

    def _hyperparameter(self, change: str, key: str) -> str | None:
        value = getattr(self._hyper, key, None)
        if not isinstance(value, int | float):
            return None
        return f"{change} {self._section}.hyperparameters.{key} (now {value:g})"

    def _normalized_observations(self) -> str | None:
        has_vectors = any(each.kind == "vector" for each in self._trainer.spec.observations)
        if self._settings.network_settings.normalize or not has_vectors:
            return None
        return f"{self._section}.network_settings.normalize: true"

    def _normalized_returns(self) -> str | None:
        if getattr(self._hyper, "normalize_returns", None) is not False:
            return None
        return f"{self._section}.hyperparameters.normalize_returns: true"

    def _novelty(self) -> str | None:
        trainer = self._trainer
        learner = trainer.trainer if isinstance(trainer, GhostTrainer) else trainer
        if not isinstance(getattr(learner, "signals", None), RewardSignals):
            return None
        for name in ("rnd", "curiosity"):
            if signal := self._settings.reward_signals.get(name):
                key = f"{self._section}.reward_signals.{name}.strength"
                return f"a higher {key} (now {signal.settings.strength:g})"
        return f"a bonus for novelty with {self._section}.reward_signals.rnd"


def _with_error(returns: Moments) -> str:
    return f"{returns.mean:.4g} (standard error {returns.standard_error:.2g})"
