"""Stable-Baselines3's side of `speed.py`. Needs only stable-baselines3; prints one JSON line."""

import json
import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

work = json.loads(sys.argv[1])
torch.set_num_threads(work["threads"])
model = PPO(
    "MlpPolicy",
    make_vec_env("CartPole-v1", work["copies"], seed=work["seed"], env_kwargs={"disable_env_checker": True}),
    n_steps=work["buffer_size"] // work["copies"],
    batch_size=work["batch_size"],
    n_epochs=work["num_epoch"],
    policy_kwargs={"net_arch": [work["width"]] * 2, "activation_fn": torch.nn.SiLU},
    seed=work["seed"],
    device="cpu",
)
wall, cpu = time.perf_counter(), time.process_time()
model.learn(work["steps"])
seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
print(json.dumps({"steps": model.num_timesteps, **seconds}))
