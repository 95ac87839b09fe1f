"""How Stable-Baselines3, sb3-contrib and SBX train on a workload. They have one interface."""

import os
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from clocked_envs import WORK, make_batched_env, make_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

POLICIES = {"dense": "MlpPolicy", "cnn": "CnnPolicy", "lstm": "MlpLstmPolicy"}


class DenseFeatures(BaseFeaturesExtractor):
    """Two dense layers in front of the LSTM, which is where Sparring has them."""

    def __init__(self, observation_space: gymnasium.spaces.Box, width: int) -> None:
        super().__init__(observation_space, width)
        self.layers = torch.nn.Sequential(*create_mlp(observation_space.shape[0], 0, [width] * 2))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


class BatchedVecEnv(DummyVecEnv):
    """Hands a Gymnasium `VectorEnv` over as it is, with no Python for each copy."""

    def __init__(self, env: gymnasium.vector.VectorEnv) -> None:
        self.batch = env
        self.infos: list[dict[str, Any]] = [{} for _ in range(env.num_envs)]
        self.envs = [env] * env.num_envs
        VecEnv.__init__(self, env.num_envs, env.single_observation_space, env.single_action_space)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.batch, attr_name)] * self.num_envs

    def reset(self) -> np.ndarray:
        return self.batch.reset(seed=WORK["seed"])[0]

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, _ = self.batch.step(self.actions)
        return observations, rewards, terminated | truncated, self.infos


def train(endless_steps: int) -> None:
    torch.set_num_threads(WORK["threads"])
    library, activation = _library()
    settings = dict(WORK["peers"])
    for key, start in WORK.get("falling", {}).items():
        settings[key] = LinearSchedule(start, 0, 1)
    if "network" in WORK:
        settings["policy_kwargs"] = {"activation_fn": activation, **_network()}

    env: VecEnv
    if WORK.get("batched"):
        env = BatchedVecEnv(make_batched_env(WORK["copies"]))
    else:
        env = make_vec_env(make_env, WORK["copies"], seed=WORK["seed"])
    network = WORK.get("network", "dense")
    algorithm = getattr(library, "RecurrentPPO" if network == "lstm" else WORK["algorithm"].upper())
    model = algorithm(POLICIES[network], env, seed=WORK["seed"], device="cpu", **settings)
    model.learn(WORK.get("budget", endless_steps))


def _library() -> tuple[Any, Any]:
    """The module that has the algorithm, and its ReLU."""
    if WORK["library"] == "sbx":
        if WORK["threads"] == 1 and hasattr(os, "sched_setaffinity"):
            # JAX sizes its thread pools by the cores that the process may use.
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        import sbx
        from flax.linen import relu

        return sbx, relu
    if WORK.get("network") == "lstm":
        import sb3_contrib

        return sb3_contrib, torch.nn.ReLU
    return stable_baselines3, torch.nn.ReLU


def _network() -> dict[str, Any]:
    width = WORK["width"]
    if WORK["network"] == "cnn":
        return {"net_arch": [], "features_extractor_kwargs": {"features_dim": width}}
    if WORK["network"] == "lstm":
        return {
            "net_arch": [],
            "lstm_hidden_size": width,
            "features_extractor_class": DenseFeatures,
            "features_extractor_kwargs": {"width": width},
            "share_features_extractor": False,
        }
    return {"net_arch": [width] * 2}
