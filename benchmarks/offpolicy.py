"""The SAC, DQN and A2C examples, scored greedily over 100 episodes, and SAC's gradient steps per second."""

from functools import partial

from harness import evaluate, main, train_example


def score(example, seed):
    trial = train_example(example, seed)
    (result,) = evaluate(trial.run).values()
    return {"mean_reward": round(result["mean_reward"], 1), **trial.cost}


def sac_speed(hidden_units, seed):
    """One gradient step of batch 256 for each step of one env. Acting and saving are included."""
    steps = 1280
    warm_up = 256
    behavior = {
        "hyperparameters": {"batch_size": 256, "steps_per_update": 1, "buffer_init_steps": warm_up},
        "network_settings": {
            "hidden_units": hidden_units,
            "activation": "relu",
            "normalize": False,
        },
        "max_steps": steps,
    }
    overrides = {
        "behaviors.pendulum": behavior,
        "environment.copies": 1,
        "torch_settings.threads": 1,
    }
    train_example(
        "pendulum_sac", seed, {**overrides, "behaviors.pendulum.max_steps": 1}
    )  # Pays for the imports.
    trial = train_example("pendulum_sac", seed, overrides)
    return {"updates_per_cpu_second": round((trial.cost["steps"] - warm_up) / trial.cpu_seconds)}


if __name__ == "__main__":
    examples = {
        name: partial(score, name) for name in ("pendulum_sac", "cartpole_dqn", "cartpole_a2c")
    }
    main(
        {
            **examples,
            "sac_speed_64": partial(sac_speed, 64),
            "sac_speed_256": partial(sac_speed, 256),
        }
    )
