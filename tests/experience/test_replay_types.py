import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.algorithms.sac import SACTrainer
from sparring.errors import CheckpointError, EnvError, TrainerConfigError
from sparring.experience import Replay, Sample
from sparring.experience.sum_tree import SumTree
from sparring.testing import Discrete, check_trainer
from sparring.training import Batch, OffPolicyTrainer, value_loss

RNG = np.random.default_rng


def filled(replay, env=Discrete, trainer="sac", hyper=None, network=None, **arguments):
    """A trainer that has played 120 steps, and by default has not learned yet."""
    behavior = {
        "trainer_type": trainer,
        "hyperparameters": {"replay": replay, "buffer_init_steps": 1000, **(hyper or {})},
        "network_settings": {"hidden_units": 8, **(network or {})},
        "time_horizon": 6,
        "max_steps": 120,
    }
    config = {"environment": {"copies": 2}, "behaviors": {"a": behavior}, "stats_writers": []}
    return sparring.train(config, env=env, seed=1, **arguments).trainers["a"]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=1100).filter(any))
def test_a_sum_tree_gives_each_leaf_its_share(weights):
    tree = SumTree(len(weights))
    tree[np.arange(len(weights))] = np.array(weights)
    total = sum(weights)
    found = tree.find((np.arange(total) + 0.5) / total)
    assert np.bincount(found, minlength=len(weights)).tolist() == weights
    assert (tree[tree.find(np.array([0.0, 1.0]))] > 0).all()


def test_priorities_set_how_often_a_row_is_drawn_and_weights_undo_that():
    replay = filled({"type": "prioritized", "alpha": 0.5, "beta": 0.5}).replay
    rows = replay.rollout.transitions
    replay.take_errors(Sample(replay.rollout, rows), np.where(rows == rows[0], 16.0, 1.0))

    # The first row has a priority of 16^0.5 = 4, and each of the 119 others has 1.
    for progress, ratio in [(0, 4**-0.5), (1, 4**-1)]:
        sample = replay.draw(123 * 10, RNG(0), progress)
        is_first = sample.rows == rows[0]
        assert abs(is_first.sum() - 40) <= 1
        assert sample.weights[is_first][0] / sample.weights[~is_first][0] == pytest.approx(
            ratio, 1e-4
        )
        assert sample.weights.mean() == pytest.approx(1)


def test_weights_count_in_the_mean_and_value_loss_reports_the_errors():
    trainer = filled("prioritized")
    rows = trainer.replay.rollout.transitions[:2]
    batch = Batch(trainer.replay.rollout, rows, "cpu", np.array([1.5, 0.5]))
    assert batch.mean(torch.tensor([2.0, 10.0])) == (1.5 * 2 + 0.5 * 10) / 2

    class Fixed(OffPolicyTrainer):
        def update(self):
            for batch in self.batches():
                targets = self.td_targets(batch, lambda rows: {"extrinsic": torch.zeros(len(rows))})
                for error in (3, -5):
                    value_loss({"extrinsic": targets["extrinsic"] + error}, targets)
            return {}

    hyper = {"buffer_init_steps": 0, "batch_size": 64}
    held = filled("prioritized", trainer=Fixed, hyper=hyper, run_id="fixed").replay.rollout
    assert np.median(held.columns["priority"][held.transitions]) == pytest.approx((3 + 5) / 2)


def test_a_trainer_that_reports_no_errors_is_refused():
    class Silent(OffPolicyTrainer):
        def update(self):
            return {"batches": len(list(self.batches()))}

    with pytest.raises(TrainerConfigError, match=r"replay: .*report_errors"):
        filled("prioritized", trainer=Silent, hyper={"buffer_init_steps": 0, "batch_size": 8})


def test_a_resume_with_another_type_of_replay_is_refused():
    filled("uniform")
    with pytest.raises(CheckpointError, match="replay was 'uniform' and is now 'prioritized'"):
        filled("prioritized", resume=True)


class Line(gymnasium.Env):
    """Walks from 0 to 5 whatever it is told, and never reaches its goal of 9."""

    point = gymnasium.spaces.Box(0, 9, (1,), np.float32)
    observation_space = gymnasium.spaces.Dict(achieved_goal=point, desired_goal=point)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.observe(), {}

    def step(self, action):
        self.place += 1
        return self.observe(), 0.0, False, self.place == 5, {"prize": 10 * self.place}

    def observe(self):
        return {"achieved_goal": np.array([self.place]), "desired_goal": np.array([9])}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(-1).astype(float)


class OneAtATime(Line):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return info["prize"] if np.array_equal(achieved_goal, desired_goal) else 0

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return np.array_equal(achieved_goal, desired_goal)


