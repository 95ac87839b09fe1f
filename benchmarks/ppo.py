"""What PPO and plain self-play reach on their examples."""

from typing import Any

import pyspiel
from harness import evaluate, main, train_example

import sparring
from sparring.specs import Agent


def losing_lines(agent: Agent, state: Any, seat: int) -> int:
    """How many complete games the agent loses from `state`, over every sequence of replies."""
    if state.is_terminal():
        return int(state.returns()[seat] < 0)
    moves = [agent.predict(state)] if state.current_player() == seat else state.legal_actions()
    return sum(losing_lines(agent, state.child(move), seat) for move in moves)


def tic_tac_toe(seed: int) -> dict[str, Any]:
    trial = train_example("tic_tac_toe", seed)
    agent = sparring.load_agent(trial.run.path)
    start = pyspiel.load_game("tic_tac_toe").new_initial_state()
    return {**trial.cost, "losing_lines": [losing_lines(agent, start, seat) for seat in (0, 1)]}


def scored(example: str, episodes: int) -> Any:
    def case(seed: int) -> dict[str, Any]:
        trial = train_example(example, seed)
        return {**trial.cost, **evaluate(trial.run, episodes)}

    return case


if __name__ == "__main__":
    main(
        {
            "tic_tac_toe": tic_tac_toe,
            "cartpole": scored("cartpole", 50),
            "lunar_lander": scored("lunar_lander", 100),
            "pettingzoo_tic_tac_toe": scored("pettingzoo_tic_tac_toe", 400),
            "simple_tag": scored("simple_tag", 300),
        }
    )
