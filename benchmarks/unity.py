"""The Unity plugin against a stand-in player, and against mlagents-learn.

    python benchmarks/unity.py PLAYER_FOLDER MLAGENTS_VENV [CASE ...] [--seeds 1 2 3]

PLAYER_FOLDER holds the stand-in's `player.x86_64` and `scenes/*.yaml`. The player runs in
MLAGENTS_VENV, as does mlagents-learn. Each scene is a case, and so is `speed`, which needs an idle
machine.
"""

import argparse
import contextlib
import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import harness
import numpy as np
import onnxruntime
from harness import Figures, new_run_path

import sparring
from sparring.envs import Actions, Env
from sparring.running.scoring import score
from sparring.training import Plan, play

SPARRING_TRAIN = [sys.executable, "-m", "sparring", "train"]
# How many episodes score each scene.
EPISODES = {"cartpole": 32, "reach": 1000, "duel": 2000, "squad": 1800, "camera": 200}


class OnnxActor:
    """An exported model without memory, fed as Unity feeds it."""

    memory_size = 0

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)

    def act(
        self, obs: Sequence[np.ndarray], mask: np.ndarray | None, memory: np.ndarray, rng: object
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """The model's deterministic actions, log-probabilities of 0, and the empty memory."""
        agents = len(memory)
        if mask is None:
            choices = self.session.get_inputs()[-1].shape[1]
            mask = np.ones((agents, choices))

        feed = {"action_masks": np.float32(mask)}
        for index, part in enumerate(obs):
            is_image = part.dtype == np.uint8
            feed[f"obs_{index}"] = np.float32(part / 255 if is_image else part)

        names = [output.name for output in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(names, feed), strict=True))
        none_continuous = np.zeros((agents, 0), np.float32)
        continuous = outputs.get("deterministic_continuous_actions", none_continuous)
        actions = Actions(continuous, outputs["deterministic_discrete_actions"])
        return actions, np.zeros(agents), memory


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def train(trainer: list[str], player: Path, scene: str, seed: int) -> tuple[Path, Figures]:
    """Time the whole process of a trainer's command. Its CPU time includes the player's.

    Returns:
        The run's folder, and the times.
    """
    run = new_run_path(scene)
    command = [*trainer, player / "scenes" / f"{scene}.yaml"]
    command += ["--results-dir", run.parent, "--run-id", run.name, "--seed", str(seed)]
    command += ["--env", player / "player", "--env-args", "--scene", scene]

    wall_start = time.perf_counter()
    cpu_start = children_cpu_seconds()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - wall_start
    cpu_seconds = children_cpu_seconds() - cpu_start
    if done.returncode:
        sys.exit(done.stderr)
    return run, {"seconds": round(seconds, 1), "cpu_seconds": round(cpu_seconds, 1)}


def summarize(mean: float, deviation: float, episodes: int) -> Figures:
    standard_error = deviation / np.sqrt(episodes)
    return {
        "score": round(float(mean), 3),
        "standard_error": round(float(standard_error), 3),
        "episodes": episodes,
    }


def score_every_agent(env: Env, behavior: str, actor: OnnxActor, episodes: int) -> Figures:
    scores = score(env, behavior, {behavior: actor}, episodes, seed=0)
    return summarize(scores["mean_reward"], scores["std_reward"], episodes)


def score_squad(env: Env, behavior: str, actor: OnnxActor, episodes: int) -> Figures:
    """Score the first agent of each three, since the third one's battery cuts its return short."""
    plan = Plan(actors={behavior: actor}, seats={behavior: behavior})
    played = play(env, plan, episodes=episodes, seed=0).episodes[behavior]
    is_first = played.slot % 3 == 0
    returns = (played.reward + played.group_reward)[is_first]
    return summarize(returns.mean(), returns.std(), len(returns))


def scene_case(player: Path, scene: str, seed: int) -> Figures:
    """Score the exported model's deterministic outputs, at the curriculum's last lesson."""
    run, times = train(SPARRING_TRAIN, player, scene, seed)
    (model,) = run.glob("*.onnx")
    behavior = model.stem
    actor = OnnxActor(model)

    score_scene = score_squad if scene == "squad" else score_every_agent
    env = sparring.load_trainer(run, behavior).context.make_env(1)
    with contextlib.closing(env):
        scores = score_scene(env, behavior, actor, EPISODES[scene])
    return {**scores, **times}


def speed_case(player: Path, venv: Path, seed: int) -> Figures:
    _, ours = train(SPARRING_TRAIN, player, "cartpole", seed)
    _, official = train([str(venv / "bin" / "mlagents-learn")], player, "cartpole", seed)
    return {
        "sparring": ours,
        "mlagents": official,
        "ratio": {key: round(ours[key] / official[key], 3) for key in ours},
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("player", type=Path, metavar="PLAYER_FOLDER")
    parser.add_argument("venv", type=Path, metavar="MLAGENTS_VENV")
    arguments, other_words = parser.parse_known_args()
    player = arguments.player.absolute()
    venv = arguments.venv.absolute()
    os.environ |= {"MLAGENTS_VENV": str(venv), "OMP_NUM_THREADS": "1"}

    cases = {scene: partial(scene_case, player, scene) for scene in EPISODES}
    cases["speed"] = partial(speed_case, player, venv)
    harness.main(cases, words=other_words)


if __name__ == "__main__":
    main()