class Numbered(Line):
    point = gymnasium.spaces.Discrete(10)
    observation_space = gymnasium.spaces.Dict(achieved_goal=point, desired_goal=point)

    def observe(self):
        return {"achieved_goal": self.place, "desired_goal": 9}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal) * achieved_goal


def draw(trainer, size=4000):
    sample = trainer.replay.draw(size, RNG(0), 0)
    batch = Batch(sample.rollout, sample.rows, "cpu")
    place, goal = (part[:, 0].numpy() for part in batch.obs)
    return batch, place, goal


@pytest.mark.parametrize("capacity", [1000, 40])
def test_hindsight_takes_goals_evenly_from_later_in_the_episode_and_pays_for_them(capacity):
    trainer = filled("hindsight", Line, hyper={"buffer_size": capacity, "batch_size": 8})
    batch, place, goal = draw(trainer)
    is_relabelled = goal != 9

    assert is_relabelled.mean() == pytest.approx(0.8, abs=0.03)
    assert set(zip(place[is_relabelled], goal[is_relabelled], strict=True)) == {
        (start, end) for start in range(5) for end in range(start + 1, 6)
    }
    assert (goal[is_relabelled & (place == 3)] == 4).mean() == pytest.approx(0.5, abs=0.07)
    assert batch.take(batch.rollout.reward).tolist() == (goal == place + 1).tolist()
    assert batch.next.obs[1][:, 0].tolist() == goal.tolist()
    assert set(trainer.replay.rollout.obs[1][: len(trainer.replay), 0]) == {9}


def test_targets_of_several_steps_follow_the_new_goal_to_its_new_end():
    replay = {"type": "hindsight", "share": 1, "info_fields": ["prize"]}
    trainer = filled(replay, OneAtATime, hyper={"n_step": 3})
    batch, place, goal = draw(trainer)
    targets = trainer.td_targets(batch, lambda rows: {"extrinsic": torch.ones(len(rows))}, 3)

    distance = goal - place
    expected = np.where(distance <= 3, 0.99 ** (distance - 1) * 10 * goal, 0.99**3)
    np.testing.assert_allclose(targets["extrinsic"], expected, rtol=1e-5)


def test_the_final_strategy_and_goals_that_are_whole_numbers():
    trainer = filled({"type": "hindsight", "share": 1, "strategy": "final"}, Numbered)
    batch, _, _ = draw(trainer, 100)
    place, goal = (part.argmax(1) for part in batch.obs)
    assert set(goal.tolist()) == {5}
    assert batch.take(batch.rollout.reward).tolist() == (5 * (place == 4)).tolist()


def test_a_sequence_has_one_goal():
    memory = {"memory": {"memory_size": 4, "sequence_length": 3}}
    batch, place, goal = draw(filled("hindsight", Line, network=memory))
    is_real = batch.table >= 0
    place, goal = place.reshape(is_real.shape), goal.reshape(is_real.shape)
    assert {tuple(row[real]) for row, real in zip(place, is_real, strict=True)} == {
        (0, 1, 2),
        (3, 4),
    }
    assert (goal == goal[:, :1])[is_real].all()


class WithoutRule(Line):
    compute_reward = None


@pytest.mark.parametrize(
    ("env", "error", "message"),
    [
        (Discrete, TrainerConfigError, "replay: hindsight needs a Dict observation"),
        (WithoutRule, TrainerConfigError, "needs the environment's method compute_reward"),
    ],
)
def test_hindsight_says_what_an_env_lacks(env, error, message):
    with pytest.raises(error, match=message):
        filled("hindsight", env)


def test_hindsight_says_how_to_get_an_info_field():
    with pytest.raises(EnvError, match=r"'prize'.*info_fields"):
        draw(filled("hindsight", OneAtATime))


def test_hindsight_warns_of_a_wrapper_that_changes_the_rewards(caplog):
    filled("hindsight", lambda: gymnasium.wrappers.TransformReward(Line(), lambda pay: pay - 1))
    assert "paid -1 for a step to which its compute_reward gives 0" in caplog.text


class Newest(Replay):
    def __init__(self, settings, context):
        super().__init__(context.capacity, context.sequence_length)

    def draw(self, size, rng, progress):
        rows = self.sample(size, rng)
        return Sample(self.rollout, rows, self.rollout.tick[rows] / self.rollout.tick.max())


@pytest.mark.parametrize(
    ("replay", "cases"), [("prioritized", 7), ("hindsight", 3), (Newest, 7)], ids=str
)
def test_a_replay_keeps_a_trainers_contract(replay, cases):
    assert len(check_trainer(SACTrainer, {"hyperparameters": {"replay": replay}})) == cases
