from types import SimpleNamespace

import pytest
import torch

from sparring.algorithms.ppo import PPOTrainer
from sparring.running.hardware import suitable_threads
from sparring.specs import ActionSpec, BehaviorSpec, ObservationSpec
from sparring.training import Collector


def trainer_of_10_000_weights(observation, batch_size):
    return SimpleNamespace(
        context=SimpleNamespace(spec=BehaviorSpec([observation], ActionSpec(continuous=1))),
        network=torch.nn.Linear(100, 100, bias=False),
        settings=SimpleNamespace(hyperparameters=SimpleNamespace(batch_size=batch_size)),
    )


@pytest.mark.parametrize(
    ("batch_size", "cores", "threads"), [(1599, 64, 1), (1600, 64, 2), (6400, 64, 4), (6400, 2, 2)]
)
def test_twice_the_threads_need_four_times_the_work(batch_size, cores, threads):
    trainer = trainer_of_10_000_weights(ObservationSpec("vector", [100]), batch_size)
    assert suitable_threads([trainer], cores) == threads


def test_a_picture_counts_as_work_though_its_convolutions_have_few_weights():
    picture = ObservationSpec("picture", [3, 20, 20], "image")
    # (10,000 + 300 * 1,200) * 64 is between 2 * 2 and 3 * 3 times 4,000,000.
    assert suitable_threads([trainer_of_10_000_weights(picture, 64)], 64) == 2


def test_a_dense_policy_acts_on_one_thread_and_learns_on_all(train, monkeypatch):
    seen = set()

    def noting(method):
        def noted(*arguments):
            seen.add((method.__name__, torch.get_num_threads()))
            return method(*arguments)

        return noted

    monkeypatch.setattr(Collector, "collect", noting(Collector.collect))
    monkeypatch.setattr(PPOTrainer, "update", noting(PPOTrainer.update))
    train(changes={"max_steps": 64}, overrides={"torch_settings.threads": 2})
    assert seen == {("collect", 1), ("update", 2)}
