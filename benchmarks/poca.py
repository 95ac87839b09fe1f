"""MA-POCA against independent PPO, with the same config and the same number of steps."""

from functools import partial
from typing import Any

from harness import evaluate, main, train_example

PPO = {"trainer_type": "ppo"}
# The best of the settings that were tried for PPO itself. Its critic sees less, so it does better with longer returns.
SUITED = {
    "hyperparameters.lambd": 0.8,
    "hyperparameters.learning_rate": 3e-3,
    "reward_signals.extrinsic.gamma": 0.9,
}


def compare(
    example: str, rivals: dict[str, dict[str, Any]], seed: int
) -> dict[str, dict[str, float]]:
    figures = {}
    for name, keys in {"poca": {}, **rivals}.items():
        trial = train_example(
            example, seed, {f"behaviors.agent.{key}": value for key, value in keys.items()}
        )
        figures[name] = {
            "mean_reward": round(evaluate(trial.run, 300)["agent"]["mean_reward"], 2),
            **trial.cost,
        }
    return figures


if __name__ == "__main__":
    teams = partial(compare, "teams_poca", {"ppo": PPO})
    main(
        {
            "teams": teams,
            "simple_spread": partial(
                compare, "simple_spread_poca", {"ppo": PPO, "suited": PPO | SUITED}
            ),
        }
    )
