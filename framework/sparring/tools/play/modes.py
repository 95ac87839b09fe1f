"""The three uses of `sparring play`: to take a seat, to watch, and to save a GIF."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from gymnasium.error import DependencyNotInstalled

from sparring.envs import EnvContext
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.environment import open_env, stored_config, stored_parameters
from sparring.running.hardware import borrowed_torch
from sparring.tools.entrants import checkpoints_of
from sparring.tools.play.animation import MOST_FRAMES, Animation
from sparring.tools.play.live_game import Match, Person, Showing, one_by_one
from sparring.tools.play.text_view import SpielTextView

logger = logging.getLogger("sparring")

SECONDS_PER_MOVE = 0.6  # For a game that names no frame rate.


def take_a_seat(showing: Showing, registry: Registry) -> None:
    with _match(showing, registry) as match:
        narrator = match.narrator
        behavior = match.behaviors[match.seat]
        if reason := _why_not_playable(match, behavior):
            raise InputError(
                f"You cannot take a seat in this game: {reason}. Try --watch, or --gif FILE."
            )
        match.actors[match.seat] = Person(narrator, behavior)
        match.env.before_restart(lambda arena: narrator.remember_the_end())
        print(f"You are {match.names[match.seat]}. Type q to leave.")
        try:
            for number in range(showing.games):
                for step in match.game(number, announce=narrator.shows_moves):
                    for name, ended in one_by_one(step.ended):
                        if ended.slot[0] == match.seat:
                            print(f"\n{narrator.view(name, ended)}\n")
                    for result in step.results:
                        print(
                            f"{_verdict(result.scores, match.team)} Result: {match.result(step)}."
                        )
        except EOFError:
            print("\nYou left the game.")


def _why_not_playable(match: Match, behavior: str) -> str | None:
    spec = match.env.specs[behavior]
    if len(match.names) < 2:
        return "it has only one player"
    if spec.actions.continuous or len(spec.actions.branches) != 1:
        return "a move is not one choice from a list"
    return None if match.narrator.can_show(spec) else "what a player sees is too large to print"


def _verdict(scores: Mapping[int, float], team: int) -> str:
    if len(scores) == 1:
        return "The game is over."
    lead = scores[team] - max(score for other, score in scores.items() if other != team)
    return "You win." if lead > 0 else "You lose." if lead < 0 else "A draw."


def watch(showing: Showing, registry: Registry) -> None:
    """As text where the env has any, and otherwise in the env's own window."""
    modes, seconds = _rendering(showing, registry)
    has_display = (
        sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    mode = "ansi" if "ansi" in modes else "human" if "human" in modes and has_display else None
    if mode is None and "text" not in modes:
        reason = (
            "there is no display for its window"
            if "human" in modes
            else "it renders no text and no window"
        )
        raise InputError(
            f"This game cannot be watched: {reason}.{' Try --gif FILE.' * ('rgb_array' in modes)}"
        )
    with _match(showing, registry, mode) as match:
        for text, _ in _positions(
            match, announce=mode is None, render=mode != "human"
        ):  # A window draws itself.
            if text is not None:
                print(f"\n{text}\n", flush=True)
                time.sleep(seconds * sys.stdout.isatty())


def save_gif(showing: Showing, registry: Registry, path: Path) -> None:
    modes, seconds = _rendering(showing, registry)
    if not {"rgb_array", "text"} & set(modes):
        raise InputError(
            "This game cannot be saved as a GIF, since it has no render mode rgb_array."
        )
    animation = Animation(seconds)
    with _match(showing, registry, "rgb_array" if "rgb_array" in modes else None) as match:
        for rendered, last in _positions(match):
            if animation.full:
                logger.warning("The GIF is cut after %d frames.", MOST_FRAMES)
                break
            animation.add(rendered, last)
    animation.save(path)
    print(f"Saved {path}.")


def _positions(
    match: Match, announce: bool = False, render: bool = True
) -> Iterator[tuple[Any, bool]]:
    """Play the games. Gives every position as the env renders it, and whether it ends a game."""
    env = match.env
    narrator = match.narrator
    ends = []

    def look() -> Any:
        rendered: Any = env.render(0) if render else None
        return narrator.tidy(rendered) if isinstance(narrator, SpielTextView) else rendered

    env.before_restart(lambda arena: ends.append(look()))
    for number in range(match.showing.games):
        for step in match.game(number, announce):
            yield (ends.pop(), True) if step.results else (look(), False)
            if step.results:
                print(f"Game {number + 1}: {match.result(step)}.")


def _rendering(showing: Showing, registry: Registry) -> tuple[list[str], float]:
    """The env's render modes, with "text" for OpenSpiel's, and the seconds for which it shows a frame."""
    with _env(showing, registry) as env:
        if not hasattr(env, "envs"):
            return ["text"] * hasattr(env, "game"), SECONDS_PER_MOVE
        metadata = getattr(env.envs[0], "metadata", None) or {}
    rate = metadata.get("render_fps")
    return list(metadata.get("render_modes", ())), 1 / rate if rate else SECONDS_PER_MOVE


@contextlib.contextmanager
def _env(showing: Showing, registry: Registry, render_mode: str | None = None) -> Iterator[Any]:
    checkpoints_of([Path(showing.source)])  # A run without a policy has no env to open either.
    config = stored_config(showing.source, registry)
    if config.environment is None or config.environment.type == "unity":
        raise InputError(
            "A Unity game shows itself. Watch it with `sparring train CONFIG --resume --inference`."
        )
    context = EnvContext(config=config, copies=1, render_mode=render_mode)
    with contextlib.closing(
        open_env(context, registry, stored_parameters(showing.source, config))
    ) as env:
        if not hasattr(env, "before_restart"):
            raise InputError(
                f"An environment of the type {config.environment.type} cannot be shown move by move."
            )
        yield env


@contextlib.contextmanager
def _match(showing: Showing, registry: Registry, render_mode: str | None = None) -> Iterator[Match]:
    with borrowed_torch(showing.seed), _env(showing, registry, render_mode) as env:
        torch.set_num_threads(1)
        try:
            yield Match(env, showing, registry)
        except DependencyNotInstalled as error:  # Gymnasium's text has the install command.
            raise InputError(f"This game cannot be drawn: {error}") from error
