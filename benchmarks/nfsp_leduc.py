"""The baseline for Leduc poker: OpenSpiel's PyTorch NFSP, with its own example's settings.

Needs `pip install open_spiel dm-tree`. Prints one JSON line at half time and one at the end.
Only training counts toward the time: CPU seconds on one thread.
"""

import argparse
import json
import time

import pyspiel
import torch
from open_spiel.python import policy, rl_environment
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.pytorch import nfsp

# The flag defaults of open_spiel/python/examples/nfsp_leduc_pytorch.py.
SETTINGS = {
    "hidden_layers_sizes": [128],
    "replay_buffer_capacity": 200_000,
    "reservoir_buffer_capacity": 2_000_000,
    "min_buffer_size_to_learn": 1000,
    "anticipatory_param": 0.1,
    "batch_size": 128,
    "learn_every": 64,
    "rl_learning_rate": 0.01,
    "sl_learning_rate": 0.01,
    "optimizer_str": "sgd",
    "loss_str": "mse",
    "update_target_network_every": 19200,
    "discount_factor": 1.0,
    "epsilon_decay_duration": 20_000_000,
    "epsilon_start": 0.06,
    "epsilon_end": 0.001,
}


def play_episode(env: rl_environment.Environment, agents: list[nfsp.NFSP]) -> None:
    """Play one game. The agents learn as they step."""
    step = env.reset()
    while not step.last():
        choice = agents[step.current_player()].step(step)
        step = env.step([choice.action])
    for agent in agents:
        agent.step(step)


def average_policy(game: pyspiel.Game, agents: list[nfsp.NFSP]) -> policy.TabularPolicy:
    """The agents' average policy, which is the one that NFSP brings toward an equilibrium."""
    table = policy.TabularPolicy(game)
    for row, state in enumerate(table.states):
        player = state.current_player()
        observations = {
            "current_player": player,
            "info_state": {player: state.information_state_tensor()},
            "legal_actions": {player: state.legal_actions()},
        }
        step = rl_environment.TimeStep(observations, None, None, None)
        with agents[player].temp_mode_as(nfsp.MODE.AVERAGE_POLICY):
            choice = agents[player].step(step, is_evaluation=True)
        table.action_probability_array[row] = choice.probs
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)

    env = rl_environment.Environment("leduc_poker", players=2)
    env.seed(options.seed)
    inputs = env.observation_spec()["info_state"][0]
    actions = env.action_spec()["num_actions"]
    agents = [
        nfsp.NFSP(player, inputs, actions, seed=10 * options.seed + player, **SETTINGS)
        for player in (0, 1)
    ]

    episodes = 0
    for seconds in (options.seconds / 2, options.seconds):
        deadline = time.process_time() + options.seconds / 2
        while time.process_time() < deadline:
            play_episode(env, agents)
            episodes += 1

        score = exploitability(env.game, average_policy(env.game, agents))
        row = {
            "seed": options.seed,
            "cpu_seconds": seconds,
            "episodes": episodes,
            "exploitability": float(score),
        }
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
