"""What the self-play examples reach, by OpenSpiel's exploitability and against its tree search."""

from functools import partial
from pathlib import Path

import pyspiel
from harness import Figures, main, train_example
from open_spiel.python.algorithms.exploitability import exploitability

import sparring
from sparring.envs.openspiel import as_policy
from sparring.selfplay import Tally, build_opponent, play_match, read_standings

SHORT_RUN = 1_000_000  # In steps.


def poker(name: str, seed: int) -> Figures:
    """`name` is that of both the example and the game."""
    run = train_example(name, seed)
    game = pyspiel.load_game(name)
    policy = as_policy(sparring.load_agent(run.path), game)
    return {**run.cost, "exploitability": round(exploitability(game, policy), 4)}


def against_search(run: Path, simulations: int, games: int) -> float:
    """The greedy policy's share of the points against tree search, from both seats."""
    trainer = sparring.load_trainer(run, "player")
    search = build_opponent(f"mcts:{simulations}", "player", trainer.spec, trainer.context.registry)
    env = trainer.context.make_env(50)
    greedy = trainer.policy.greedy()
    tallies = play_match(env, {"player": greedy}, {"player": search}, games=games, seed=0)
    total = sum(tallies.values(), Tally())
    return round(total.score, 3)


def connect_four(seed: int) -> Figures:
    run = train_example("connect_four", seed)
    return {
        **run.cost,
        "mcts:100": against_search(run.path, simulations=100, games=400),
        "mcts:1000": against_search(run.path, simulations=1000, games=100),
    }


def matchmaking(matchmaker: str, seed: int) -> Figures:
    """A shorter run of the Connect Four example, with the league's other keys at their defaults."""
    league = {
        "matchmaker": matchmaker,
        "save_steps": SHORT_RUN // 20,
        "play_against_latest_model_ratio": 0.5,
        "max_opponents": 4,
        "measure_games": 0,
        "anchors": None,
    }
    overrides = {"behaviors.player.max_steps": SHORT_RUN, "behaviors.player.self_play": league}
    run = train_example("connect_four", seed, overrides)
    return {**run.cost, "mcts:100": against_search(run.path, simulations=100, games=400)}


def rock_paper_scissors(seed: int) -> Figures:
    """For PPO and for MMD: whether the league warned of a cycle, and the last policy."""
    start = pyspiel.load_game("matrix_rps").new_initial_state()
    figures = {}
    for trainer_type in ("ppo", "mmd"):
        overrides = {"behaviors.player.trainer_type": trainer_type}
        run = train_example("rock_paper_scissors", seed, overrides)
        history = read_standings(run.path).history
        probabilities = sparring.load_agent(run.path).probabilities((start, 0))
        figures[trainer_type] = {
            "cycle_warning": any("cycle" in entry.warnings for entry in history),
            "probabilities": [round(float(probability), 3) for probability in probabilities],
        }
    return figures


CASES = {
    "kuhn_poker": partial(poker, "kuhn_poker"),
    "leduc_poker": partial(poker, "leduc_poker"),
    "connect_four": connect_four,
    "rock_paper_scissors": rock_paper_scissors,
    "latest": partial(matchmaking, "latest"),
    "window": partial(matchmaking, "window"),
    "prioritized": partial(matchmaking, "prioritized"),
}

if __name__ == "__main__":
    main(CASES, __doc__)
