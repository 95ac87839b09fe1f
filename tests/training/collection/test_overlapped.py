"""`collector: overlapped` plays one round ahead, and still repeats and resumes exactly."""

import gymnasium
import pytest
import torch

import sparring
from sparring.algorithms.ppo import PPOTrainer
from sparring.training import Batch

HYPERPARAMETERS = {
    "ppo": {
        "batch_size": 32,
        "buffer_size": 64,
        "learning_rate": 0.01,
        "learning_rate_schedule": "constant",
        "beta_schedule": "constant",
        "epsilon_schedule": "constant",
    },
    "sac": {"batch_size": 16, "steps_per_update": 8, "save_replay_buffer": True},
}


def config(trainer_type="ppo", steps=384, env_id="sparring.testing:Hybrid", **behavior):
    behavior = {
        "trainer_type": trainer_type,
        "hyperparameters": HYPERPARAMETERS.get(trainer_type, HYPERPARAMETERS["ppo"]),
        "network_settings": {"hidden_units": 16},
        "max_steps": steps,
        **behavior,
    }
    return {
        "environment": {"type": "gymnasium", "id": env_id, "copies": 4},
        "collector": "overlapped",
        "behaviors": {"toy": behavior},
        "stats_writers": [],
    }


def weights(run):
    return [tensor.tolist() for tensor in run.trainers["toy"].network.state_dict().values()]


@pytest.mark.parametrize("trainer_type", HYPERPARAMETERS)
def test_a_resumed_run_repeats_an_unbroken_one(tmp_path, trainer_type):
    options = {"results_dir": tmp_path, "seed": 1}
    unbroken = sparring.train(config(trainer_type), run_id="unbroken", **options)
    sparring.train(config(trainer_type, steps=128), run_id="broken", **options)
    resumed = sparring.train(config(trainer_type), run_id="broken", resume=True, **options)
    assert weights(resumed) == weights(unbroken)


def test_each_rollout_after_the_first_is_played_by_the_policy_of_one_update_before(tmp_path):
    class Watching(PPOTrainer):
        policies = ()
        ages = ()

        def update(self):
            self.policies = (self.policy.frozen(), *self.policies)
            self.ages += ([self.has_played(each) for each in self.policies].index(True),)
            return super().update()

        def has_played(self, policy):
            # An agent's first row was carried over from the rollout before.
            rows = self.rollout.transitions[self.rollout.position[self.rollout.transitions] > 0]
            batch = Batch(self.rollout, rows, self.device)
            log_prob = policy(batch.obs)[0].log_prob(batch.continuous, batch.discrete)
            return torch.allclose(log_prob, batch.take(self.rollout.log_prob), atol=1e-4)

    settings = config(Watching, steps=256)
    settings["behaviors"]["toy"]["hyperparameters"] = HYPERPARAMETERS["ppo"] | {
        "normalize_returns": False
    }
    run = sparring.train(settings, results_dir=tmp_path, seed=1)
    assert run.trainers["toy"].ages == (0, 1, 1, 1)


def test_it_learns(tmp_path):
    run = sparring.train(
        config(steps=2048, env_id="sparring.testing:Discrete"), results_dir=tmp_path, seed=1
    )
    assert sparring.evaluate(run, episodes=50).mean_reward > 0.9


def test_a_run_goes_on_without_it_and_with_it_again(tmp_path):
    options = {"results_dir": tmp_path, "run_id": "mixed"}
    sparring.train(config(steps=128), **options)
    sparring.train(config(steps=256) | {"collector": None}, resume=True, **options)
    assert sparring.train(config(), resume=True, **options).trainers["toy"].steps >= 384


class Failing(gymnasium.Wrapper):
    calls = 0

    def step(self, action):
        self.calls += 1
        if self.calls > 10:
            raise OSError("the simulator is gone")
        return self.env.step(action)


def test_a_fault_of_the_env_ends_the_run_with_its_cause(tmp_path):
    settings = config()
    del settings["environment"]
    with pytest.raises(Exception, match="the simulator is gone"):
        sparring.train(
            settings, env=lambda: Failing(gymnasium.make("CartPole-v1")), results_dir=tmp_path
        )


def test_self_play_is_refused_with_the_config():
    with pytest.raises(sparring.TrainerConfigError, match="overlapped cannot serve self_play"):
        sparring.load_config(config(self_play={}))


def test_episodes_of_a_finished_lesson_do_not_pass_the_next(tmp_path):
    criteria = {"measure": "reward", "behavior": "toy", "threshold": 0.1, "min_lesson_length": 8}
    criteria |= {"signal_smoothing": False, "require_reset": True}
    lessons = [
        {"name": "paid", "value": 1.0, "completion_criteria": criteria},
        {"name": "unpaid", "value": 0.0, "completion_criteria": criteria},
        {"name": "never reached", "value": 1.0},
    ]
    settings = config() | {"environment_parameters": {"prize": {"curriculum": lessons}}}
    run = sparring.train(settings, results_dir=tmp_path, seed=1)
    assert run.metrics["toy"]["Environment/Lesson Number/prize"] == 1


class Wrapping:
    memory_size = 0

    def __init__(self, policy, held):
        self.policy = policy
        self.held = held

    def act(self, *arguments):
        if isinstance(self.held, int):
            self.held += 1
        return self.policy.act(*arguments)


@pytest.mark.parametrize("held", [0, [], print])
def test_an_actor_with_a_state_of_its_own_is_refused(tmp_path, held):
    class Exploring(PPOTrainer):
        def training_actor(self):
            return Wrapping(self.policy, held)

    with pytest.raises(sparring.TrainerConfigError, match=r"Wrapping\.held.* is neither"):
        sparring.train(config(Exploring), results_dir=tmp_path)
