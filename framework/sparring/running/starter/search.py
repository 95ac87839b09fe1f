"""The starter of a game that can be searched: AlphaZero, sized by what the rules cost."""

import contextlib
import math
import time
import timeit
from typing import Any, NamedTuple

import numpy as np
import torch

from sparring.config import NetworkSettings, RunConfig, from_plain
from sparring.cores import usable_cores
from sparring.envs import EnvContext
from sparring.envs.simulators import NO_SIMULATOR
from sparring.errors import TrainerConfigError
from sparring.games.simulator import play_out
from sparring.registry import Registry
from sparring.running.environment import build_env
from sparring.running.hardware import borrowed_torch
from sparring.running.starter.notes import Noted, Section, plain_values
from sparring.running.starter.task import Task
from sparring.search import ValuedPolicy

# With measuring and the start, a run then takes about 8 minutes, and on a busy machine under 15.
WANTED_SECONDS = 380
MOST_WORKERS = 8
TIMED_MOVES = 2000
TIMED_ROWS = 128  # Of a batch for the network.
OWN_LEAF_SECONDS = 4e-6  # The search's own cost.
SLOW_LEAF_SECONDS = 40e-6
GENERATIONS = 40  # How many games each copy should finish in a run.
LEAST_GENERATIONS = 10
BUFFER_BYTES = 100e6  # Every checkpoint holds the buffer.
SUMMARIES = 25

ONE_THREAD = Noted(1, "A second gains little here, and stalls learning on a busy machine.")


class Rulebook(NamedTuple):
    """What random play shows of a game's rules."""

    moves: float  # In a game.
    choices: float  # In a position.
    leaf_seconds: float  # To copy a position, play a move and read the result.

    @property
    def are_slow(self) -> bool:
        return self.leaf_seconds > SLOW_LEAF_SECONDS


def can_search(task: Task) -> bool:
    """Whether the game has a simulator, and random play has seen it end."""
    return task.spec.players is not None and task.seen.episodes > 0


