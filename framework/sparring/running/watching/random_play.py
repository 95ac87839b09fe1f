"""What random play scores, as a yardstick for a run whose score has not clearly risen."""

import contextlib
import math

import torch

from sparring.running.factory import TrainerFactory
from sparring.running.interrupts import StopRequest
from sparring.running.watching.history import Moments
from sparring.seeds import derive_seed
from sparring.training import Collector, Plan, RandomActor

COPIES = 4  # The episodes that are cut off at the end are the longer ones, so keep them few.
ENOUGH_EPISODES = 200
MOST_STEPS = 20_000
STEPS_PER_ROUND = 32


def random_returns(
    factory: TrainerFactory, behavior: str, trained_steps: int, stop: StopRequest
) -> Moments:
    """The returns of `behavior` when all play at random, in a fresh env.

    It plays no longer than the training did. `play` is not used, since it bounds only the episodes.
    """
    rounds = math.ceil(min(trained_steps, MOST_STEPS) / (COPIES * STEPS_PER_ROUND))
    returns = Moments()
    # An env may draw from torch's global generator, which the run saves.
    with torch.random.fork_rng(devices=[]), contextlib.closing(factory.make_env(COPIES)) as env:
        collector = Collector(env, derive_seed(factory.seed, "random play"))
        actors = {name: RandomActor(spec) for name, spec in env.specs.items()}
        plan = Plan(actors=actors, seats={name: name for name in actors})
        for _ in range(rounds):
            if returns.count >= ENOUGH_EPISODES or stop.signal_number:
                break
            harvest = collector.collect(plan, STEPS_PER_ROUND)
            if episodes := harvest.episodes.get(behavior):
                returns += Moments.of(episodes.reward + episodes.group_reward)
    return returns
