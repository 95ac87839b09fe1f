"""Train Stable-Baselines3's PPO at its defaults on one env, and print its score as JSON.

suite.py runs this under a Python that has the peers: `suite_sb3.py ENV_ID SEED STEPS EPISODES`.
"""

import json
import sys
import time

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

SCORING_COPIES = 16


def make_env(env_id: str) -> gymnasium.Env:
    if not env_id.startswith("MiniGrid"):
        return gymnasium.make(env_id)
    # Its policies take neither MiniGrid's text nor so small an image.
    from minigrid.wrappers import ImgObsWrapper

    return gymnasium.wrappers.FlattenObservation(ImgObsWrapper(gymnasium.make(env_id)))


def main() -> None:
    env_id = sys.argv[1]
    seed, steps, episodes = map(int, sys.argv[2:])
    torch.set_num_threads(1)

    start = time.perf_counter()
    model = PPO("MlpPolicy", make_env(env_id), seed=seed).learn(steps)
    seconds = time.perf_counter() - start

    envs = make_vec_env(lambda: make_env(env_id), SCORING_COPIES, seed=0)
    score, _ = evaluate_policy(model, envs, episodes, deterministic=True)
    print(json.dumps({"score": round(float(score), 3), "steps": steps, "seconds": round(seconds)}))


if __name__ == "__main__":
    main()
