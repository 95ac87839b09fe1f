import math
from pathlib import Path

import numpy as np
import pytest
import torch

from sparring import DemoEpisode, save_demonstration
from sparring.cli import main
from sparring.envs import DECIDING
from sparring.errors import CheckpointError, TrainerConfigError
from sparring.specs import ObservationSpec
from sparring.training import Batch

CPU = torch.device("cpu")
SMALL = {"network_settings": {"hidden_units": 8, "normalize": True}}
HERE = np.tile([1.0, 0.0], (9, 1))
THERE = np.tile([0.0, 1.0], (9, 1))


def whole(rollout):
    return Batch(rollout, rollout.transitions, CPU)


def all_signals(demo):
    gail = {**SMALL, "demo_path": demo, "use_actions": True, "use_vail": True}
    return {"extrinsic": {}, "curiosity": SMALL, "rnd": SMALL, "gail": gail}


@pytest.fixture
def signal(build):
    """One signal. GAIL's demonstration stays THERE, and always picks choice 1."""
    save_demonstration("play", [DemoEpisode(THERE, discrete=[1] * 8)])

    def signal(name, observations=None, **keys):
        keys = {"learning_rate": 0.01, "network_settings": {"hidden_units": 16}, **keys}
        if name == "gail":
            keys.setdefault("demo_path", "play")
        return build(observations, reward_signals={name: keys}).signals[name]

    return signal


def taught(signal, rollout, steps=40):
    for _ in range(steps):
        signal.update(whole(rollout))
    return signal


@pytest.mark.parametrize("name", ["curiosity", "rnd"])
def test_the_familiar_pays_less_than_the_new(signal, rollout, name):
    bonus = taught(signal(name, strength=1e-3, learning_rate=0.003), rollout(HERE), 80)
    familiar = bonus.rewards(whole(rollout(HERE)))
    new = bonus.rewards(whole(rollout(3 * THERE)))
    assert 10 * familiar.max() < new.min()


def test_curiosity_pays_nothing_until_trained_and_never_more_than_1(signal, rollout):
    curiosity = signal("curiosity", strength=4)
    wild = rollout(100 * THERE)
    assert curiosity.rewards(whole(wild)).tolist() == [0] * 8
    taught(curiosity, rollout(HERE), steps=1)
    assert curiosity.rewards(whole(wild)).tolist() == [1 / 4] * 8


def test_rnd_never_trains_its_target(signal, rollout):
    rnd = signal("rnd")
    before = [weights.tolist() for weights in rnd.target.parameters()]
    taught(rnd, rollout(HERE), steps=2)
    after = [weights.tolist() for weights in rnd.target.parameters()]
    assert after == before


def test_gail_pays_minus_the_log_of_1_minus_d(signal, rollout):
    gail = signal("gail")
    torch.nn.init.zeros_(gail.head.weight)
    torch.nn.init.constant_(gail.head.bias, math.log(3))  # D is 3/4.
    assert gail.rewards(whole(rollout(HERE))).tolist() == pytest.approx([math.log(4)] * 8)


@pytest.mark.parametrize("use_vail", [False, True])
def test_gail_pays_more_for_what_the_demonstration_shows(signal, rollout, use_vail):
    gail = taught(signal("gail", use_vail=use_vail), rollout(HERE))
    other = gail.rewards(whole(rollout(HERE)))
    shown = gail.rewards(whole(rollout(THERE)))
    assert other.max() + 0.2 < shown.min()


@pytest.mark.parametrize("use_actions", [False, True])
def test_gail_sees_actions_only_when_asked(signal, rollout, use_actions):
    gail = taught(signal("gail", use_actions=use_actions), rollout(THERE, discrete=0))
    other = gail.rewards(whole(rollout(THERE, discrete=0)))[0]
    shown = gail.rewards(whole(rollout(THERE, discrete=1)))[0]
    if use_actions:
        assert shown > other + 0.2
    else:
        assert shown == other


def test_the_price_of_information_follows_its_excess(signal, rollout):
    gail = signal("gail", use_vail=True)
    torch.nn.init.zeros_(gail.bottleneck.mean.weight)
    torch.nn.init.ones_(gail.bottleneck.mean.bias)  # Each of 128 dimensions then holds 1/2 nat.
    metrics = gail.update(whole(rollout(HERE)))
    assert metrics["Losses/GAIL KL Loss"].item() == 64
    assert metrics["Policy/GAIL Beta"].item() == pytest.approx(0.0005 * (64 - 0.5))


def test_the_gradient_penalty_covers_every_observation(signal, rollout):
    save_demonstration("two", [DemoEpisode((THERE, THERE), discrete=[1] * 8)])
    gail = signal("gail", [ObservationSpec(name, (2,)) for name in "ab"], demo_path="two")
    torch.nn.init.zeros_(gail.body.dense[0].weight[:, :2])  # D now ignores the first.
    assert gail.update(whole(rollout(HERE, HERE)))["Policy/GAIL Grad Mag Loss"] > 0


@pytest.mark.parametrize("name", ["curiosity", "rnd", "gail"])
def test_padding_and_last_rows_count_for_nothing(signal, rollout, name):
    played = rollout(np.arange(6).reshape(3, 2))
    plain = signal(name)
    padded = signal(name)
    with_padding = Batch(played, np.array([[0, 1], [2, -1]]), CPU)
    assert padded.update(with_padding) == plain.update(whole(played))
    assert padded.rewards(with_padding).tolist() == [*plain.rewards(whole(played)).tolist(), 0, 0]


