"""Play a whole game with an exported agent, using onnxruntime and NumPy alone.

In examples/games, after training a run on Pig:

    sparring export results/pig --output pig.onnx --levels --value
    python ../play_onnx.py pig.onnx pig:Pig --levels 3 1
"""

import argparse
import importlib
import json
import sys

import numpy as np
import onnxruntime


class Opponent:
    """One seat's player for one game. It takes a game that is a plain class."""

    def __init__(self, model, temperature, rng):
        self.model = model
        self.temperature = temperature
        self.rng = rng
        self.shapes = {each.name: each.shape for each in model.get_inputs()}
        self.memory = None
        if "memory" in self.shapes:
            self.memory = np.zeros((1, self.shapes["memory"][1]), np.float32)

    def move(self, game):
        """Return an action, and the return that the agent expects if the model has a value."""
        legal = np.zeros(game.num_actions, bool)
        legal[list(game.legal_actions())] = True
        inputs = {
            "observation": np.array([game.observe(game.player)], np.float32),
            "observation.seat": np.array([game.player], np.int64),
            "action_mask": legal[None],
            "memory": self.memory,
        }
        names = [each.name for each in self.model.get_outputs()]
        arrays = self.model.run(names, {name: inputs[name] for name in self.shapes})
        outputs = dict(zip(names, arrays, strict=True))
        self.memory = outputs.get("next_memory")

        chances = self.chances(outputs["probabilities"][0], legal)
        action = int(self.rng.choice(len(chances), p=chances))
        return action, float(outputs["value"][0]) if "value" in outputs else None

    def chances(self, probabilities, legal):
        """A level raises each probability to the power of 1 / temperature."""
        if self.temperature == 0:
            return np.arange(len(legal)) == probabilities.argmax()
        ratios = probabilities.astype(np.float64) / probabilities.max()
        weights = legal * ratios ** (1 / self.temperature)
        return weights / weights.sum()


def main():
    parser = argparse.ArgumentParser(description="Let an exported agent play itself.")
    parser.add_argument("model", help="a file from `sparring export --levels`")
    parser.add_argument("game", help="its class, as module:Class")
    parser.add_argument("--levels", nargs="+", default=["1"], help="by seat; the last repeats")
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()

    model = onnxruntime.InferenceSession(arguments.model)
    metadata = model.get_modelmeta().custom_metadata_map
    temperatures = json.loads(metadata.get("sparring_levels", "{}"))
    if not temperatures.keys() >= set(arguments.levels):
        parser.error(f"this model has the levels: {', '.join(temperatures) or 'none'}")

    sys.path.append(".")
    module, _, name = arguments.game.partition(":")
    rng = np.random.default_rng(arguments.seed)
    game = getattr(importlib.import_module(module), name)(rng)
    levels = arguments.levels + arguments.levels[-1:] * game.num_players
    players = [Opponent(model, temperatures[level], rng) for level in levels[: game.num_players]]

    while game.returns() is None:
        action, value = players[game.player].move(game)
        move = game.action_name(action) if hasattr(game, "action_name") else action
        expecting = "" if value is None else f", and expects {value:+.2f}"
        print(f"player_{game.player} plays {move}{expecting}.")
        game.play(action, rng)
    print("Returns:", *game.returns())


if __name__ == "__main__":
    main()
