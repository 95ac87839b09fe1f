"""The three uses of `sparring play`: to take a seat, to watch, and to save a GIF."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from gymnasium.error import DependencyNotInstalled

from sparring import fastpath
from sparring.envs import EnvContext
from sparring.envs.base.introspection import metadata_of
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.running.hardware import borrowed_torch
from sparring.running.trained.loading import checkpoints_of, stored_config, stored_parameters
from sparring.tools.play.animation import MAX_FRAMES, Animation
from sparring.tools.play.human import HumanPlayer
from sparring.tools.play.live_game import LiveGame, PlayOptions
from sparring.tools.play.openness import hides_nothing
from sparring.tools.play.seats import describe_scores, single_agents, verdict
from sparring.tools.play.text_view import text_view_for

logger = logging.getLogger("sparring")

SECONDS_PER_MOVE = 0.6  # For a game that names no frame rate.
# Stands among Gymnasium's render modes for a game that renders as text unasked.
OWN_TEXT = "text"


def take_a_seat(options: PlayOptions, registry: Registry) -> None:
    """Let a person play one seat at the terminal, with the run's policies in the others.

    Raises:
        InputError: This game cannot be played by typing.
    """
    with _open_env(options, registry) as env:
        is_open = hides_nothing(env)
        modes, _ = _render_modes(env)
    mode = "ansi" if is_open and "ansi" in modes else None
    with _open_game(options, registry, mode, is_open) as game:
        reason = _why_not_playable(game)
        if reason is not None:
            raise InputError(
                f"You cannot take a seat in this game: {reason}. Try --watch, or --gif FILE."
            )
        game.actors[game.seat] = HumanPlayer(game.text_view, game.behaviors[game.seat])
        game.env.before_restart(lambda arena: game.text_view.remember_final_state())

        print(f"You are {game.seat_names[game.seat]}. Type q to leave.")
        try:
            for number in range(options.games):
                _play_seated(game, number)
        except EOFError:
            print("\nYou left the game.")


def watch(options: PlayOptions, registry: Registry) -> None:
    """Show the games as text where the env has any, and otherwise in the env's own window.

    Raises:
        InputError: The env has neither, or there is no display for its window.
    """
    with _open_env(options, registry) as env:
        modes, seconds_per_frame = _render_modes(env)
    mode = _mode_for_watching(modes)
    with _open_game(options, registry, mode) as game:
        # A window draws itself at each step.
        for text, _ in _positions(game, announce=mode is None, render=mode != "human"):
            if text is None:
                continue
            print(f"\n{text}\n", flush=True)
            if sys.stdout.isatty():
                time.sleep(seconds_per_frame)


def save_gif(options: PlayOptions, registry: Registry, path: Path) -> None:
    """Write the games to `path`, with one frame for each position.

    Raises:
        InputError: The env renders no pictures, and no text of its own.
    """
    with _open_env(options, registry) as env:
        modes, seconds_per_frame = _render_modes(env)
    if "rgb_array" not in modes and OWN_TEXT not in modes:
        raise InputError(
            "This game cannot be saved as a GIF, since it has no render mode rgb_array."
        )
    mode = "rgb_array" if "rgb_array" in modes else None

    animation = Animation(seconds_per_frame)
    with _open_game(options, registry, mode) as game:
        for rendered, ends_game in _positions(game):
            if animation.full:
                logger.warning("The GIF is cut after %d frames.", MAX_FRAMES)
                break
            animation.add(rendered, ends_game)
    animation.save(path)
    print(f"Saved {path}.")


# Playing in a seat.


def _why_not_playable(game: LiveGame) -> str | None:
    spec = game.env.specs[game.behaviors[game.seat]]
    if len(game.seat_names) < 2:
        return "it has only one player"
    if spec.actions.continuous or len(spec.actions.branches) != 1:
        return "a move is not one choice from a list"
    if not game.text_view.can_show(spec):
        return "what a player sees is too large to print"
    return None


def _play_seated(game: LiveGame, number: int) -> None:
    """Play one game, and print the last position that the person sees, and the result."""
    for step in game.play(number, announce=game.text_view.shows_moves):
        for behavior, ended in single_agents(step.ended):
            if ended.slot[0] == game.seat:
                print(f"\n{game.text_view.view(behavior, ended)}\n")
        for result in step.results:
            scores = describe_scores(result.scores, game.env.roles)
            print(f"{verdict(result.scores, game.team)} Result: {scores}.")


# Rendering.


def _render_modes(env: Any) -> tuple[list[str], float]:
    """The ways in which the env can render, and the seconds for which it shows a frame."""
    # Gymnasium's and PettingZoo's adapters have `envs`, OpenSpiel's `game`, and ours `rules`.
    if hasattr(env, "rules"):
        pictures = ["rgb_array"] if hasattr(env.rules.example, "picture") else []
        return [OWN_TEXT, *pictures], SECONDS_PER_MOVE
    if not hasattr(env, "envs"):
        modes = [OWN_TEXT] if hasattr(env, "game") else []
        return modes, SECONDS_PER_MOVE
    metadata = metadata_of(env.envs[0])

    frame_rate = metadata.get("render_fps")
    seconds_per_frame = 1 / frame_rate if frame_rate else SECONDS_PER_MOVE
    return list(metadata.get("render_modes", ())), seconds_per_frame


def _mode_for_watching(modes: Sequence[str]) -> str | None:
    """The render mode to open the env with. A game with its own text needs none."""
    if "ansi" in modes:
        return "ansi"
    if "human" in modes and has_display():
        return "human"
    if OWN_TEXT in modes:
        return None

    if "human" in modes:
        reason = "there is no display for its window"
    else:
        reason = "it renders no text and no window"
    hint = " Try --gif FILE." if "rgb_array" in modes else ""
    raise InputError(f"This game cannot be watched: {reason}.{hint}")


def has_display() -> bool:
    """Whether a window can be opened."""
    if sys.platform != "linux":
        return True
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _positions(
    game: LiveGame, announce: bool = False, render: bool = True
) -> Iterator[tuple[Any, bool]]:
    """Play the games. Yield each position as the env renders it, and whether it ends a game."""

    def render_position() -> Any:
        rendered: Any = game.env.render(0) if render else None
        return game.text_view.format_position(rendered)

    # The env starts its next game within the step that ends one, so the end is rendered before.
    final_positions = []
    game.env.before_restart(lambda arena: final_positions.append(render_position()))

    for number in range(game.options.games):
        for step in game.play(number, announce):
            if step.results:
                yield final_positions.pop(), True
                scores = describe_scores(step.results[0].scores, game.env.roles)
                print(f"Game {number + 1}: {scores}.")
            else:
                yield render_position(), False


# Opening the run's game.


@contextlib.contextmanager
def _open_game(
    options: PlayOptions, registry: Registry, render_mode: str | None, is_open: bool = False
) -> Iterator[LiveGame]:
    with borrowed_torch(options.seed), _open_env(options, registry, render_mode) as env:
        torch.set_num_threads(1)
        try:
            yield LiveGame(text_view_for(env, is_open, render_mode), options, registry)
        except DependencyNotInstalled as error:  # Gymnasium's text has the install command.
            raise InputError(f"This game cannot be drawn: {error}") from error


@contextlib.contextmanager
def _open_env(
    options: PlayOptions, registry: Registry, render_mode: str | None = None
) -> Iterator[Any]:
    # This refuses a run without a policy, which has no env to open either.
    checkpoints_of([Path(options.source)])
    config = stored_config(options.source, registry, options.trust_checkpoint)
    if config.environment is None or config.environment.type == "unity":
        raise InputError(
            "A Unity game shows itself. Watch it with `sparring train CONFIG --resume --inference`."
        )

    context = EnvContext(config=config, copies=1, render_mode=render_mode)
    parameters = stored_parameters(options.source, config)
    env = open_env(context, registry, parameters)
    with contextlib.closing(env), fastpath.switched(config.torch_settings.fast_path):
        if not hasattr(env, "before_restart"):
            raise InputError(
                f"An environment of the type {config.environment.type} cannot be shown "
                "move by move."
            )
        yield env
