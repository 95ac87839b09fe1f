"""Offline trainers and their datasets. The Minari datasets are written by Minari itself."""

import json
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import sparring
from sparring.errors import CheckpointError, InputError
from sparring.testing import check_trainer
from sparring.training import OfflineTrainer, Optimizer

minari = pytest.importorskip("minari")

OBSERVATIONS = spaces.Dict(cue=spaces.Discrete(2, start=1), noise=spaces.Box(-1, 1, (1,)))
ACTIONS = spaces.Tuple([spaces.Box(0, 10, (1,)), spaces.Discrete(3, start=-1)])


class Cloner(OfflineTrainer):
    checkpointed = ("optimizer",)

    def __init__(self, context):
        super().__init__(context)
        self.optimizer = Optimizer(self.policy.parameters())

    def update(self):
        return self.gradient_steps(self.step, self.batches())

    def step(self, batch):
        distribution, _ = self.policy(batch.obs, batch.mask)
        loss = -batch.mean(distribution.log_prob(batch.continuous, batch.discrete))
        self.optimizer.step(loss, self.learning_rate)
        return {"Losses/Policy Loss": loss}


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    """Two episodes. On the cue 1 the action is (2.5, -1), and on the cue 2 it is (7.5, 1)."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    episodes = []
    for terminated in (True, False):
        episode = minari.data_collector.EpisodeBuffer(
            observations={"cue": np.array([1, 2, 1]), "noise": np.zeros((3, 1), np.float32)},
            actions=(np.array([[2.5], [7.5]], np.float32), np.array([-1, 1])),
            rewards=[1.0, 2.0],
            terminations=[False, terminated],
            truncations=[False, not terminated],
        )
        episodes.append(episode)
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers(
            "toy/cues-v0", episodes, observation_space=OBSERVATIONS, action_space=ACTIONS
        )
    return tmp_path / "datasets/toy/cues-v0"


def train(dataset, keys=None, **arguments):
    hyper = {"dataset": dataset, "batch_size": 8, "learning_rate": 0.01}
    behavior = {"trainer_type": Cloner, "hyperparameters": hyper, "max_steps": 150, **(keys or {})}
    behavior.setdefault("network_settings", {"hidden_units": 16})
    return sparring.train({"behaviors": {"a": behavior}}, seed=1, **arguments)


@pytest.mark.parametrize("form", ["toy/cues-v0", "", "data", "data/main_data.hdf5"])
def test_a_minari_dataset_is_read_by_its_id_or_any_of_its_paths(dataset, form):
    source = form if form.startswith("toy") else dataset / form
    data = train(source, max_steps=1).trainers["a"].data
    assert data.obs[0].tolist() == [[1, 0], [0, 1], [1, 0]] * 2
    assert data.continuous[:, 0].tolist() == [-0.5, 0.5, 0] * 2
    assert data.discrete[:, 0].tolist() == [0, 2, 0] * 2
    assert data.reward.tolist() == [1, 2, 0] * 2
    assert data.terminated.tolist() == [False, True, False, False, False, False]


def test_without_an_env_the_agent_acts_in_the_datasets_spaces_and_outlives_it(dataset, command):
    run = train(dataset)
    dataset.rename("gone")
    push, choice = sparring.load_agent(run.path).predict({"cue": 2, "noise": np.zeros(1)})
    assert (push.item(), choice) == (pytest.approx(7.5, abs=0.5), 1)
    assert sparring.load_trainer(run.path).steps == 150
    assert "sparring.evaluate(run, env=...)" in command("evaluate", run.path, status=2)


class Cues(gymnasium.Env):
    observation_space = OBSERVATIONS
    action_space = ACTIONS

    def reset(self, *, seed=None, options=None):
        return {"cue": 1, "noise": np.zeros(1)}, {}

    def step(self, action):
        return self.reset()[0], float(action[1]), True, False, {}


def test_the_policy_is_scored_by_playing_during_and_after_the_run(dataset):
    run = train(dataset, env=Cues, evaluation={"interval": 100})
    assert run.metrics["a"]["Evaluation/Mean Reward"] == -1
    assert sparring.evaluate(train(dataset, run_id="bare"), env=Cues).mean_reward == -1


def test_a_resume_with_other_data_is_refused(dataset):
    h5py = pytest.importorskip("h5py")
    train(dataset, max_steps=10)
    with h5py.File(dataset / "data/main_data.hdf5", "r+") as file:
        file["episode_0/rewards"][0] = 5
    with pytest.raises(CheckpointError, match="data set"):
        train(dataset, resume=True)


def test_a_dataset_cannot_have_code_run(dataset):
    Path("trap.py").write_text("open('sprung', 'w')")
    path = dataset / "data/metadata.json"
    metadata = json.loads(path.read_text())
    del metadata["action_space"]
    metadata["env_spec"] = gymnasium.envs.registration.EnvSpec("Trap-v0", "trap:Env").to_json()
    path.write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="lacks the spaces"):
        train(dataset)
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", ["main_data.hdf5", "metadata.json"])
def test_a_damaged_dataset_gets_one_message(dataset, name):
    path = dataset / "data" / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"cues-v0.*cannot be read"):
        train(dataset)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": "Pendulum-v1"}, "are not those of the environment"),
        ({"evaluation": {}}, "Add an `environment` section"),
        ({"keys": {"self_play": {}}}, "cannot be used"),
        ({"keys": {"reward_signals": {"rnd": {}}}}, "learns from play"),
        ({"keys": {"network_settings": {"memory": {"sequence_length": 2}}}}, "holds no memories"),
        ({"overrides": {"behaviors.a.hyperparameters.dataset": "toy/cue-v0"}}, "minari download"),
        ({"overrides": {"behaviors.b": {}}}, "a run of its own"),
    ],
)
def test_what_does_not_suit_offline_learning_is_refused(dataset, arguments, message):
    with pytest.raises(InputError, match=message):
        train(dataset, **arguments)


def test_a_demonstration_needs_an_env_and_rewards():
    episode = sparring.DemoEpisode(np.zeros((2, 4)), discrete=[0, 1])
    sparring.save_demonstration("play.safetensors", [episode])
    with pytest.raises(InputError, match="needs an `environment` section"):
        train("play.safetensors")
    with pytest.raises(InputError, match="without rewards"):
        train("play.safetensors", env="CartPole-v1")


def test_the_check_records_its_own_datasets():
    assert check_trainer(Cloner) == ["discrete", "branches", "continuous", "hybrid"]
