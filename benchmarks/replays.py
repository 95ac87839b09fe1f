"""What the replays add: hindsight against uniform draws, priorities, and the memory of frames.

The Fetch cases need gymnasium-robotics, and `atari_memory` needs `sparring[atari]`. A memory case
needs 8 GiB and a process of its own, so run it alone and with one seed.
"""

import resource
from functools import partial

import gymnasium
import numpy as np
import yaml
from gymnasium.wrappers import FrameStackObservation, TransformObservation
from harness import Figures, evaluate, main, train_example

import sparring
from sparring.config import RunConfig
from sparring.experience import Replay
from sparring.training import Collector, Plan, RandomActor

ATARI_STEPS = 1_000_000


def goal_task(replay: str, env_id: str | None, seed: int) -> Figures:
    """`examples/hindsight.yaml`, on its own env or on another."""
    overrides: dict[str, object] = {"behaviors.point.hyperparameters.replay": replay}
    if env_id:
        overrides["environment.id"] = env_id
        # A robot's positions lie far from 0, and differ by centimetres.
        overrides["behaviors.point.network_settings.normalize"] = True
        overrides["behaviors.point.max_steps"] = 16_000
    run = train_example("hindsight", seed, overrides)
    return {"success_rate": evaluate(run.path)["point"]["success_rate"], **run.cost}


def prioritized(example: str, behavior: str, seed: int) -> Figures:
    overrides = {f"behaviors.{behavior}.hyperparameters.replay": "prioritized"}
    run = train_example(example, seed, overrides)
    return {"mean_reward": round(evaluate(run.path)[behavior]["mean_reward"], 1), **run.cost}


def atari_memory(seed: int) -> Figures:
    """The peak memory of a process that fills a replay with random play of Pong."""
    starter = yaml.safe_load(sparring.starter_config("gymnasium:ALE/Pong-v5"))
    config = sparring.load_config(starter, overrides={"environment.workers": 0})
    return _fill(config, seed)


def noise_memory(seed: int) -> Figures:
    """The same for the worst case, in which no two frames of 84 x 84 are equal."""
    environment = {"type": "gymnasium", "id": "replays:noise_env", "copies": 8}
    return _fill(sparring.load_config({"environment": environment}), seed)


def noise_env() -> gymnasium.Env:
    screen = gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
    env = gymnasium.make("MountainCar-v0")
    env = TransformObservation(env, lambda _: _noise(env.np_random), screen)
    return FrameStackObservation(env, 4)


def _noise(rng: np.random.Generator) -> np.ndarray:
    return np.frombuffer(rng.bytes(84 * 84), np.uint8).reshape(84, 84)


def _fill(config: RunConfig, seed: int) -> Figures:
    env = sparring.TrainerFactory(config, "unused").make_env(copies=8)
    collector = Collector(env, seed)
    actors = {"player": RandomActor(env.specs["agent"])}
    plan = Plan(actors=actors, seats={"agent": "player"}, rows={"player": 256})

    replay = Replay(ATARI_STEPS)
    while replay.seen < ATARI_STEPS:
        for rollout in collector.collect(plan).rollouts.values():
            replay.add(rollout)
    peak_kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"steps": replay.seen, "peak_gibibytes": round(peak_kibibytes / 2**20, 2)}


FETCH_REACH = "gymnasium_robotics:FetchReach-v4"
CASES = {
    "hindsight": partial(goal_task, "hindsight", None),
    "uniform": partial(goal_task, "uniform", None),
    "fetch_reach": partial(goal_task, "hindsight", FETCH_REACH),
    "fetch_reach_uniform": partial(goal_task, "uniform", FETCH_REACH),
    "prioritized_dqn": partial(prioritized, "cartpole_dqn", "cartpole"),
    "prioritized_td3": partial(prioritized, "pendulum_td3", "pendulum"),
    "atari_memory": atari_memory,
    "noise_memory": noise_memory,
}

if __name__ == "__main__":
    main(CASES, __doc__)
