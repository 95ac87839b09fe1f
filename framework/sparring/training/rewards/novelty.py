"""Reward signals that pay for what the agent cannot predict yet."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.builtin.signals import RewardModelSettings, RNDSettings
from sparring.nn import MLP, linear_layer
from sparring.training.batch import Batch
from sparring.training.rewards.reward_model import RewardModel
from sparring.training.trainer import TrainerContext

MODEL_WIDTH = 256


class Curiosity(RewardModel):
    """Pays for the error in predicting the next observation's features (Pathak et al., 2017).

    The features are trained to reveal which action was taken, so they leave out what the agent cannot influence.
    """

    episodic = False
    checkpointed = (*RewardModel.checkpointed, "trained")

    def __init__(self, settings: RewardModelSettings, context: TrainerContext) -> None:
        super().__init__(settings, context)
        self.body = self.make_body()
        size = self.body.output_size
        self.predictor = nn.Sequential(
            MLP(size + self.action_size, 1, MODEL_WIDTH), linear_layer(MODEL_WIDTH, size)
        )
        self.inverse = nn.Sequential(
            MLP(2 * size, 1, MODEL_WIDTH), linear_layer(MODEL_WIDTH, self.action_size)
        )
        self.adopt(body=self.body, predictor=self.predictor, inverse=self.inverse)
        self.trained = False

    def earned(self, batch: Batch) -> Tensor:
        if not (self.trained and self.strength):  # An untrained model's errors are noise.
            return torch.zeros(len(batch), device=self.device)
        now = self.body(batch.obs).hidden
        then = self.body(batch.next.obs).hidden
        return self._surprise(now, self.actions(batch), then).clamp(max=1 / abs(self.strength))

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        self.trained = True
        now = self.body(batch.obs).hidden
        then = self.body(batch.next.obs).hidden
        actions = self.actions(batch)
        forward = self._surprise(now, actions, then).mean()

        size = self.spec.actions.continuous
        guess, *logits = self.inverse(torch.cat([now, then], dim=1)).split(
            [size, *self.spec.actions.branches], dim=1
        )
        inverse = (guess - actions[:, :size]).square().sum(1).mean()
        for branch, scores in enumerate(logits):
            inverse = inverse + F.cross_entropy(scores, batch.discrete[:, branch])
        metrics = {
            "Losses/Curiosity Forward Loss": forward,
            "Losses/Curiosity Inverse Loss": inverse,
        }
        return 10 * (0.2 * forward + 0.8 * inverse), metrics

    def _surprise(self, now: Tensor, actions: Tensor, then: Tensor) -> Tensor:
        return 0.5 * (self.predictor(torch.cat([now, actions], dim=1)) - then).square().sum(1)


class RandomNetworkDistillation(RewardModel):
    """Pays for the error in copying a fixed random network, which shrinks with each visit (Burda et al., 2019)."""

    episodic = False

    def __init__(self, settings: RNDSettings, context: TrainerContext) -> None:
        super().__init__(settings, context)
        self.target, self.predictor = self.make_body().requires_grad_(False), self.make_body()
        self.adopt(target=self.target, predictor=self.predictor)

    def earned(self, batch: Batch) -> Tensor:
        return (self.predictor(batch.obs).hidden - self.target(batch.obs).hidden).square().sum(1)

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        loss = self.earned(batch).mean()
        return loss, {"Losses/RND Loss": loss}
