"""The Unity plugin against a stand-in player, and against mlagents-learn.

    python benchmarks/unity.py PLAYER_FOLDER MLAGENTS_VENV [CASE ...] [--seeds 1 2 3]

PLAYER_FOLDER holds the stand-in's `player.x86_64` and `scenes/*.yaml`. The player runs in MLAGENTS_VENV, as does
mlagents-learn. Each scene is a case, and so is `speed`, which wants an idle machine.
"""

import argparse
import contextlib
import functools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnxruntime

from sparring.discovery import discover
from sparring.envs import Actions, EnvContext
from sparring.running.environment import open_env, stored_config, stored_parameters
from sparring.running.evaluation import score
from sparring.training import Plan, play

EPISODES = {"cartpole": 32, "reach": 1000, "duel": 2000, "squad": 1800, "camera": 200}


class OnnxActor:
    """An exported model without memory, fed as Unity feeds it."""

    memory_size = 0

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)

    def act(
        self, obs: Any, mask: Any, memory: np.ndarray, rng: object
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        feed = {
            f"obs_{i}": np.float32(part / 255 if part.dtype == np.uint8 else part)
            for i, part in enumerate(obs)
        }
        choices = self.session.get_inputs()[-1].shape[1]
        feed["action_masks"] = np.float32(np.ones((len(memory), choices)) if mask is None else mask)
        names = [output.name for output in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(names, feed), strict=True))
        continuous = outputs.get("deterministic_continuous_actions", memory)
        return (
            Actions(continuous, outputs["deterministic_discrete_actions"]),
            np.zeros(len(memory)),
            memory,
        )


def train(trainer: list[str], player: Path, scene: str, seed: int) -> tuple[Path, dict[str, float]]:
    """Run a trainer's whole process. Its CPU time includes the player's."""
    results = Path(tempfile.mkdtemp())
    flags = [
        "--results-dir",
        results,
        "--run-id",
        scene,
        "--seed",
        seed,
        "--env",
        player / "player",
    ]
    command = [
        *trainer,
        player / "scenes" / f"{scene}.yaml",
        *flags,
        "--env-args",
        "--scene",
        scene,
    ]
    wall = time.perf_counter()
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    wall = time.perf_counter() - wall
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    if done.returncode:
        sys.exit(done.stderr)
    return results / scene, {"seconds": round(wall, 1), "cpu_seconds": round(cpu, 1)}


def scene_case(player: Path, scene: str, seed: int) -> dict[str, float]:
    """Score the exported model's deterministic outputs, at the curriculum's last lesson."""
    run, cost = train([sys.executable, "-m", "sparring", "train"], player, scene, seed)
    (model,) = run.glob("*.onnx")
    name = model.stem
    registry = discover()
    episodes = EPISODES[scene]
    config = stored_config(run, registry)
    team = {name: OnnxActor(model)}
    env = open_env(EnvContext(config=config, copies=1), registry, stored_parameters(run, config))
    with contextlib.closing(env):
        if (
            scene == "squad"
        ):  # The first agent of each three: the third one's battery cuts its return short.
            played = play(
                env, Plan(actors=team, seats={name: name}), episodes=episodes, seed=0
            ).episodes[name]
            returns = (played.reward + played.group_reward)[played.slot % 3 == 0]
            mean = returns.mean()
            deviation = returns.std()
            episodes = len(returns)
        else:
            scores = score(env, name, team, episodes, seed=0)
            mean = scores["mean_reward"]
            deviation = scores["std_reward"]
    error = deviation / np.sqrt(episodes)
    return {
        "score": round(float(mean), 3),
        "standard_error": round(float(error), 3),
        "episodes": episodes,
        **cost,
    }


def speed_case(player: Path, venv: Path, seed: int) -> dict[str, Any]:
    _, ours = train([sys.executable, "-m", "sparring", "train"], player, "cartpole", seed)
    _, official = train([str(venv / "bin" / "mlagents-learn")], player, "cartpole", seed)
    return {
        "sparring": ours,
        "mlagents": official,
        "ratio": {key: round(ours[key] / official[key], 3) for key in ours},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("player", type=Path, metavar="PLAYER_FOLDER")
    parser.add_argument("venv", type=Path, metavar="MLAGENTS_VENV")
    paths, sys.argv[1:] = parser.parse_known_args()
    player = paths.player.absolute()
    venv = paths.venv.absolute()
    os.environ |= {"MLAGENTS_VENV": str(venv), "OMP_NUM_THREADS": "1"}
    cases = {scene: functools.partial(scene_case, player, scene) for scene in EPISODES}
    harness.main({**cases, "speed": functools.partial(speed_case, player, venv)})
