"""The SAC, TD3, DQN and A2C examples, the speed of SAC, and TQC against SAC on MuJoCo.

Scores are those of greedy play over 100 episodes.
"""

from functools import partial

from harness import Figures, evaluate, main, train_example


def score(example: str, seed: int) -> Figures:
    run = train_example(example, seed)
    (scores,) = evaluate(run.path).values()
    return {"mean_reward": round(scores["mean_reward"], 1), **run.cost}


def sac_speed(hidden_units: int, seed: int) -> Figures:
    """One gradient step of batch 256 for each step of one env. Acting and saving are included."""
    warm_up = 256
    behavior = {
        "hyperparameters": {"batch_size": 256, "steps_per_update": 1, "buffer_init_steps": warm_up},
        "network_settings": {
            "hidden_units": hidden_units,
            "activation": "relu",
            "normalize": False,
        },
        "max_steps": 1280,
    }
    overrides = {
        "behaviors.pendulum": behavior,
        "environment.copies": 1,
        "torch_settings.threads": 1,
    }

    # A run of one step pays for the imports.
    train_example("pendulum_sac", seed, {**overrides, "behaviors.pendulum.max_steps": 1})

    run = train_example("pendulum_sac", seed, overrides)
    updates = run.steps - warm_up
    return {"updates_per_cpu_second": round(updates / run.cpu_seconds)}


def half_cheetah(trainer_type: str, seed: int) -> Figures:
    """Either algorithm, with all the settings that the two share being equal."""
    behavior = {
        "trainer_type": trainer_type,
        "hyperparameters": {
            "batch_size": 128,
            "buffer_size": 100_000,
            "steps_per_update": 2,
            "learning_rate": 1e-3,
            "tau": 0.01,
            "init_entcoef": 0.2,
        },
        "max_steps": 80_000,
    }
    overrides = {"behaviors.pendulum": behavior, "environment.id": "HalfCheetah-v5"}
    run = train_example("pendulum_sac", seed, overrides)
    return {"mean_reward": round(evaluate(run.path)["pendulum"]["mean_reward"]), **run.cost}


CASES = {
    "pendulum_td3": partial(score, "pendulum_td3"),
    "half_cheetah_sac": partial(half_cheetah, "sac"),
    "half_cheetah_tqc": partial(half_cheetah, "tqc"),
    "pendulum_sac": partial(score, "pendulum_sac"),
    "cartpole_dqn": partial(score, "cartpole_dqn"),
    "cartpole_a2c": partial(score, "cartpole_a2c"),
    "sac_speed_64": partial(sac_speed, 64),
    "sac_speed_256": partial(sac_speed, 256),
}

if __name__ == "__main__":
    main(CASES, __doc__)
