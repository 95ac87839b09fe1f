"""IQL against behavioural cloning, on the dataset that `record_minari.py` records for each seed.

Cloning is IQL with `beta: 0`, so the two share the network, the batches and the steps.
"""

import os

import minari
import numpy as np
from harness import Figures, evaluate, main, new_run_path, train_example, under
from record_minari import ENV, record

DATASET = "pendulum/mixed-v0"
SETTINGS = {
    "hyperparameters.dataset": DATASET,
    "network_settings.hidden_units": 128,
    "max_steps": 10_000,
    "evaluation": None,
}


def pendulum(seed: int) -> Figures:
    os.environ["MINARI_DATASETS_PATH"] = str(new_run_path("datasets"))
    record(DATASET, seed)
    returns = [episode.rewards.sum() for episode in minari.load_dataset(DATASET)]
    figures = {"dataset": round(float(np.mean(returns)), 1)}

    for name, keys in {"iql": {}, "cloning": {"hyperparameters.beta": 0}}.items():
        overrides = {"environment.id": ENV, **under("behaviors.cartpole", SETTINGS | keys)}
        run = train_example("cartpole_iql", seed, overrides)
        figures[name] = round(evaluate(run.path)["cartpole"]["mean_reward"], 1)
        figures[f"{name}_seconds"] = round(run.seconds)
    return figures


if __name__ == "__main__":
    main({"pendulum": pendulum}, __doc__)
