"""How true and how quick `balance` is, how far apart the levels are, and how fast the page is."""

import itertools
import random
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from command_line import EXAMPLES, train
from harness import QUIET, Figures, main, new_run_path

import sparring
from sparring.discovery import discover
from sparring.running.trained.levels.level import FULL_STRENGTH, LEVELS
from sparring.running.trained.levels.record import levels_of
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.selfplay import Tally, play_match
from sparring.tools.balance.command import measure_balance
from sparring.tools.play.web.app import create_app
from sparring.tools.play.web.lobby import Lobby
from sparring.tools.play.web.venue import Venue

sys.path.append(str(EXAMPLES / "games"))

LEVEL_GAMES = 300
PAGE_GAMES = 3


def pig_value(goal: int = 30, head_start: int = 0) -> float:
    """The first player's chance under perfect play, by value iteration."""
    wins = np.full((goal, goal, goal + 6), 0.5)  # [my points, theirs, at stake]
    mine, theirs, at_stake = np.indices(wins.shape)
    has_won = mine + at_stake >= goal
    while True:
        wins[has_won] = 1
        after_turn = 1 - wins[:, :, 0].T  # [my points, theirs]
        hold = after_turn[np.minimum(mine + at_stake, goal - 1), theirs] * (at_stake > 0)
        faces = sum(np.roll(wins, -face, axis=2) for face in range(2, 7))
        roll = (after_turn[:, :, None] + faces) / 6
        before, wins = wins, np.where(has_won, 1, np.maximum(hold, roll))
        if np.abs(wins - before).max() < 1e-9:
            return float(wins[0, head_start, 0])


def train_starter(environment: str, seed: int) -> Path:
    run = new_run_path("starter")
    train(yaml.safe_load(sparring.starter_config(environment)), run, seed, QUIET)
    return run


def balance(run: Path, seed: int) -> Figures:
    """The time includes calibrating the levels."""
    began = time.perf_counter()
    found = measure_balance(StoredGame(run, discover()), games=None, seed=seed)
    first = found["seats"][0]
    return {
        "first_seat": [round(first[key], 3) for key in ("score", "score_low", "score_high")],
        "games": found["games"],
        "distinct_games": found["distinct_games"],
        "balance_seconds": round(time.perf_counter() - began),
    }


def known_value(environment: str, truth: float | None, seed: int) -> Figures:
    truth = pig_value() if truth is None else truth
    return {"truth": round(truth, 4)} | balance(train_starter(environment, seed), seed)


def level_scores(run: Path, seed: int) -> Figures:
    """Each level against the one below, in other games than those that calibrated them."""
    game = StoredGame(run, discover())
    levels = levels_of(game)
    scores = []
    with game.for_many_games(128) as env:
        for weaker, stronger in itertools.pairwise(LEVELS):
            players = game.player(levels[stronger]), game.player(levels[weaker])
            tallies = play_match(env, *players, games=LEVEL_GAMES, seed=seed)
            scores.append(round(sum(tallies.values(), Tally()).score, 3))
    return {"against_the_level_below": scores}


def page_seconds(run: Path, seed: int) -> Figures:
    """The server's longest time from a move to the agent's answer, at full strength."""
    lobby = Lobby(Venue(StoredGame(run, discover())), seed)
    client = create_app(lobby, 0, FULL_STRENGTH).test_client()
    chooser = random.Random(seed)
    times = []
    for _ in range(PAGE_GAMES):
        position = client.post("/api/games", json={"seat": 0, "level": FULL_STRENGTH}).get_json()
        path = f"/api/games/{position['name']}"
        while not position["result"]:
            began = time.perf_counter()
            if position["moves"]:
                action = chooser.choice(position["moves"])["action"]
                body = {"version": position["version"], "action": action}
                position = client.post(f"{path}/move", json=body).get_json()
            if not position["moves"] and not position["result"]:
                body = {"version": position["version"]}
                position = client.post(f"{path}/advance", json=body).get_json()
            times.append(time.perf_counter() - began)
    return {"longest_answer_seconds": round(max(times), 2)}


def connect_four(seed: int) -> Figures:
    run = train_starter("openspiel:connect_four", seed)
    return balance(run, seed) | level_scores(run, seed) | page_seconds(run, seed)


def example(module: str, seed: int) -> Figures:
    run = train_starter(f"game:{module}:{module.title().replace('_', '')}", seed)
    return balance(run, seed) | page_seconds(run, seed)


CASES = {
    "hex": partial(known_value, "openspiel:hex(board_size=4)", 1.0),  # By strategy stealing.
    "nim": partial(known_value, "openspiel:nim", 0.0),  # The heaps 1, 3, 5 and 7 have the XOR 0.
    "tic_tac_toe": partial(known_value, "openspiel:tic_tac_toe", 0.5),
    "pig": partial(known_value, "game:pig:Pig", None),
    "connect_four": connect_four,
    **{
        module: partial(example, module)
        for module in ("breakthrough", "dice_hex", "trails", "liars_dice", "oh_hell")
    },
}

if __name__ == "__main__":
    main(CASES, __doc__)