def search_recipe(
    task: Task, config: RunConfig, registry: Registry, steps: int | None
) -> tuple[Noted, Noted]:
    """The env's `copies`, and the behavior's entry. Its `steps` are chosen unless given."""
    rules = _time_rules(config, registry)
    workers = min(usable_cores(), MOST_WORKERS)
    simulations = _simulations(rules)
    network = _network(task, rules)
    reuse = Noted(5, "How often each position is learned from.")
    if rules.are_slow:
        reuse = Noted(8, "Each position is dear, so it is learned from often.")

    judging, learning = _time_network(task, network, registry)
    leaf = rules.leaf_seconds + judging + OWN_LEAF_SECONDS
    alone = task.survey.step_seconds + 2 * rules.leaf_seconds + reuse.value * learning
    move_seconds = alone + simulations.value * leaf / (1 + 0.85 * (workers - 1))
    max_steps = _max_steps(rules, move_seconds) if steps is None else Noted(steps, "As requested.")
    total = max_steps.value

    section: Section = {
        "trainer_type": Noted("alphazero", "Nothing is hidden, so a search can look ahead."),
        "max_steps": max_steps,
        "summary_freq": max(1, total // SUMMARIES),
        "checkpoint_interval": max(1, total // 5),
        "keep_checkpoints": Noted(2, "Few, since each holds the buffer."),
        "hyperparameters": {
            "simulations": simulations,
            "workers": Noted(workers, "One for each core. Another number plays other games."),
            "batch_size": 256 if total > 150_000 else 128,
            "buffer_size": Noted(_buffer_size(task, total), "The newest positions are kept."),
            "reuse": reuse,
        },
        "network_settings": network,
    }
    if task.has_rivals:
        openings = min(20, round(rules.moves / 3))
        section["self_play"] = {
            "matchmaker": Noted("latest", "It plays itself. Its past selves only measure it."),
            "opening_moves": Noted(openings, "Up to this many are random, so that games differ."),
        }
    description = (
        f"A random game has {rules.moves:.0f} moves, each a choice among {rules.choices:.0f}. "
        f"The rules take {1e6 * rules.leaf_seconds:.0f} microseconds for each move that a search "
        f"tries, and the network {1e6 * judging:.0f}. The sizes below follow from those times."
    )
    return _copies(rules, total, workers), Noted(section, description)


def _time_rules(config: RunConfig, registry: Registry) -> Rulebook:
    assert config.environment is not None
    env: Any = build_env(config.environment, EnvContext(config=config, copies=1), registry)
    rng = np.random.default_rng(0)
    with contextlib.closing(env):
        if not hasattr(env, "simulator"):
            raise TrainerConfigError(NO_SIMULATOR)
        simulator = env.simulator()
        (agents,) = env.reset(0).deciding.values()
        start = env.native_view(int(agents.slot[0]))

    # Enough games at once that the cost of a call is shared, as it is in training.
    first_moves = play_out(simulator, [start] * 2, rng).moves
    games = int(np.clip(2 * TIMED_MOVES / first_moves, 16, 128))
    began = time.process_time()
    played = play_out(simulator, [start] * games, rng)
    seconds = time.process_time() - began
    return Rulebook(played.moves / games, played.choices / played.moves, seconds / played.moves)


def _simulations(rules: Rulebook) -> Noted:
    count = 16 if rules.choices < 24 else 32
    return Noted(count, "For each move in training. Play with more: --simulations 400.")


def _network(task: Task, rules: Rulebook) -> Section:
    layers = Noted([256, 256], "In a few minutes on a CPU, these learn more than convolutions.")
    if rules.are_slow:
        layers = Noted([256, 256, 256], "Deeper, since the rules are the larger cost anyway.")
    section: Section = {"hidden_layers": layers, "activation": "relu", "layer_norm": True}
    if task.sees_pictures:
        section["hidden_units"] = 256
        section["vis_encode_type"] = Noted("fully_connected", "Strides would skip cells.")
    elif not task.seen.has_only_flags:
        section["normalize"] = Noted(True, "The observations may come in any units.")
    return section


def _time_network(task: Task, network: Section, registry: Registry) -> tuple[float, float]:
    """The seconds to judge one position, and to learn from one."""
    settings = from_plain(plain_values(network), NetworkSettings, registry, "init")
    parts = task.spec.observations
    obs = tuple(np.zeros((TIMED_ROWS, *part.shape), part.dtype) for part in parts)
    mask = np.ones((TIMED_ROWS, task.spec.actions.choices), bool)
    with borrowed_torch(0):
        torch.set_num_threads(1)
        policy = ValuedPolicy(task.spec, settings)
        times = timeit.repeat(lambda: policy.judge(obs, mask), timer=time.process_time, number=4)
    judging = min(times) / (4 * TIMED_ROWS)
    # The backward pass costs twice the forward one, and Adam and the targets about one more.
    return judging, 4 * judging


def _max_steps(rules: Rulebook, move_seconds: float) -> Noted:
    affordable = WANTED_SECONDS / move_seconds
    digits = rules.moves * math.log10(rules.choices)  # Of the number of different games.
    enough = 150_000 * 10 ** np.clip((digits - 5) / 4, 0, 3)
    steps = max(1000, int(float(f"{min(affordable, enough):.2g}")))
    minutes = max(1, round(1.15 * steps * move_seconds / 60))
    cause = "Enough for so small a game" if enough < affordable else "Chosen by the clock"
    return Noted(steps, f"{cause}: about {minutes} min here. With more, it gets stronger.")


def _buffer_size(task: Task, steps: int) -> int:
    numbers = sum(math.prod(part.shape) for part in task.spec.observations)
    row_bytes = 4 * numbers + 5 * task.spec.actions.choices + 100
    return int(round(max(2000, min(steps / 8, BUFFER_BYTES / row_bytes)), -3))


def _copies(rules: Rulebook, steps: int, workers: int) -> Noted:
    games = steps / rules.moves / workers
    # Fewer than 32 waste much of each network call, but it matters more that games come to an end.
    least = np.clip(games / LEAST_GENERATIONS, 8, 32)
    each = 2 ** int(math.log2(np.clip(games / GENERATIONS, least, 256)))
    return Noted(each * workers, "Searched side by side, so that they share each network call.")
