"""MA-POCA against independent PPO, with the same config and the same number of steps."""

from functools import partial
from typing import Any

from harness import Figures, evaluate, main, train_example, under

PPO = {"trainer_type": "ppo"}
# The best of the settings that were tried for PPO itself. Its critic sees less, so it does better
# with longer returns.
SUITED_PPO = {
    **PPO,
    "hyperparameters.lambd": 0.8,
    "hyperparameters.learning_rate": 3e-3,
    "reward_signals.extrinsic.gamma": 0.9,
}


def compare(example: str, rivals: dict[str, dict[str, Any]], seed: int) -> Figures:
    """Train the example as it is, and then with each rival's changes to its behavior."""
    figures = {}
    for name, changes in {"poca": {}, **rivals}.items():
        run = train_example(example, seed, under("behaviors.agent", changes))
        scores = evaluate(run.path, episodes=300)["agent"]
        figures[name] = {"mean_reward": round(scores["mean_reward"], 2), **run.cost}
    return figures


CASES = {
    "teams": partial(compare, "teams_poca", {"ppo": PPO}),
    "simple_spread": partial(compare, "simple_spread_poca", {"ppo": PPO, "suited": SUITED_PPO}),
}

if __name__ == "__main__":
    main(CASES, __doc__)
