"""Train one library on one workload of peers.py, and print its figures as a last line of JSON.

The peers run this file under a Python without Sparring, so each library is imported where it is
used. The env ends the process when it has its figures.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from clocked_envs import WORK, finish

ENDLESS = 10**9  # A step limit for runs that only the env ends.


def train_sparring() -> None:
    from command_line import EXAMPLES, train

    config = EXAMPLES / WORK["example"] if "score" in WORK else speed_config()
    factory = "make_batched_env" if WORK.get("batched") else "make_env"
    overrides = {
        "environment.id": f"clocked_envs:{factory}",
        "torch_settings.threads": WORK["threads"] or None,
    }
    if WORK["precision"] != "float32":
        overrides["torch_settings.precision"] = WORK["precision"]
    train(config, Path(WORK["folder"]) / "run", WORK["seed"], overrides)


def speed_config() -> dict[str, Any]:
    """Sparring's config for a workload that measures speed."""
    network = {"hidden_units": WORK["width"], "activation": "relu"}
    if WORK["network"] == "cnn":
        network |= {"vis_encode_type": "nature_cnn", "num_layers": 0}
    if WORK["network"] == "lstm":
        network["memory"] = {"memory_size": 2 * WORK["width"]}
    behavior = {
        "trainer_type": WORK["algorithm"],
        "hyperparameters": WORK["sparring"],
        "network_settings": network,
        "max_steps": ENDLESS,
    }
    environment = {"type": "gymnasium", "copies": WORK["copies"]}
    if WORK.get("batched"):
        environment["vectorized"] = True
    return {"environment": environment, "behaviors": {"agent": behavior}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=json.loads, help="a JSON object, as peers.py writes it")
    WORK.update(parser.parse_args().workload)

    if WORK["library"] == "sparring":
        train_sparring()
    else:
        import peer_training

        peer_training.train(ENDLESS)

    # No clock ended the process, so the score was not reached.
    finish(seconds=math.inf, cpu_seconds=math.inf, steps=math.inf)


if __name__ == "__main__":
    main()
