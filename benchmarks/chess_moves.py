"""Train examples/chess.yaml on a folder of PGN files, score the last checkpoint and the average, and play a little."""

import argparse
import json
import random
import tempfile
from pathlib import Path

from harness import train_example

import sparring
from sparring.selfplay import Tally
from sparring_chess.match import Player, play_games, summary, uci_player


def match(player: Player, opponent: Player, games: int) -> dict[str, object]:
    results = (result for _, result in play_games(player, opponent, games, opening_moves=2, seed=0))
    return summary(sum(results, Tally()))


def measure(games: Path, seed: int, stockfish: str | None) -> None:
    trial = train_example("chess", seed, {"behaviors.chess.hyperparameters.games": str(games)})
    average = sparring.load_trainer(trial.run.path / "chess" / "average.safetensors")
    figures = {"last": trial.run.trainers["chess"].evaluate(), "average": average.evaluate()}
    player = Player("average", average.network.best_move)
    rng = random.Random(0)
    figures["random mover"] = match(
        player, Player("random", lambda board: rng.choice(list(board.legal_moves))), 100
    )
    if stockfish:
        with uci_player(stockfish, {"Skill Level": "0"}, seconds=1, depth=1) as opponent:
            figures["weakest stockfish"] = match(player, opponent, 100)
    print(json.dumps({"seed": seed, **trial.cost, **figures}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path, help="a PGN file or a folder of them")
    parser.add_argument(
        "--stockfish", metavar="PATH", help="also play Stockfish at skill level 0 and depth 1"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sparring-benchmark-") as tempfile.tempdir:
        for seed in arguments.seeds:
            measure(arguments.games, seed, arguments.stockfish)
