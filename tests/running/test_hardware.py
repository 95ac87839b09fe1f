from types import SimpleNamespace

import pytest
import torch

from sparring.algorithms.ppo import PPOTrainer
from sparring.running.hardware import suitable_threads
from sparring.training import Collector


@pytest.mark.parametrize(
    ("batch_size", "cores", "threads"), [(256, 64, 1), (2000, 64, 2), (8000, 64, 4), (8000, 2, 2)]
)
def test_twice_the_threads_need_four_times_the_work(batch_size, cores, threads):
    trainer = SimpleNamespace(
        context=SimpleNamespace(spec="any"),
        network=torch.nn.Linear(100, 100, bias=False),
        settings=SimpleNamespace(hyperparameters=SimpleNamespace(batch_size=batch_size)),
    )
    assert suitable_threads([trainer], cores) == threads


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
