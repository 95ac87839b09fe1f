"""Reward signals that pay for what the agent cannot predict yet."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.builtin.signals import RewardModelSettings, RNDSettings
from sparring.nn import MLP, linear_layer
from sparring.training.batch import Batch
from sparring.training.context import TrainerContext
from sparring.training.rewards.reward_model import RewardModel

MODEL_WIDTH = 256  # Of the hidden layer in curiosity's forward and inverse models.


class Curiosity(RewardModel):
    """Pays for the error in predicting the next observation's features (Pathak et al., 2017).

    An inverse model trains the features to reveal which action was taken, so they leave out what
    the agent cannot influence.
    """

    episodic = False
    checkpointed = (*RewardModel.checkpointed, "trained")

    def __init__(self, settings: RewardModelSettings, context: TrainerContext) -> None:
        super().__init__(settings, context)
        self.body = self.make_body()
        feature_size = self.body.output_size
        self.predictor = _one_hidden_layer(feature_size + self.action_size, feature_size)
        self.inverse = _one_hidden_layer(2 * feature_size, self.action_size)
        self.set_network(body=self.body, predictor=self.predictor, inverse=self.inverse)
        self.trained = False

    def transition_rewards(self, batch: Batch) -> Tensor:
        """The prediction error `[rows]`, limited so that it is at most 1 after `strength`."""
        # An untrained model's errors are noise.
        if not (self.trained and self.strength):
            return torch.zeros(len(batch), device=self.device)
        features = self.body(batch.obs).hidden
        next_features = self.body(batch.next.obs).hidden
        error = self._prediction_error(features, self.encoded_actions(batch), next_features)
        return error.clamp(max=1 / abs(self.strength))

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The weighted losses of the forward model and the inverse model."""
        self.trained = True
        features = self.body(batch.obs).hidden
        next_features = self.body(batch.next.obs).hidden
        actions = self.encoded_actions(batch)
        forward_loss = self._prediction_error(features, actions, next_features).mean()

        # The inverse model guesses the action from the features before and after it.
        spec = self.spec.actions
        guess = self.inverse(torch.cat([features, next_features], dim=1))
        continuous, *branch_logits = guess.split([spec.continuous, *spec.branches], dim=1)
        inverse_loss = (continuous - actions[:, : spec.continuous]).square().sum(1).mean()
        for branch, logits in enumerate(branch_logits):
            inverse_loss = inverse_loss + F.cross_entropy(logits, batch.discrete[:, branch])

        loss = 10 * (0.2 * forward_loss + 0.8 * inverse_loss)
        metrics = {
            "Losses/Curiosity Forward Loss": forward_loss,
            "Losses/Curiosity Inverse Loss": inverse_loss,
        }
        return loss, metrics

    def _prediction_error(self, features: Tensor, actions: Tensor, next_features: Tensor) -> Tensor:
        predicted = self.predictor(torch.cat([features, actions], dim=1))
        return 0.5 * (predicted - next_features).square().sum(1)


class RandomNetworkDistillation(RewardModel):
    """Pays for the error in copying a fixed random network (Burda et al., 2019).

    The error at an observation shrinks each time that it is learned from.
    """

    episodic = False

    def __init__(self, settings: RNDSettings, context: TrainerContext) -> None:
        super().__init__(settings, context)
        self.target = self.make_body().requires_grad_(False)
        self.predictor = self.make_body()
        self.set_network(target=self.target, predictor=self.predictor)

    def transition_rewards(self, batch: Batch) -> Tensor:
        """The squared distance `[rows]` between the two networks' features."""
        predicted = self.predictor(batch.obs).hidden
        target = self.target(batch.obs).hidden
        return (predicted - target).square().sum(1)

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The mean of the same error that is paid."""
        loss = self.transition_rewards(batch).mean()
        return loss, {"Losses/RND Loss": loss}


def _one_hidden_layer(input_size: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(MLP(input_size, 1, MODEL_WIDTH), linear_layer(MODEL_WIDTH, output_size))
