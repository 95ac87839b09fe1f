"""Proximal policy optimisation (Schulman et al., 2017)."""

from itertools import chain

from torch import Tensor

from sparring.algorithms.plugin import PPOSettings
from sparring.nn import ActionDistribution, Critic
from sparring.training import (
    Batch,
    Metrics,
    OnPolicyTrainer,
    Optimizer,
    TrainerContext,
    clipped_policy_loss,
    for_all_rows,
    minibatches,
    standardized,
    value_loss,
)


class PPOTrainer(OnPolicyTrainer):
    checkpointed: tuple[str, ...] = ("optimizer",)
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: PPOSettings = self.settings.hyperparameters
        self.critic = Critic(
            self.policy,
            self.settings.network_settings,
            list(self.signals),
            self.hyper.shared_critic,
        )
        self.network.add_module("critic", self.critic.to(self.device))
        self.optimizer = Optimizer(
            self.network.parameters(), self.hyper.max_grad_norm, ranks=self.ranks
        )

    def update(self) -> Metrics:
        if (rollout := self.rollout) is None:
            return {}
        hyper = self.hyper
        network = self.settings.network_settings
        learning_rate = self.scheduled(hyper.learning_rate_schedule, hyper.learning_rate, 1e-10)
        beta = self.scheduled(hyper.beta_schedule, hyper.beta, hyper.beta_final)
        epsilon = self.scheduled(hyper.epsilon_schedule, hyper.epsilon, 0.1)

        old_values = for_all_rows(
            lambda batch: self.critic(batch.obs, batch.memory),
            rollout,
            network,
            self.device,
            self.ranks,
        )
        advantage, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)
        if hyper.normalize_advantages:
            advantage = standardized(advantage, rollout.transitions)

        def step(batch: Batch) -> dict[str, Tensor]:
            actions, features = self.policy(batch.obs, batch.mask, batch.memory)
            values = self.critic(batch.obs, batch.memory, features)
            log_prob = actions.log_prob(batch.continuous, batch.discrete)
            surrogate = clipped_policy_loss(
                log_prob, batch.take(rollout.log_prob), batch.take(advantage), epsilon
            )
            policy_loss = batch.mean(self.regularized(surrogate, actions, batch, beta))
            critic_loss = batch.mean(
                value_loss(values, {name: batch.take(returns[name]) for name in returns})
            )
            entropy = batch.mean(actions.entropy())
            self.optimizer.step(policy_loss + 0.5 * critic_loss - beta * entropy, learning_rate)
            losses = {"Losses/Policy Loss": policy_loss, "Losses/Value Loss": critic_loss}
            return {**losses, "Policy/Entropy": entropy, **self.signals.update(batch)}

        epochs = (
            minibatches(rollout, hyper.batch_size, network, self.rng, self.device, ranks=self.ranks)
            for _ in range(hyper.num_epoch)
        )
        losses = self.gradient_steps(step, chain.from_iterable(epochs))

        schedules = {
            "Policy/Learning Rate": learning_rate,
            "Policy/Beta": beta,
            "Policy/Epsilon": epsilon,
        }
        return {**losses, **estimates, **schedules, **self.finish_update(rollout)}

    def regularized(
        self, loss: Tensor, actions: ActionDistribution, batch: Batch, beta: float
    ) -> Tensor:
        """The policy loss [rows], to which a variant adds its own term."""
        return loss
