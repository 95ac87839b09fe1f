import pytest

import sparring

ON_POLICY = {"batch_size": 16, "buffer_size": 36, "learning_rate_schedule": "constant"}
OFF_POLICY = {
    "batch_size": 16,
    "buffer_size": 50,
    "steps_per_update": 6,
    "save_replay_buffer": True,
}
SIZES = {"sac": OFF_POLICY, "dqn": OFF_POLICY, "a2c": {**ON_POLICY, "beta_schedule": "constant"}}


@pytest.fixture
def briefly(registry):
    """Train a behavior `a` for a few rounds, which end in the middle of episodes."""

    def briefly(
        trainer_type, hyper=None, toy="Discrete", args=None, run_id="run", options=None, **keys
    ):
        if trainer_type not in registry.names("trainer"):
            pytest.skip(f"{trainer_type} is not installed")
        behavior = {
            "trainer_type": trainer_type,
            "hyperparameters": {**SIZES.get(trainer_type, ON_POLICY), **(hyper or {})},
            "network_settings": {"hidden_units": 8, "normalize": True},
            "time_horizon": 12,
            "max_steps": 144,
            **keys,
        }
        environment = {
            "type": "pettingzoo" if toy in ("Duel", "Teams") else "gymnasium",
            "id": f"sparring.testing:{toy}",
            "copies": 4,
            "args": args or {},
        }
        config = {"environment": environment, "behaviors": {"a": behavior}, "stats_writers": []}
        return sparring.train(config, run_id=run_id, seed=1, **(options or {}))

    return briefly


@pytest.fixture
def weights():
    """Give the weights of a run's behavior `a` as lists, so that `==` compares them."""

    def weights(run):
        state = run.trainers["a"].network.state_dict()
        return {key: tensor.tolist() for key, tensor in state.items()}

    return weights
