from pathlib import Path

import attrs
import numpy as np
import pytest
import torch

import sparring
from sparring.experience import Groups
from sparring.testing import Teams
from sparring.training import Batch, Collector, minibatches

EXAMPLE = Path(__file__).parents[2] / "examples" / "teams_poca.yaml"
REWARD = "Environment/Cumulative Reward"
BRIEF = {"max_steps": 256, "hyperparameters.buffer_size": 128, "hyperparameters.batch_size": 64}


@pytest.fixture
def train(tmp_path):
    def train(changes=BRIEF, environment=None, **options):
        overrides = {f"behaviors.agent.{key}": value for key, value in changes.items()}
        overrides["stats_writers"] = []
        overrides |= {f"environment.{key}": value for key, value in (environment or {}).items()}
        if "resume" not in options:
            options.setdefault("force", True)
        return sparring.train(EXAMPLE, results_dir=tmp_path, seed=0, overrides=overrides, **options)

    return train


@pytest.fixture
def trainer(train):
    return train().trainers["agent"]


@pytest.fixture
def rollout(trainer):
    trainer.steps = 0
    collector = Collector(trainer.context.make_env(4), seed=0)
    return collector.collect(trainer.plan()).rollouts["agent"]


def criticize(trainer, rollout, members, row):
    """One row's value and baseline."""
    estimates = trainer.critic(Batch(rollout, np.array([row]), trainer.device), members)
    return [estimate["extrinsic"].item() for estimate in estimates]


def weights(run):
    return torch.nn.utils.parameters_to_vector(run.trainers["agent"].network.parameters())


def test_an_agent_gives_itself_up_for_its_group_and_with_ppo_it_does_not(train):
    quick = {"max_steps": 8000, "summary_freq": 1000, "hyperparameters.learning_rate": 0.01}
    poca = train({**quick, "trainer_type": "poca"}).metrics["agent"]
    ppo = train({**quick, "trainer_type": "ppo"}).metrics["agent"]
    assert poca[REWARD] > 0.95 * Teams.best
    assert ppo[REWARD] == pytest.approx(Teams.selfish, abs=0.05)
    # The group gets 2 within two steps, whether the agent stays for it or not.
    assert poca["Policy/Extrinsic Value Estimate"] == pytest.approx(2, abs=0.2)
    assert poca["Policy/Extrinsic Baseline Estimate"] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("column", "member", "changes"),
    [("discrete", 0, [False, False]), ("discrete", 1, [False, True]), ("obs", 1, [True, True])],
)
def test_only_the_baseline_sees_actions_and_never_the_agents_own(
    trainer, rollout, column, member, changes
):
    members = Groups(rollout).members
    row = members[0, member]

    def flipped(values):
        values = values.copy()
        values[row] = 1 - values[row]
        return values

    if column == "obs":
        altered = attrs.evolve(rollout, obs=(flipped(rollout.obs[0]),))
    else:
        altered = attrs.evolve(rollout, discrete=flipped(rollout.discrete))
    before = criticize(trainer, rollout, members, 0)
    after = criticize(trainer, altered, members, 0)
    assert np.not_equal(before, after).tolist() == changes


def test_the_critic_minds_neither_the_order_of_mates_nor_padding(trainer, rollout):
    plain = criticize(trainer, rollout, np.array([[0, 5, 9]]), 0)
    shuffled = criticize(trainer, rollout, np.array([[0, 9, -1, 5, -1]]), 0)
    fewer = criticize(trainer, rollout, np.array([[0, 5]]), 0)
    assert shuffled == pytest.approx(plain, abs=1e-6)
    assert fewer != pytest.approx(plain, abs=1e-3)


