"""What peers.py gives each library to do, as plain data.

A workload names an `algorithm`, an `env`, its `copies`, and under `peers` the peers' settings.

One that measures speed adds the `libraries` that take part, the `network` and its `width`,
Sparring's hyperparameters under `sparring`, the steps of the `warm_up`, the `steps` that are timed
after it, and the `flops` of each step's matrix products. With `batched`, one call steps all copies.

One that races to a `score` adds the `example` that Sparring trains, the peers' `budget` of steps,
and under `falling` the first values of any of their settings that fall linearly to 0.
"""

from itertools import pairwise
from typing import Any, NamedTuple

Workload = dict[str, Any]

OFF_POLICY_BATCH = 256


class Cost(NamedTuple):
    """A network's floating-point operations for one row, in matrix products alone."""

    forward: int
    first_layer: int

    @property
    def trained(self) -> int:
        """A forward pass, and the gradients of all weights and of all inputs but the first."""
        return 3 * self.forward - self.first_layer


def dense(*sizes: int) -> Cost:
    layers = [2 * inputs * outputs for inputs, outputs in pairwise(sizes)]
    return Cost(sum(layers), layers[0])


def nature_cnn() -> Cost:
    """On 4 x 84 x 84. A convolution is a dense layer at each position of its output."""
    first = 20 * 20 * dense(4 * 8 * 8, 32).forward
    second = 9 * 9 * dense(32 * 4 * 4, 64).forward
    third = 7 * 7 * dense(64 * 3 * 3, 64).forward
    return Cost(first + second + third + dense(7 * 7 * 64, 512, 7).forward, first)


def ppo(width: int, copies: int, buffer: int, batch: int, epochs: int, rounds: int) -> Workload:
    policy = dense(4, width, width, 2)
    critic = dense(4, width, width, 1)
    return {
        "algorithm": "ppo",
        "env": "CartPole-v1",
        "libraries": ["sparring", "sb3", "sbx"],
        "network": "dense",
        "width": width,
        "copies": copies,
        "warm_up": buffer,
        "steps": rounds * buffer,
        "flops": policy.forward + critic.forward + epochs * (policy.trained + critic.trained),
        "sparring": {"buffer_size": buffer, "batch_size": batch, "num_epoch": epochs},
        "peers": {"n_steps": buffer // copies, "batch_size": batch, "n_epochs": epochs},
    }


def ppo_on_images() -> Workload:
    """The policy and the critic share the network, as they do by default in the peer."""
    epochs = 4
    workload = ppo(width=512, copies=8, buffer=1024, batch=256, epochs=epochs, rounds=3)
    workload["sparring"]["shared_critic"] = True
    flops = nature_cnn().forward + epochs * nature_cnn().trained
    libraries = ["sparring", "sb3"]
    return workload | {"env": "images", "network": "cnn", "libraries": libraries, "flops": flops}


def ppo_with_lstm() -> Workload:
    """The policy and the critic each have two dense layers, and then an LSTM as wide as those."""
    width = 64
    epochs = 4
    workload = ppo(width, copies=16, buffer=2048, batch=256, epochs=epochs, rounds=10)
    gates = dense(2 * width, 4 * width).forward
    flops = workload["flops"] + 2 * gates * (1 + 3 * epochs)
    return workload | {"network": "lstm", "libraries": ["sparring", "sb3"], "flops": flops}


def ppo_batched(epochs: int) -> Workload:
    workload = ppo(width=64, copies=1024, buffer=32768, batch=2048, epochs=epochs, rounds=20)
    return workload | {"batched": True, "libraries": ["sparring", "sb3"]}


def off_policy(algorithm: str, env: str, width: int, steps: int, row_flops: int) -> Workload:
    """One gradient step for each step of play. `row_flops` is its cost for one row."""
    batch = OFF_POLICY_BATCH
    return {
        "algorithm": algorithm,
        "env": env,
        "libraries": ["sparring", "sb3", "sbx"] if algorithm == "sac" else ["sparring", "sb3"],
        "network": "dense",
        "width": width,
        "copies": 1,
        "warm_up": 320,
        "steps": steps,
        "flops": batch * row_flops,
        "sparring": {"batch_size": batch, "buffer_init_steps": batch, "steps_per_update": 1},
        "peers": {
            "batch_size": batch,
            "learning_starts": batch,
            "buffer_size": 50_000,
            "train_freq": 1,
        },
    }


def sac(width: int, steps: int) -> Workload:
    policy = dense(3, width, width, 2)
    critic = dense(4, width, width, 1)
    targets = policy.forward + 2 * critic.forward
    policy_step = policy.trained + 2 * 2 * critic.forward  # Through both critics and back.
    return off_policy(
        "sac", "Pendulum-v1", width, steps, targets + 2 * critic.trained + policy_step
    )


def td3(width: int, steps: int) -> Workload:
    policy = dense(3, width, width, 1)
    critic = dense(4, width, width, 1)
    targets = policy.forward + 2 * critic.forward
    policy_step = policy.trained + 2 * critic.forward  # It is taken after every other batch.
    row_flops = targets + 2 * critic.trained + policy_step // 2
    return off_policy("td3", "Pendulum-v1", width, steps, row_flops)


def dqn(width: int, steps: int) -> Workload:
    """Sparring's is double DQN, which takes one more forward pass than is counted here."""
    network = dense(4, width, width, 2)
    return off_policy("dqn", "CartPole-v1", width, steps, network.forward + network.trained)


SPEEDS = {
    "ppo_64": ppo(width=64, copies=16, buffer=2048, batch=256, epochs=4, rounds=40),
    "ppo_128": ppo(width=128, copies=64, buffer=8192, batch=1024, epochs=3, rounds=14),
    "ppo_images": ppo_on_images(),
    "ppo_lstm": ppo_with_lstm(),
    "ppo_batched": ppo_batched(epochs=4),
    "ppo_batched_one_epoch": ppo_batched(epochs=1),
    "sac_64": sac(width=64, steps=1024),
    "sac_256": sac(width=256, steps=768),
    "td3_64": td3(width=64, steps=1536),
    "td3_256": td3(width=256, steps=1024),
    "dqn_64": dqn(width=64, steps=3072),
    "dqn_256": dqn(width=256, steps=2048),
}
# Sparring trains its example. Stable-Baselines3 has the settings of RL Baselines3 Zoo.
RACES = {
    "cartpole_to_475": {
        "algorithm": "ppo",
        "env": "CartPole-v1",
        "score": 475,
        "example": "cartpole.yaml",
        "copies": 8,
        "budget": 100_000,
        "peers": {
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 20,
            "gamma": 0.98,
            "gae_lambda": 0.8,
        },
        "falling": {"learning_rate": 1e-3, "clip_range": 0.2},
    },
    "lunar_lander_to_200": {
        "algorithm": "ppo",
        "env": "LunarLander-v3",
        "score": 200,
        "example": "lunar_lander.yaml",
        "copies": 16,
        "budget": 1_000_000,
        "peers": {
            "n_steps": 1024,
            "batch_size": 64,
            "n_epochs": 4,
            "gamma": 0.999,
            "gae_lambda": 0.98,
            "ent_coef": 0.01,
        },
    },
}
WORKLOADS = SPEEDS | RACES
