"""Train examples/chess.yaml on PGN files, score the last checkpoint and the average, and play."""

import argparse
import json
import random
from pathlib import Path

from harness import Figures, scratch_folder, train_example

import sparring
from sparring.selfplay import Tally
from sparring_chess.match import Player, play_games, summary, uci_player

GAMES_PER_MATCH = 100


def match(player: Player, opponent: Player) -> Figures:
    games = play_games(player, opponent, GAMES_PER_MATCH, opening_moves=2, seed=0)
    results = [result for _, result in games]
    return summary(sum(results, Tally()))


def random_mover() -> Player:
    rng = random.Random(0)
    return Player("random", lambda board: rng.choice(list(board.legal_moves)))


def measure(games: Path, seed: int, stockfish: str | None) -> Figures:
    run = train_example("chess", seed, {"behaviors.chess.hyperparameters.games": str(games)})
    last = sparring.load_trainer(run.path)
    average = sparring.load_trainer(run.path / "chess" / "average.safetensors")
    figures = {**run.cost, "last": last.evaluate(), "average": average.evaluate()}

    player = Player("average", average.network.best_move)
    figures["random mover"] = match(player, random_mover())
    if stockfish:
        with uci_player(stockfish, {"Skill Level": "0"}, seconds=1, depth=1) as opponent:
            figures["weakest stockfish"] = match(player, opponent)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path, help="a PGN file or a folder of them")
    parser.add_argument(
        "--stockfish", metavar="PATH", help="also play Stockfish at skill level 0 and depth 1"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    arguments = parser.parse_args()

    with scratch_folder():
        for seed in arguments.seeds:
            figures = measure(arguments.games, seed, arguments.stockfish)
            print(json.dumps({"seed": seed, **figures}), flush=True)


if __name__ == "__main__":
    main()
