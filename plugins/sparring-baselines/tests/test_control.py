"""TD3, TQC and IQL."""

from itertools import pairwise

import attrs
import numpy as np
import pytest
import torch

import sparring
from sparring.testing import Continuous, Discrete, check_trainer
from sparring.training import Batch, Collector, averaged
from sparring_baselines.iql import expectile_loss
from sparring_baselines.tqc import quantile_loss


@pytest.fixture
def train_in(tmp_path):
    def train_in(env, trainer_type, max_steps, run_id="run", **hyperparameters):
        behavior = {
            "trainer_type": trainer_type,
            "hyperparameters": {"batch_size": 32, "learning_rate": 0.01, **hyperparameters},
            "network_settings": {"hidden_units": 32},
            "reward_signals": {"extrinsic": {"gamma": 0.5}},
            "max_steps": max_steps,
        }
        config = {"behaviors": {"toy": behavior}, "stats_writers": []}
        return sparring.train(config, env=env, results_dir=tmp_path, run_id=run_id, seed=1)

    return train_in


@pytest.mark.parametrize("trainer_type", ["td3", "tqc"])
@pytest.mark.parametrize(
    ("replay", "cases"),
    [
        ("uniform", ["continuous", "self_play"]),
        ("prioritized", ["continuous", "self_play"]),
        ("hindsight", ["continuous_goals"]),
    ],
)
def test_each_keeps_the_contract_with_each_replay(trainer_type, replay, cases):
    hyperparameters = {"replay": replay, "n_step": 2}
    assert check_trainer(trainer_type, {"hyperparameters": hyperparameters}) == cases


@pytest.mark.parametrize(("replay", "case"), [("prioritized", "teams"), ("hindsight", "memory")])
def test_dqn_keeps_the_contract_with_the_other_replays(replay, case):
    assert case in check_trainer("dqn", {"hyperparameters": {"replay": replay}})


def test_iql_keeps_the_contract():
    assert check_trainer("iql") == ["discrete", "branches", "continuous", "hybrid"]


@pytest.mark.parametrize(("trainer_type", "keys"), [("td3", {}), ("tqc", {"init_entcoef": 0.01})])
def test_each_learns_to_repeat_what_it_is_shown(train_in, trainer_type, keys):
    run = train_in(
        Continuous, trainer_type, 1600, steps_per_update=4, buffer_init_steps=400, **keys
    )
    assert sparring.evaluate(run).mean_reward > 0.75  # Ignoring the observation earns 0.5 at most.


def test_td3_moves_its_policy_and_targets_at_one_of_policy_delay_steps(train_in):
    trainer = train_in(Continuous, "td3", 64, policy_delay=3, buffer_init_steps=64).trainers["toy"]
    collector = Collector(trainer.context.make_env(6), seed=0)
    trainer.observe(collector.collect(attrs.evolve(trainer.plan(), rows={"toy": 6})))
    networks = [trainer.critics, trainer.policy, trainer.target_critics, trainer.target_policy]

    def weights():
        return [torch.cat([each.flatten() for each in net.parameters()]) for net in networks]

    history = []
    steps = []
    for batch in trainer.batches():
        history.append(weights())
        steps.append(trainer.step(batch))
    history.append(weights())

    moved = [
        [not torch.equal(*pair) for pair in zip(*both, strict=True)] for both in pairwise(history)
    ]
    assert moved == [[True] * 4, [True, False, False, False], [True, False, False, False]] * 2
    policy_losses = [steps[index]["Losses/Policy Loss"].item() for index in (0, 3)]
    assert averaged(steps)["Losses/Policy Loss"] == pytest.approx(np.mean(policy_losses))


def test_the_quantile_loss_weighs_each_side_by_its_level():
    # The levels are 1/4 and 3/4. Huber's loss is 1/8 for an error of 1/2, and 5/2 for one of 3.
    loss = quantile_loss(torch.tensor([[[0.5, 4.0]]]), torch.tensor([[1.0]]))
    assert loss.tolist() == [(1 / 4 * 1 / 8 + (1 - 3 / 4) * 5 / 2) / 2]


def test_tqc_drops_the_highest_quantiles_of_all_critics_together(train_in):
    keys = {"quantiles": 3, "dropped_quantiles": 1, "init_entcoef": 1e-9, "buffer_init_steps": 999}
    trainer = train_in(Continuous, "tqc", 64, **keys).trainers["toy"]
    for head, values in zip(trainer.target_critics.heads, [[1, 2, 3], [9, 0, 8]], strict=True):
        head.layer.weight.zero_()
        head.layer.bias.copy_(torch.tensor(values))
    batch = Batch(trainer.replay.rollout, np.array([0]), "cpu")
    kept = trainer.truncated_quantiles(batch)["extrinsic"][:, 0]
    assert kept.tolist() == pytest.approx([0, 1, 2, 3], abs=1e-6)


def test_the_expectile_loss_minds_low_values_more():
    assert expectile_loss(torch.tensor([2.0, -2.0]), 0.75).tolist() == [0.75 * 4, 0.25 * 4]


@pytest.mark.parametrize("unit", [1, 1000])
def test_iql_finds_the_right_answers_among_mostly_wrong_ones_in_any_units(train_in, tmp_path, unit):
    cues = np.arange(90) % 3
    is_right = np.arange(90) < 27
    episodes = []
    for cue, right in zip(cues, is_right, strict=True):
        observation = np.eye(Discrete().observation_space.shape[0])[[cue]]
        answer = cue if right else (cue + 1) % 3
        episodes.append(
            sparring.DemoEpisode(observation, discrete=[answer], rewards=[unit * right])
        )
    sparring.save_demonstration(tmp_path / "play", episodes)

    answers = {}
    for beta in (0, 3):
        run = train_in(
            Discrete, "iql", 200, str(beta), dataset=tmp_path / "play", beta=beta, tau=0.1
        )
        cue_rows = np.stack([episode.observations[0][0] for episode in episodes[:3]])
        answers[beta] = sparring.load_agent(run).predict_batch(cue_rows).tolist()
    assert answers == {0: [1, 2, 0], 3: [0, 1, 2]}
