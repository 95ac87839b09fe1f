"""MA-POCA against independent PPO, with the same config and the same number of steps."""

from functools import partial

from harness import evaluate, main, train_example


def compare(example: str, seed: int) -> dict[str, dict[str, float]]:
    figures = {}
    for trainer in ("poca", "ppo"):
        trial = train_example(example, seed, {"behaviors.agent.trainer_type": trainer})
        figures[trainer] = {"mean_reward": round(evaluate(trial.run, 300)["agent"]["mean_reward"], 2), **trial.cost}
    return figures


if __name__ == "__main__":
    main({name: partial(compare, f"{name}_poca") for name in ("teams", "simple_spread")})