def test_a_minibatch_holds_its_rows_mates_so_that_few_are_encoded_twice(trainer, rollout):
    groups = Groups(rollout)
    network = trainer.settings.network_settings
    seen = []
    for batch in minibatches(rollout, 32, network, trainer.rng, trainer.device, groups.moment):
        mates = set(groups.members[batch.rows].ravel()) & set(rollout.transitions)
        assert len(mates - set(batch.rows)) <= 2  # A pair may be parted at each end.
        seen += batch.rows.tolist()
    assert sorted(seen) == rollout.transitions.tolist()


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one_though_members_take_turns(train):
    pytest.importorskip("mpe2")
    turns = {"id": "mpe/simple_spread-v4", "api": "aec", "copies": 1}
    # An update comes between one member's payment and the next member's.
    settings = {
        **BRIEF,
        "hyperparameters.buffer_size": 40,
        "hyperparameters.learning_rate_schedule": "constant",
        "network_settings.memory": {"memory_size": 8, "sequence_length": 4},
    }
    stopped = train({**settings, "max_steps": 40}, turns)
    assert len(stopped.trainers["agent"].carried)
    resumed = train({**settings, "max_steps": 120}, turns, resume=True)
    unbroken = train({**settings, "max_steps": 120}, turns)
    assert torch.equal(weights(resumed), weights(unbroken))


@pytest.mark.parametrize(
    ("toy", "network"),
    [
        ("Goals", {"value_head": "hyper"}),
        ("Entities", {"hidden_units": 6}),
        ("Vision", {}),
        ("Hybrid", {"num_layers": 0}),
    ],
)
def test_every_part_of_the_critic_learns_on_every_kind_of_input(train, toy, network):
    environment = {"type": "gymnasium", "id": f"sparring.testing:{toy}"}
    settings = {**BRIEF, **{f"network_settings.{key}": value for key, value in network.items()}}

    def critic(learning_rate):
        run = train({**settings, "hyperparameters.learning_rate": learning_rate}, environment)
        return run.trainers["agent"].critic

    still = critic(learning_rate=0)
    moved = critic(learning_rate=0.01)
    for part in ("body", "seeing", "readout", "head"):  # A group of one has no use for the others.
        still_weights = getattr(still, part).parameters()
        moved_weights = getattr(moved, part).parameters()
        for before, after in zip(still_weights, moved_weights, strict=True):
            assert after.isfinite().all()
            assert not torch.equal(before, after)


def test_other_reward_signals_and_cloning_learn_beside_the_groups_reward(train, tmp_path):
    demo = tmp_path / "stay.safetensors"
    episode = sparring.DemoEpisode(np.eye(5, dtype=np.float32), discrete=np.zeros((5, 1), int))
    sparring.save_demonstration(demo, [episode])
    extras = {
        "reward_signals": {"extrinsic": {}, "curiosity": {}},
        "behavioral_cloning": {"demo_path": str(demo)},
    }
    metrics = train({**BRIEF, **extras}).metrics["agent"]
    tags = [
        "Policy/Curiosity Baseline Estimate",
        "Losses/Curiosity Forward Loss",
        "Losses/Pretraining Loss",
    ]
    assert np.isfinite([metrics[tag] for tag in tags]).all()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("hyperparameters.num_epoch", 1),
        ("hyperparameters.lambd", 0.5),
        ("hyperparameters.beta", 0.5),
        ("hyperparameters.epsilon", 0.0001),
        ("hyperparameters.normalize_advantages", False),
        ("hyperparameters.max_grad_norm", 0.001),
        ("reward_signals.extrinsic.gamma", 0.5),
        ("hyperparameters.normalize_returns", False),
        ("time_horizon", 1),
    ],
)
def test_each_setting_changes_what_is_learned(train, key, value):
    assert not torch.equal(weights(train({**BRIEF, key: value})), weights(train()))


def test_strength_changes_what_is_learned_where_returns_are_not_normalized(train):
    unscaled = {**BRIEF, "hyperparameters.normalize_returns": False}
    weaker = {**unscaled, "reward_signals.extrinsic.strength": 0.5}
    assert not torch.equal(weights(train(weaker)), weights(train(unscaled)))
