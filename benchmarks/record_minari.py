"""Record a Minari dataset of mixed quality on Pendulum, and print its folder.

A quarter of the episodes are played by the SAC example's agent, a quarter by that agent with half
of its actions random, and the rest at random. It needs `sparring[minari]`.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import gymnasium
import minari
import numpy as np
from harness import scratch_folder, train_example
from minari.data_collector import EpisodeBuffer

import sparring

ENV = "Pendulum-v1"
EPISODES = 200
RANDOM_SHARES = (0.0, 0.5, 1.0, 1.0)  # Of an episode's actions, in turn.


def play_episode(env: gymnasium.Env, agent: Any, random_share: float, seed: int) -> EpisodeBuffer:
    rng = np.random.default_rng(seed)
    env.action_space.seed(seed)
    observation, _ = env.reset(seed=seed)
    observations = [observation]
    steps = []
    is_over = False
    while not is_over:
        is_random = rng.random() < random_share
        action = env.action_space.sample() if is_random else agent.predict(observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        observations.append(observation)
        steps.append((action, reward, terminated, truncated))
        is_over = terminated or truncated

    actions, rewards, terminations, truncations = map(np.array, zip(*steps, strict=True))
    return EpisodeBuffer(
        observations=np.array(observations),
        actions=actions,
        rewards=rewards,
        terminations=terminations,
        truncations=truncations,
    )


def record(dataset_id: str, seed: int) -> Path:
    """Write the dataset where Minari keeps its own, and return its folder."""
    agent = sparring.load_agent(train_example("pendulum_sac", seed).path)
    env = gymnasium.make(ENV)
    episodes = []
    for number in range(EPISODES):
        random_share = RANDOM_SHARES[number % len(RANDOM_SHARES)]
        episodes.append(play_episode(env, agent, random_share, seed * EPISODES + number))
    with warnings.catch_warnings(action="ignore"):  # Minari asks for an author and a link.
        dataset = minari.create_dataset_from_buffers(dataset_id, episodes, env=env)
    return Path(dataset.storage.data_path).parent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--id", default="pendulum/mixed-v0", help="the dataset's id")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with scratch_folder():
        print(record(arguments.id, arguments.seed))
