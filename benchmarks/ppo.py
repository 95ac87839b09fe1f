"""What PPO and plain self-play reach on their examples."""

from functools import partial
from pathlib import Path

import pyspiel
from harness import Figures, evaluate, main, train_example

import sparring
from sparring.specs import Agent


def losing_lines(run: Path) -> list[int]:
    """For each seat, how many games of tic-tac-toe the run's agent loses, of all possible ones."""
    agent = sparring.load_agent(run)
    start = pyspiel.load_game("tic_tac_toe").new_initial_state()
    return [count_losses(agent, start, seat) for seat in (0, 1)]


def count_losses(agent: Agent, state: pyspiel.State, seat: int) -> int:
    """How many complete games the agent loses from `state`, over every sequence of replies."""
    if state.is_terminal():
        return int(state.returns()[seat] < 0)
    if state.current_player() == seat:
        return count_losses(agent, state.child(agent.predict(state)), seat)
    return sum(count_losses(agent, state.child(reply), seat) for reply in state.legal_actions())


def tic_tac_toe(seed: int) -> Figures:
    run = train_example("tic_tac_toe", seed)
    return {**run.cost, "losing_lines": losing_lines(run.path)}


def score(example: str, episodes: int, seed: int) -> Figures:
    run = train_example(example, seed)
    return {**run.cost, **evaluate(run.path, episodes)}


CASES = {
    "tic_tac_toe": tic_tac_toe,
    "cartpole": partial(score, "cartpole", 50),
    "lunar_lander": partial(score, "lunar_lander", 100),
    "pettingzoo_tic_tac_toe": partial(score, "pettingzoo_tic_tac_toe", 400),
    "simple_tag": partial(score, "simple_tag", 300),
}

if __name__ == "__main__":
    main(CASES, __doc__)
