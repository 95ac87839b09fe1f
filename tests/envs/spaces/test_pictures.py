import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from sparring.envs.spaces.describe import describe

IMAGE = (24, 24, 1)


@pytest.mark.parametrize(
    ("space", "peak", "scale"),
    [
        (spaces.Box(0, 65535, IMAGE, np.uint16), 4000, 1 / 65535),
        (spaces.Box(0, 65535, IMAGE, np.uint16), 0, 1 / 65535),
        (spaces.Box(0, 65535, (24, 24), np.uint16), 4000, 1 / 65535),
        (spaces.Box(0, 255, IMAGE, np.float32), 200, 1 / 255),
        (spaces.Box(0, 100, IMAGE, np.uint8), 90, 1 / 100),
        (spaces.Box(-1000, 100, IMAGE, np.int16), -900, 1 / 1000),
        # The bound says nothing, so the next power of two stands in for it.
        (spaces.Box(0, np.inf, IMAGE), 4000, 1 / 4096),
        (spaces.Box(0, 2**32 - 1, IMAGE, np.uint32), 4000, 1 / 4096),
        # These are small already, or are no pictures.
        (spaces.Box(0, 255, IMAGE, np.float32), 1, 1),
        (spaces.Box(0, np.inf, IMAGE), 0, 1),
        (spaces.Box(0, 2048, (4, 4, 1), np.int64), 2, 1),
        (spaces.Box(0, 1000, (576,)), 900, 1),
    ],
)
def test_a_picture_is_scaled_down_to_about_1(space, peak, scale):
    spec = describe(space, spaces.Discrete(2), {}, lambda: np.full(space.shape, peak))
    assert spec.observations[0].scale == scale


class Dawn(gymnasium.Env):
    """Its first picture is dark, and its space gives no hint."""

    observation_space = spaces.Box(0, np.inf, IMAGE)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.zeros(IMAGE, np.float32), {}

    def step(self, action):
        return np.full(IMAGE, 1000, np.float32), 0.0, False, False, {}


def test_a_picture_that_escapes_its_scale_gets_a_warning_with_the_key(make, play, caplog):
    play(make("gymnasium", Dawn, observations={"observation": {"scale": 0.001}}), 2)
    assert caplog.messages == []
    play(make("gymnasium", Dawn), 2)
    (warning,) = caplog.messages
    assert "up to 1000" in warning
    assert "set environment.observations.observation.scale to 0.00098" in warning


class Dusk(Dawn):
    """Its first picture gives a scale of 1/64."""

    def reset(self, *, seed=None, options=None):
        return np.full(IMAGE, 50, np.float32), {}


def test_a_picture_that_outgrows_its_scale_gets_a_warning(make, play, caplog):
    play(make("gymnasium", Dusk), 2)
    (warning,) = caplog.messages
    assert "up to 1000 and has a scale of 0.016" in warning
