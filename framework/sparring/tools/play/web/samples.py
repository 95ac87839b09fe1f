"""Random moves, with what each did to one seat's grid and picture."""

from typing import NamedTuple

import numpy as np

from sparring.tools.play.seats import join_moves, single_agents
from sparring.tools.play.web.scene import Scene
from sparring.training.collection.actors import RandomActor

MOST_GAMES = 60
ENOUGH_MOVES = 400
MOST_MOVES = 200  # Of one game.
PICTURES = 12


class Sample(NamedTuple):
    """One move that did not end its game."""

    is_first: bool  # Of its game.
    mover: int
    action: int
    before: np.ndarray  # `[planes, rows, columns]`.
    after: np.ndarray
    repainted: np.ndarray | None  # `[height, width]` bool, for the first few of a picture.


def sample_moves(scene: Scene) -> list[Sample]:
    """Play in the scene's env, which no person must be using. Without a grid, there are none."""
    rng = np.random.default_rng(0)
    samples: list[Sample] = []
    for seed in range(MOST_GAMES):
        samples += _sample_game(scene, seed, rng, PICTURES - len(samples))
        if len(samples) >= ENOUGH_MOVES:
            break
    return samples


def _sample_game(scene: Scene, seed: int, rng: np.random.Generator, pictures: int) -> list[Sample]:
    env = scene.env
    no_memory = np.zeros((1, 0), np.float32)
    step = env.reset(seed)
    scene.last_row = None
    scene.note(step)
    planes = scene.planes()
    picture = scene.picture() if pictures > 0 and planes is not None else None

    samples: list[Sample] = []
    for _ in range(MOST_MOVES):
        deciding = single_agents(step.deciding)
        moves = {}  # By seat.
        for behavior, agent in deciding:
            actor = RandomActor(env.specs[behavior])
            moves[int(agent.slot[0])], _, _ = actor.act(agent.obs, agent.mask, no_memory, rng)
        step = env.step(join_moves(deciding, list(moves.values())))
        if step.results:
            break

        scene.note(step)
        before, planes = planes, scene.planes()
        if planes is None and scene.last_row is not None:
            break
        if before is None or planes is None:
            continue
        repainted = None
        if picture is not None and len(samples) < pictures:
            earlier, picture = picture, scene.picture()
            if picture is not None and picture.shape == earlier.shape:
                repainted = (picture != earlier).any(2)
        mover = scene.seat if scene.seat in moves else next(iter(moves))
        action = int(moves[mover].discrete[0, 0])
        samples.append(Sample(not samples, mover, action, before, planes, repainted))
    return samples
