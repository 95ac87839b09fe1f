"""Multi-agent posthumous credit assignment, MA-POCA (Cohen et al., 2021)."""

import numpy as np
import torch

from sparring.algorithms.plugin import POCASettings
from sparring.algorithms.poca_critic import GroupCritic
from sparring.experience import Groups
from sparring.training import (
    Batch,
    Metrics,
    OnPolicyTrainer,
    Optimizer,
    TrainerContext,
    averaged,
    clipped_policy_loss,
    minibatches,
    standardized,
    value_loss,
)


class POCATrainer(OnPolicyTrainer):
    checkpointed: tuple[str, ...] = ("optimizer", "carried")
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: POCASettings = self.settings.hyperparameters
        self.critic = GroupCritic(self.policy, self.settings.network_settings, list(self.signals))
        self.network.add_module("critic", self.critic.to(self.device))
        self.optimizer = Optimizer(
            self.network.parameters(), self.hyper.max_grad_norm, ranks=self.ranks
        )
        self.carried: np.ndarray | None = None

    def update(self) -> Metrics:
        if (rollout := self.rollout) is None:
            return {}
        hyper = self.hyper
        network = self.settings.network_settings
        learning_rate = self.scheduled(hyper.learning_rate_schedule, hyper.learning_rate, 1e-10)
        beta = self.scheduled(hyper.beta_schedule, hyper.beta, hyper.beta_final)
        epsilon = self.scheduled(hyper.epsilon_schedule, hyper.epsilon, 0.1)

        groups = Groups(rollout, self.carried)
        self.carried = groups.carried
        old_values, old_baselines = self._criticize_all(groups)
        _, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)
        if signal := self.signals.get(
            "extrinsic"
        ):  # The group's. Other signals pay each agent for its own steps.
            reward = signal.strength * groups.reward
            horizon = self.settings.time_horizon
            returns["extrinsic"] = groups.returns(
                reward, old_values["extrinsic"], signal.gamma, hyper.lambd, horizon
            )
        gains = [
            (returns[name] - old_baselines[name]) * bool(each.strength)
            for name, each in self.signals.items()
        ]
        advantage = np.mean(gains, axis=0)
        if hyper.normalize_advantages:
            advantage = standardized(advantage, rollout.transitions)

        steps = []
        for _ in range(hyper.num_epoch):
            for batch in minibatches(
                rollout, hyper.batch_size, network, self.rng, self.device, groups.moment, self.ranks
            ):
                actions, _ = self.policy(batch.obs, batch.mask, batch.memory)
                values, baselines = self.critic(batch, groups.members)
                log_prob = actions.log_prob(batch.continuous, batch.discrete)
                surrogate = clipped_policy_loss(
                    log_prob, batch.take(rollout.log_prob), batch.take(advantage), epsilon
                )
                targets = {name: batch.take(returns[name]) for name in returns}
                policy_loss = batch.mean(surrogate)
                entropy = batch.mean(actions.entropy())
                critic_loss = batch.mean(value_loss(values, targets))
                baseline_loss = batch.mean(value_loss(baselines, targets))
                loss = policy_loss + 0.5 * critic_loss + 0.25 * baseline_loss - beta * entropy
                self.optimizer.step(loss, learning_rate)
                losses = {"Losses/Policy Loss": policy_loss, "Losses/Value Loss": critic_loss}
                losses |= {"Losses/Baseline Loss": baseline_loss, "Policy/Entropy": entropy}
                steps.append({**losses, **self.signals.update(batch)})

        metrics = {
            "Policy/Learning Rate": learning_rate,
            "Policy/Beta": beta,
            "Policy/Epsilon": epsilon,
        }
        for name, baseline in old_baselines.items():
            metrics[f"Policy/{name.capitalize()} Baseline Estimate"] = baseline[
                rollout.transitions
            ].mean()
        return {**averaged(steps), **estimates, **metrics, **self.finish_update(rollout)}

    @torch.no_grad()
    def _criticize_all(self, groups: Groups) -> list[dict[str, np.ndarray]]:
        """Every row's values and baselines, from pieces of bounded size that keep group-mates together."""
        order = np.argsort(groups.moment, kind="stable")
        pieces = np.array_split(order, 1 + len(order) // 1024)
        outputs = [
            self.critic(Batch(groups.rollout, rows, self.device), groups.members) for rows in pieces
        ]
        place = np.argsort(order)
        return [
            {
                name: torch.cat([piece[name] for piece in kind]).cpu().numpy()[place]
                for name in self.signals
            }
            for kind in zip(*outputs, strict=True)
        ]
