"""What the self-play examples reach: exploitability as OpenSpiel computes it, and scores against its tree search."""

from functools import partial
from typing import Any

import pyspiel
from harness import TimedRun, main, train_example
from open_spiel.python.algorithms.exploitability import exploitability

import sparring
from sparring.envs.openspiel import as_policy
from sparring.selfplay import Tally, build_opponent, play_match, read_standings

SHORT_RUN = 1_000_000


def poker(name: str, seed: int) -> dict[str, Any]:
    trial = train_example(name, seed)
    game = pyspiel.load_game(name)
    value = exploitability(game, as_policy(sparring.load_agent(trial.run.path), game))
    return {**trial.cost, "exploitability": round(value, 4)}


def against_search(trial: TimedRun, simulations: int, games: int) -> float:
    """The greedy policy's share of the points, from both seats."""
    trainer = trial.run.trainers["player"]
    search = build_opponent(f"mcts:{simulations}", "player", trainer.spec, trainer.context.registry)
    env = trainer.context.make_env(50)
    tallies = play_match(
        env, {"player": trainer.policy.greedy()}, {"player": search}, games=games, seed=0
    )
    return round(sum(tallies.values(), Tally()).score, 3)


def connect_four(seed: int) -> dict[str, Any]:
    trial = train_example("connect_four", seed)
    return {
        **trial.cost,
        "mcts:100": against_search(trial, 100, 400),
        "mcts:1000": against_search(trial, 1000, 100),
    }


def matchmaking(matchmaker: str, seed: int) -> dict[str, Any]:
    """A shorter run of the Connect Four example, with the league's other keys at their defaults."""
    league = {
        "matchmaker": matchmaker,
        "save_steps": SHORT_RUN // 20,
        "play_against_latest_model_ratio": 0.5,
    }
    league |= {"max_opponents": 4, "measure_games": 0, "anchors": None}
    overrides = {"behaviors.player.max_steps": SHORT_RUN, "behaviors.player.self_play": league}
    trial = train_example("connect_four", seed, overrides)
    return {**trial.cost, "mcts:100": against_search(trial, 100, 400)}


def rock_paper_scissors(seed: int) -> dict[str, Any]:
    figures = {}
    for trainer in ("ppo", "mmd"):
        run = train_example(
            "rock_paper_scissors", seed, {"behaviors.player.trainer_type": trainer}
        ).run
        state = pyspiel.load_game("matrix_rps").new_initial_state()
        figures[trainer] = {
            "cycle_warning": any(
                "cycle" in entry.warnings for entry in read_standings(run.path).history
            ),
            "probabilities": [
                round(float(p), 3) for p in sparring.load_agent(run.path).probabilities((state, 0))
            ],
        }
    return figures


if __name__ == "__main__":
    main(
        {
            "kuhn_poker": partial(poker, "kuhn_poker"),
            "leduc_poker": partial(poker, "leduc_poker"),
            "connect_four": connect_four,
            "rock_paper_scissors": rock_paper_scissors,
            **{name: partial(matchmaking, name) for name in ("latest", "window", "prioritized")},
        }
    )
