"""A run whose plan can never be filled, or whose trainer counts no steps, ends with an error."""

import math

import attrs
import pytest

from sparring.algorithms.ppo import PPOTrainer
from sparring.errors import SparringError
from sparring.running import stalls
from sparring.training import Matchup, RandomActor


@pytest.fixture
def change_plan(monkeypatch):
    """Replace fields of PPO's plan, to which a random actor named `other` is added."""
    own_plan = PPOTrainer.plan
    monkeypatch.setattr(stalls, "MOST_IDLE_ROUNDS", 25)

    def change_plan(when=lambda: True, **fields):
        def plan(trainer):
            usual = own_plan(trainer)
            actors = {**usual.actors, "other": RandomActor(trainer.spec)}
            return attrs.evolve(usual, **{"actors": actors, **(fields if when() else {})})

        monkeypatch.setattr(PPOTrainer, "plan", plan)

    return change_plan


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"rows": {"pole": math.inf}}, "asks inf rows"),
        ({"rows": {"typo": 8}}, "asks rows for typo, and seats only pole"),
        ({"seats": {"pole": "other"}}, "asks rows for pole, and seats only other"),
        ({"seats": {}}, "no actor for the behavior 'pole'"),
        ({"seats": {"typo": "pole"}}, "no actor for the behavior 'pole'"),
        ({"matchups": [Matchup({("pole", 0): "other"}), Matchup({}, 0)]}, "seats only other"),
        ({"rows": {}}, "asks for no rows"),
    ],
)
def test_a_plan_that_can_never_be_filled_is_an_error(fields, cause, change_plan, train):
    change_plan(**fields)
    with pytest.raises(SparringError, match=cause):
        train()


def test_a_learner_may_sit_out_some_rounds(change_plan, train):
    rounds = iter(range(10**6))
    change_plan(when=lambda: next(rounds) < 10, seats={"pole": "other"})
    assert train(changes={"max_steps": 64}).trainers["pole"].steps >= 64


def test_a_trainer_that_does_not_count_its_rows_is_an_error(change_plan, train, monkeypatch):
    monkeypatch.setattr(PPOTrainer, "observe", lambda trainer, harvest: None)
    with pytest.raises(SparringError, match=r"step 0 for 25 rounds.*`observe` must add"):
        train()


def test_rounds_that_fill_a_large_buffer_are_not_idle(train, monkeypatch):
    monkeypatch.setattr(stalls, "MOST_IDLE_ROUNDS", 1)
    # A round gives at most 4 * 128 rows.
    changes = {"hyperparameters.buffer_size": 2000, "max_steps": 2000}
    assert train(changes=changes).trainers["pole"].steps >= 2000
