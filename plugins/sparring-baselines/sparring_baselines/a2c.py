"""Advantage actor-critic (Mnih et al., 2016), in its synchronous form."""

from sparring.nn import Critic
from sparring.training import (
    Metrics,
    OnPolicyTrainer,
    Optimizer,
    TrainerContext,
    averaged,
    for_all_rows,
    minibatches,
    standardized,
    value_loss,
)
from sparring_baselines.plugin import A2CSettings


class A2CTrainer(OnPolicyTrainer):
    checkpointed = ("optimizer",)  # `network` is saved in any case.

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: A2CSettings = self.settings.hyperparameters
        self.critic = Critic(
            self.policy,
            self.settings.network_settings,
            list(self.signals),
            self.hyper.shared_critic,
        )
        self.network.add_module("critic", self.critic.to(self.device))
        self.optimizer = Optimizer(self.network.parameters())

    def update(self) -> Metrics:
        if (rollout := self.rollout) is None:  # Still collecting.
            return {}
        hyper = self.hyper
        network = self.settings.network_settings
        learning_rate = self.scheduled(hyper.learning_rate_schedule, hyper.learning_rate, 1e-10)
        beta = self.scheduled(hyper.beta_schedule, hyper.beta, 1e-10)

        old_values = for_all_rows(
            lambda batch: self.critic(batch.obs, batch.memory), rollout, network, self.device
        )
        advantage, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)
        advantage = standardized(advantage, rollout.transitions)

        steps = []
        for batch in minibatches(rollout, hyper.batch_size, network, self.rng, self.device):
            actions, features = self.policy(batch.obs, batch.mask, batch.memory)
            values = self.critic(batch.obs, batch.memory, features)
            policy_loss = -batch.mean(
                actions.log_prob(batch.continuous, batch.discrete) * batch.take(advantage)
            )
            critic_loss = batch.mean(
                value_loss(values, {name: batch.take(returns[name]) for name in returns})
            )
            entropy = batch.mean(actions.entropy())
            self.optimizer.step(policy_loss + 0.5 * critic_loss - beta * entropy, learning_rate)
            losses = {"Losses/Policy Loss": policy_loss, "Losses/Value Loss": critic_loss}
            steps.append({**losses, "Policy/Entropy": entropy, **self.signals.update(batch)})

        schedules = {"Policy/Learning Rate": learning_rate, "Policy/Beta": beta}
        return {**averaged(steps), **estimates, **schedules, **self.finish_update(rollout)}
