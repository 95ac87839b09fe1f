"""The starter of a game of hidden information or simultaneous moves: averaged MMD.

The numbers were chosen on Kuhn poker, Leduc poker and the example games.
"""

import contextlib
import math
import time

import attrs
import numpy as np
import torch

from sparring.config import RunConfig, from_plain
from sparring.registry import Registry
from sparring.running.factory import TrainerFactory
from sparring.running.hardware import borrowed_torch
from sparring.running.starter.histories import Histories
from sparring.running.starter.notes import Noted, Section, plain_values
from sparring.running.starter.task import Task
from sparring.training import Collector, OnlineTrainer, Plan

TRAINER = "averaged_mmd"
STOCHASTIC = Noted(True, "It draws its moves, as a predictable player is exploited.")

# With the start, a run then takes under 8 minutes, and on a busy machine about 10.
WANTED_SECONDS = 450
SELF_PLAY_COST = 1.25  # For keeping score and measuring, as a factor.
TIMED_SECONDS = 1.5
BUFFER_SIZE = 4096
LEAST_BUFFER_SIZE = 512
WANTED_UPDATES = 1000
RESERVOIR_BYTES = 100e6  # Every checkpoint holds the reservoir.
MOST_RESERVOIR_SIZE = 200_000
SUMMARIES = 25

TINY_GAME = 200  # Different observations in random play.
TINY_GAME_STEPS = 10_000_000
# The share of random play's decisions that have a new observation.
SMALL_GAME = 0.2
HUGE_GAME = 0.9

SHORT_EPISODE = 8  # Decisions of one agent.
LONG_EPISODE = 100
REAL_TIME_EPISODE = 20
FORGETFUL_SHARE = 0.02
LONGEST_SEQUENCE = 32

WITHOUT_AVERAGE: Section = {
    "buffer_size": Noted(2048, "Steps for each update."),
    "beta_final": Noted(2e-5, "Nearly 0, so that the last policy makes no move just to try it."),
    "reservoir_size": Noted(
        0,
        "No average. Among more than two it promises nothing, and in so large a game it lags "
        "behind a policy that is still improving.",
    ),
    "kl_weight": 0.05,
    "learning_rate": 5e-3,
}


def suits(task: Task) -> bool:
    """Whether a behavior picks moves in a game that ends, and does not steer through a scene."""
    histories = task.seen.histories
    if histories is None or task.is_continuous or task.sees_pictures or not task.seen.episodes:
        return False
    return histories.longest < REAL_TIME_EPISODE or histories.measured_share < 0.5


