"""What the untouched starters reach in games of hidden information, and what `exploit` finds."""

import sys
import time
from functools import partial
from pathlib import Path

import pyspiel
import yaml
from command_line import EXAMPLES, train
from harness import QUIET, Figures, main, new_run_path

import sparring
from sparring.discovery import discover
from sparring.selfplay import read_standings
from sparring.selfplay.measuring.exploitability import GameTree
from sparring.storage.layout import checkpoint_files
from sparring.tools.exploit.command import measure_exploit
from sparring.tools.tournament import run_tournament

sys.path.append(str(EXAMPLES / "games"))

GOOFSPIEL = "goofspiel(num_cards=4,imp_info=True,points_order=descending)"
EXPLOIT_SECONDS = 165
WEAK_TARGET_SECONDS = 45


def train_starter(
    environment: str, seed: int, trainer: str | None = None, steps: int | None = None
) -> tuple[Path, Figures]:
    """The run's folder, and its steps and its time with `init`."""
    began = time.perf_counter()
    config = yaml.safe_load(sparring.starter_config(environment, trainer=trainer))
    settings = config["behaviors"]["player"]
    settings["max_steps"] = steps or settings["max_steps"]
    run = new_run_path("starter")
    train(config, run, seed, {**QUIET, "behaviors.player.keep_checkpoints": 0})
    return run, {"steps": settings["max_steps"], "seconds": round(time.perf_counter() - began)}


def exploitability(run: Path) -> float:
    """OpenSpiel's NashConv of the run's agent, divided by the players."""
    trainer = sparring.load_trainer(run)
    tree = GameTree(trainer.context.make_env(1))
    return round(tree.exploitability({"player": trainer.policy}), 4)


def small_game(name: str, seed: int) -> Figures:
    run, cost = train_starter(f"openspiel:{name}", seed)
    game = pyspiel.load_game_as_turn_based(name)
    uniform = pyspiel.nash_conv(game, pyspiel.UniformRandomPolicy(game)) / game.num_players()
    warned = any(entry.warnings for entry in read_standings(run).history)
    found = {"exploitability": exploitability(run), "uniform": round(uniform, 4), "warned": warned}
    return cost | found


def oh_hell(seed: int) -> Figures:
    """The agent sits alone against three scripted players, in 4,000 games."""
    run, cost = train_starter("game:oh_hell:OhHell", seed)
    options = {"environment": None, "opening_moves": 0, "deterministic": False}
    entrants = [str(run), "oh_hell:sensible"]
    results = run_tournament(entrants, discover(), games=8000, seed=seed, **options)
    alone = results["matches"][0]["player_alone"]
    keys = ("win_share", "win_share_low", "win_share_high")
    return cost | {"times_par": [round(alone[key] / alone["par"], 3) for key in keys]}


def best_response(run: Path, seed: int, seconds: float = EXPLOIT_SECONDS) -> Figures:
    began = time.perf_counter()
    found = measure_exploit(run, discover(), seconds=seconds, seed=seed)
    return {
        "gain": [round(found[key], 4) for key in ("gain", "gain_low", "gain_high")],
        "still_rising": found["still_rising"],
        "exploit_seconds": round(time.perf_counter() - began),
    }


def liars_dice(seed: int) -> Figures:
    run, cost = train_starter("game:liars_dice:LiarsDice", seed)
    return cost | best_response(run, seed)


def exploit(seed: int) -> Figures:
    """Five Leduc policies: an untrained one, PPO's, and three checkpoints of the starter."""
    leduc = "openspiel:leduc_poker"
    untrained, _ = train_starter(leduc, seed, "ppo", steps=1)
    ppo, _ = train_starter(leduc, seed, "ppo")
    starter, _ = train_starter(leduc, seed)
    budgets = dict.fromkeys([untrained, ppo], WEAK_TARGET_SECONDS)
    budgets |= dict.fromkeys(checkpoint_files(starter)[::2], EXPLOIT_SECONDS)

    rows = []
    for source, seconds in budgets.items():
        rows.append({"exact": exploitability(source)} | best_response(source, seed, seconds))
    return {"policies": rows}


CASES = {
    "leduc": partial(small_game, "leduc_poker"),
    "kuhn": partial(small_game, "kuhn_poker"),
    "goofspiel": partial(small_game, GOOFSPIEL),
    "kuhn_for_three": partial(small_game, "kuhn_poker(players=3)"),
    "oh_hell": oh_hell,
    "liars_dice": liars_dice,
    "exploit": exploit,
}

if __name__ == "__main__":
    main(CASES, __doc__)