@pytest.mark.parametrize("name", ["curiosity", "rnd"])
def test_a_normaliser_sees_each_transition_once(signal, rollout, name):
    bonus = taught(signal(name, **SMALL), rollout(HERE), 2)
    bonus.rewards(whole(rollout(HERE)))
    bonus.observe(rollout(HERE))
    state = bonus.network.state_dict()
    counts = {int(value) for key, value in state.items() if key.endswith("count")}
    assert counts == {8}


def test_an_episodes_pay_is_summed_across_rollouts_and_a_resume(build, rollout):
    reward_signals = {"extrinsic": {"strength": 10}}
    first = build(reward_signals=reward_signals).signals
    second = build(reward_signals=reward_signals).signals
    beginning = rollout(HERE[:3], reward=[1, 2, 0], status=DECIDING)
    assert first.episode_rewards(beginning) == {}

    second.load_state_dict(first.state_dict())
    ending = rollout(HERE[:2], reward=[4, 0], tick=2)
    assert second.episode_rewards(ending) == {"Policy/Extrinsic Reward": 70}

    # An episode that does not go on from where the last one stood starts from nothing.
    unrelated = rollout(HERE[:2], reward=[4, 0], tick=3)
    assert first.episode_rewards(unrelated) == {"Policy/Extrinsic Reward": 40}


def test_a_network_without_layers_is_refused(signal):
    with pytest.raises(TrainerConfigError, match="num_layers must be at least 1"):
        signal("rnd", network_settings={"num_layers": 0})


def test_gail_alone_teaches_where_lasting_longer_cannot_pay(train_toy, hybrid_demo, score):
    gail = {
        "demo_path": hybrid_demo,
        "use_actions": True,
        "gamma": 0,
        "learning_rate": 0.01,
        "encoding_size": 32,
    }
    hyper = {"batch_size": 64, "buffer_size": 256}
    keys = {"environment": {"copies": 32}, "hyperparameters": hyper, "max_steps": 3072}
    run = train_toy("Hybrid", reward_signals={"gail": gail}, **keys)
    assert score(run) > 0.85  # Chance is 0.35.


def test_gail_alone_learns_the_same_whatever_the_env_pays(train_toy, hybrid_demo):
    def weights(prize):
        signals = {"gail": {"demo_path": hybrid_demo, **SMALL}}
        environment = {"args": {"prize": prize}}
        run = train_toy("Hybrid", f"prize{prize}", environment=environment, reward_signals=signals)
        return [each.tolist() for each in run.trainers["a"].network.parameters()]

    assert weights(1) == weights(-100)


MEMORY = {"hidden_units": 8, "memory": {"memory_size": 4, "sequence_length": 3}}
OFF_POLICY = {
    "trainer_type": "sac",
    "hyperparameters": {"steps_per_update": 32, "save_replay_buffer": True},
}
TAGS = {
    "Policy/Extrinsic Reward",
    "Policy/Curiosity Reward",
    "Policy/Rnd Reward",
    "Policy/Gail Reward",
    "Policy/GAIL Policy Estimate",
    "Policy/GAIL Expert Estimate",
    "Policy/GAIL Grad Mag Loss",
    "Policy/GAIL Beta",
    "Losses/Curiosity Forward Loss",
    "Losses/Curiosity Inverse Loss",
    "Losses/RND Loss",
    "Losses/GAIL Loss",
    "Losses/GAIL KL Loss",
    "Losses/Pretraining Loss",
}


@pytest.mark.parametrize(
    ("toy", "keys"),
    [
        pytest.param("Vision", {}, id="images"),
        pytest.param(
            "Entities",
            {"environment": {"observations": {"observation": {"capacity": 6}}}},
            id="entities",
        ),
        pytest.param("Branches", {"network_settings": MEMORY}, id="memory"),
        pytest.param("Continuous", OFF_POLICY, id="sac"),
        pytest.param("Hybrid", {**OFF_POLICY, "network_settings": MEMORY}, id="sac with memory"),
        pytest.param("Teams", {"trainer_type": "poca"}, id="poca"),
        pytest.param(
            "Duel", {"self_play": {"save_steps": 32, "measure_games": 0}}, id="self-play with masks"
        ),
    ],
)
def test_all_signals_and_cloning_log_their_tags_and_resume_exactly(train_toy, toy, keys):
    train_toy(toy, "teacher", **keys)
    assert main(["record", "results/teacher", "--output", "play", "--episodes", "3"]) == 0
    keys = {
        **keys,
        "reward_signals": all_signals("play"),
        "behavioral_cloning": {"demo_path": "play", "num_epoch": 1},
    }
    keys["hyperparameters"] = keys.get("hyperparameters", {"num_epoch": 1})

    unbroken = train_toy(toy, "unbroken", max_steps=128, **keys)
    train_toy(toy, "broken", max_steps=64, **keys)
    train_toy(toy, "broken", resume=True, max_steps=128, **keys)
    assert unbroken.metrics["a"].keys() >= TAGS
    name = f"a/a-{unbroken.trainers['a'].steps}.safetensors"
    assert Path("results/broken", name).read_bytes() == Path("results/unbroken", name).read_bytes()


def test_a_resume_with_another_discriminator_is_refused(train_toy, hybrid_demo):
    train_toy("Hybrid", reward_signals={"gail": {"demo_path": hybrid_demo}})
    with pytest.raises(CheckpointError, match="GAIL signal in a's checkpoint does not fit"):
        train_toy(
            "Hybrid",
            resume=True,
            reward_signals={"gail": {"demo_path": hybrid_demo, "use_vail": True}},
        )