def hidden_recipe(
    tasks: list[Task], secret: str, config: RunConfig, registry: Registry, steps: int | None
) -> Section:
    """The `behaviors` section. Its `steps` are chosen unless given."""
    max_steps = Noted(steps, "As requested.")
    if steps is None:
        max_steps = _max_steps(tasks, _time_a_step(tasks, config, registry))
    total = max_steps.value

    behaviors: Section = {}
    for task in tasks:
        learning = _learning(task)
        hyperparameters = learning["hyperparameters"]
        hyperparameters |= _for_a_short_run(plain_values(hyperparameters), total)
        self_play: Section = {
            "matchmaker": Noted("latest", "It plays itself. Its past selves only measure it."),
            "save_steps": max(1, total // 5),
        }
        if len(tasks) > 1:
            buffer_size = hyperparameters["buffer_size"].value
            self_play["team_change"] = Noted(buffer_size, "The sides take turns to update.")
        section = {
            "trainer_type": Noted(TRAINER, f"{secret}, so PPO would go in circles."),
            "stochastic": STOCHASTIC,
            "max_steps": max_steps,
            "summary_freq": max(1, total // SUMMARIES),
            "checkpoint_interval": max(1, total // 5),
            "keep_checkpoints": Noted(2, "Few, since a reservoir makes them large."),
            **learning,
            "self_play": self_play,
        }
        behaviors[task.name] = Noted(section, task.describe())
    return behaviors


def hidden_copies(tasks: list[Task]) -> Noted:
    """How many copies of the game to play side by side."""
    if any(_needs_memory(task) for task in tasks):
        return Noted(128, "Few enough that most games fit into one update whole.")
    return Noted(512, "Many, so that they share each pass of the network.")


def _histories(task: Task) -> Histories:
    assert task.seen.histories is not None
    return task.seen.histories


def _needs_memory(task: Task) -> bool:
    return _histories(task).forgetful_share >= FORGETFUL_SHARE


def _is_tiny(task: Task) -> bool:
    return _histories(task).different_views <= TINY_GAME and not _needs_memory(task)


def _is_huge_and_crowded(task: Task) -> bool:
    histories = _histories(task)
    is_duel = task.survey.teams == 2 and not histories.has_partners
    return not is_duel and histories.novel_share > HUGE_GAME


def _learning(task: Task) -> Section:
    """The keys that decide what a step costs."""
    gamma = Noted(1.0, "A point is worth as much at the end of a game as at its start.")
    if _histories(task).longest > LONG_EPISODE:
        gamma = Noted(0.995, "Games are long, so it looks about 200 decisions ahead.")
    return {
        "hyperparameters": _hyperparameters(task),
        "network_settings": _network(task),
        "reward_signals": {"extrinsic": {"gamma": gamma}},
    }


def _hyperparameters(task: Task) -> Section:
    deviation = float(f"{_histories(task).payoff_deviation:.3g}")
    scale = Noted(deviation, "The spread of random play's results. Change it with the stakes.")
    if not deviation:
        scale = Noted(1.0, "Random games all ended alike. Set this to the size of a usual result.")

    beta = Noted(0.02, "Keeps every move in play. It falls to beta_final at max_steps.")
    beta_final = Noted(0.002, "Lower is less biased, and leaves rare lines of play less trained.")
    if _is_tiny(task):
        beta = beta._replace(value=0.01)
        beta_final = Noted(0.0004, "Low, since so small a game has no rare lines of play.")

    lambd = Noted(0.4, "Low, since the critic's values are less noisy than the cards.")
    if _histories(task).longest > SHORT_EPISODE:
        lambd = Noted(0.8, "High, since a result comes many decisions later.")

    section: Section = {
        "payoff_scale": scale,
        "buffer_size": Noted(BUFFER_SIZE, "Steps for each update."),
        "learning_rate": 0.01,
        "lambd": lambd,
        "beta": beta,
        "beta_final": beta_final,
        "reservoir_size": _reservoir_size(task),
    }
    return section | WITHOUT_AVERAGE if _is_huge_and_crowded(task) else section


def _for_a_short_run(usual: Section, steps: int) -> Section:
    """Smaller updates, where the usual ones would be too few."""
    size = max(LEAST_BUFFER_SIZE, 2 ** int(math.log2(max(1, steps / WANTED_UPDATES))))
    if size >= usual["buffer_size"]:
        return {}
    # A gradient's noise grows as the root of this ratio, so the steps shrink by as much.
    learning_rate = usual["learning_rate"] / math.sqrt(usual["buffer_size"] / size)
    section: Section = {
        "buffer_size": Noted(size, "Steps for each update. They are few, since the run is short."),
        "learning_rate": float(f"{learning_rate:.2g}"),
    }
    if usual["reservoir_size"]:
        section["average_batch_size"] = size
    return section


def _reservoir_size(task: Task) -> Noted:
    numbers = sum(math.prod(part.shape) for part in task.spec.observations)
    row_bytes = 4 * numbers + 5 * task.spec.actions.choices
    size = int(round(np.clip(RESERVOIR_BYTES / row_bytes, 2000, MOST_RESERVOIR_SIZE), -3))
    return Noted(size, "Past decisions, from which the average is learned.")


def _network(task: Task) -> Section:
    histories = _histories(task)
    section: Section = {
        "hidden_units": 64 if histories.novel_share <= SMALL_GAME else 128,
        "num_layers": 2,
        "activation": "relu",
        "initialization": "orthogonal",
    }
    if not task.seen.has_only_flags:
        section["normalize"] = Noted(True, "The observations may come in any units.")
    if _needs_memory(task):
        reason = (
            f"In {histories.forgetful_share:.0%} of the random decisions, the observation did not "
            "tell what the player had seen before. With the history in it, learning is quicker."
        )
        length = min(histories.longest + 1, LONGEST_SEQUENCE)
        section["memory"] = Noted({"memory_size": 64, "sequence_length": length}, reason)
    return section


def _max_steps(tasks: list[Task], step_seconds: float) -> Noted:
    # While one behavior learns, the others play too.
    seconds = SELF_PLAY_COST * step_seconds * len(tasks) ** 2
    affordable = WANTED_SECONDS / seconds
    is_enough = all(map(_is_tiny, tasks)) and affordable > TINY_GAME_STEPS
    steps = TINY_GAME_STEPS if is_enough else max(1000, int(float(f"{affordable:.2g}")))
    minutes = max(1, round(steps * seconds / 60))
    cause = "Enough for so small a game" if is_enough else "Chosen by the clock"
    return Noted(steps, f"{cause}: about {minutes} min here. With more, it gets harder to exploit.")


def _time_a_step(tasks: list[Task], config: RunConfig, registry: Registry) -> float:
    """Train for a moment, and return the seconds that each decision took."""
    entries = {task.name: {"trainer_type": TRAINER, **_learning(task)} for task in tasks}
    trial = from_plain({"behaviors": plain_values(entries)}, RunConfig, registry, "init")
    assert config.environment is not None
    copies = config.environment.settings.copies
    factory = TrainerFactory(attrs.evolve(config, behaviors=trial.behaviors), "", registry=registry)

    with borrowed_torch(0), contextlib.closing(factory.make_env(copies)) as env:
        torch.set_num_threads(1)
        collector = Collector(env, seed=0)
        trainers = [factory.generate(name, spec) for name, spec in env.specs.items()]
        learners = [each for each in trainers if isinstance(each, OnlineTrainer)]
        _play_a_round(collector, learners)  # The first includes loading.
        began = time.perf_counter()
        decisions = 0
        while time.perf_counter() - began < TIMED_SECONDS:
            decisions += _play_a_round(collector, learners)
        return (time.perf_counter() - began) / decisions


def _play_a_round(collector: Collector, learners: list[OnlineTrainer]) -> int:
    harvest = collector.collect(Plan.merge(learner.plan() for learner in learners))
    for learner in learners:
        learner.observe(harvest)
        learner.update()
    return sum(harvest.decisions.values())
