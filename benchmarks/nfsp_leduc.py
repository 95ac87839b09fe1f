"""The baseline for Leduc poker: OpenSpiel's PyTorch NFSP, with the settings of its own Leduc example.

Needs `pip install open_spiel dm-tree`. Prints one JSON line at half time and one at the end.
Only training counts toward the time: CPU seconds on one thread.
"""

import argparse
import json
import time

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


def play_episode(env, agents):
    step = env.reset()
    while not step.last():
        step = env.step([agents[step.current_player()].step(step).action])
    for agent in agents:
        agent.step(step)


def average_policy(game, agents):
    table = policy.TabularPolicy(game)
    for row, state in enumerate(table.states):
        player = state.current_player()
        seen = {
            "current_player": player,
            "info_state": {player: state.information_state_tensor()},
            "legal_actions": {player: state.legal_actions()},
        }
        with agents[player].temp_mode_as(nfsp.MODE.AVERAGE_POLICY):
            choice = agents[player].step(
                rl_environment.TimeStep(seen, None, None, None), is_evaluation=True
            )
        table.action_probability_array[row] = choice.probs
    return table


def main():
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
