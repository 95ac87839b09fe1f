"""Draws the values of environment parameters for an episode."""

import numpy as np

from sparring.config import Sampler
from sparring.seeds import derive_seed


def first_training_seed(run_seed: int) -> int:
    """Return the seed with which a run's `Collector` first resets its env."""
    return derive_seed(run_seed, "env", 0)


def draw_parameter(
    sampler: Sampler, episode: tuple[str, int, int], reset_seed: int, follows_reset: bool
) -> float:
    """Draw one value.

    Args:
        sampler: Where the value comes from.
        episode: The parameter's name, the arena, and the episode's number since the reset.
        reset_seed: The seed of that reset.
        follows_reset: Whether that seed counts even for a sampler that has one of its own. It does
            everywhere but at the start of training, where a sampler's seed alone decides, so that
            runs with different seeds can be given the same values.
    """
    if sampler.seed == -1:
        base_seed = reset_seed
    elif follows_reset:
        base_seed = derive_seed(sampler.seed, "reset", reset_seed)
    else:
        base_seed = sampler.seed
    return float(sampler.draw(np.random.default_rng(derive_seed(base_seed, *episode))))
