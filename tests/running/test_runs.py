import json
import shutil
import signal
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
import yaml

import sparring
from sparring.cli import main
from sparring.config import load_config
from sparring.discovery import discover
from sparring.errors import CheckpointError, EnvError, InputError, SparringError
from sparring.storage import find_checkpoint


class Meddler(gymnasium.Wrapper):
    """CartPole, except that `meddle` gives the reward of the 200th step, over all copies."""

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.shared["steps"] += 1
        if self.shared["steps"] == 200:
            reward = self.shared["meddle"]()
        return observation, reward, *rest


@pytest.fixture
def meddle(config, monkeypatch):
    def install(function):
        monkeypatch.setattr(Meddler, "shared", {"steps": 0, "meddle": function}, raising=False)
        spec = gymnasium.envs.registration.EnvSpec(
            "Meddled-v0", lambda: Meddler(gymnasium.make("CartPole-v1"))
        )
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        config["environment"]["id"] = spec.id

    return install


def sending(number):
    """Make a function for `meddle` that raises a signal, and leaves CartPole's reward as it is."""

    def send():
        signal.raise_signal(number)
        return 1.0

    return send


def test_the_same_seed_gives_the_same_weights_and_another_seed_others(train, weights):
    first = weights(train("a"))
    torch.manual_seed(99)
    np.random.seed(99)
    assert weights(train("b")) == first
    assert weights(train("c", seed=2)) != first


def test_a_run_leaves_the_callers_torch_as_it_was(train):
    rng_state = torch.get_rng_state()
    threads = torch.get_num_threads()
    train(overrides={"torch_settings.threads": 2}, changes={"max_steps": 1})
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert torch.get_num_threads() == threads


def test_the_stored_configuration_repeats_a_run_whose_seed_was_drawn(train, weights):
    first = train(seed=None)
    again = sparring.train(first.path / "configuration.yaml", run_id="again")
    assert weights(again) == weights(first)


def test_an_existing_run_is_overwritten_only_by_force(train, files):
    run = train()
    before = files(run)
    with pytest.raises(InputError, match="--force"):
        train()
    with pytest.raises(InputError, match="Nowhere"):
        train(force=True, overrides={"environment.id": "Nowhere-v0"})
    assert files(run) == before
    train(force=True, changes={"max_steps": 10})
    assert len(list(run.path.glob("pole/*.safetensors"))) == 1


def test_a_run_that_fails_to_start_does_not_block_the_next(train):
    with pytest.raises(InputError, match="hyper"):
        train(changes={"network_settings.value_head": "hyper"})
    assert not Path("results/run").exists()


def test_a_longer_max_steps_goes_on_as_an_unbroken_run(train, weights, logged):
    whole = train("whole")
    train("halves", {"max_steps": 150})
    resumed = train("halves", resume=True)
    assert weights(resumed) == weights(whole)
    assert logged(resumed) == logged(whole)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_the_run_resumes_exactly(number, meddle, train, weights, logged):
    meddle(sending(number))
    with pytest.raises(KeyboardInterrupt, match="--resume") as stop:
        train()
    assert stop.value.exit_status == 128 + number
    assert 200 - 64 < find_checkpoint("results/run").steps < 320
    resumed = train(resume=True)
    whole = train("whole")
    assert weights(resumed) == weights(whole)
    assert logged(resumed) == logged(whole)


def test_a_nan_reward_stops_the_run_and_leaves_sound_checkpoints(meddle, train):
    meddle(lambda: float("nan"))
    with pytest.raises(EnvError, match="reward"):
        train()
    assert sparring.load_agent("results/run").predict(np.zeros(4, np.float32)) in (0, 1)
    assert train(resume=True).trainers["pole"].steps >= 320


def test_a_loss_that_overflows_stops_the_run_and_spares_the_last_checkpoint(meddle, train):
    meddle(lambda: 1e30)
    with pytest.raises(SparringError, match=r"Loss became (inf|nan)"):
        train(changes={"hyperparameters.normalize_returns": False})
    assert 100 <= find_checkpoint("results/run").steps < 200


def test_a_new_learning_rate_takes_effect_on_resume(train):
    before = [weight.tolist() for weight in train().trainers["pole"].network.parameters()]
    changes = {"max_steps": 400, "hyperparameters.learning_rate": 0}
    after = train(resume=True, changes=changes).trainers["pole"]
    assert after.steps >= 400
    assert [weight.tolist() for weight in after.network.parameters()] == before


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("behaviors.pole.network_settings.hidden_units", 16, "hidden_units was 8 and is now 16"),
        (
            "behaviors.pole.network_settings.activation",
            "relu",
            "activation was 'swish' and is now 'relu'",
        ),
        (
            "behaviors.pole.network_settings.memory",
            {"sequence_length": 4},
            "memory was not set and is now set",
        ),
        ("environment.id", "Acrobot-v1", "id was 'CartPole-v1' and is now 'Acrobot-v1'"),
        ("environment.args.sutton_barto_reward", True, "sutton_barto_reward was not set"),
    ],
)
def test_a_changed_network_or_env_is_refused_before_any_file_is_touched(
    key, value, message, train, files
):
    before = files(train(changes={"max_steps": 1}))
    with pytest.raises(CheckpointError, match=message):
        train(resume=True, overrides={key: value})
    assert files("results/run") == before


def test_a_renamed_behavior_is_refused_on_resume(config, train):
    train(changes={"max_steps": 1})
    config["behaviors"] = {"stick": config["behaviors"]["pole"]}
    with pytest.raises(InputError, match=r"pole.*stick"):
        train(resume=True)


def test_a_damaged_newest_checkpoint_costs_nothing_but_time(train, weights, logged, caplog):
    whole = train()
    rows = logged(whole)
    newest = whole.path / f"pole/pole-{whole.trainers['pole'].steps}.safetensors"
    newest.write_bytes(newest.read_bytes()[:-10])
    resumed = train(resume=True)
    assert "Falling back" in caplog.text
    assert weights(resumed) == weights(whole)
    assert logged(resumed) == rows


def test_a_run_that_died_before_its_first_checkpoint_starts_again_with_its_seed(
    train, weights, logged
):
    first = train(seed=None)
    rows = logged(first)
    for path in first.path.rglob("*.safetensors"):
        path.unlink()
    again = train(seed=None, resume=True)
    assert weights(again) == weights(first)
    assert logged(again) == rows


def test_an_env_that_ignores_its_seed_restarts_its_episodes_and_says_so(
    config, train, monkeypatch, caplog
):
    class Unseeded(gymnasium.Wrapper):
        def reset(self, seed=None, options=None):
            return self.env.reset(seed=next(seeds))

    seeds = iter(range(10_000))
    spec = gymnasium.envs.registration.EnvSpec(
        "Unseeded-v0", lambda: Unseeded(gymnasium.make("CartPole-v1"))
    )
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    config["environment"]["id"] = spec.id
    train(changes={"max_steps": 100})
    with caplog.at_level("INFO", "sparring"):
        assert train(resume=True).trainers["pole"].steps >= 320
    assert "episodes could not be brought back" in caplog.text


def test_a_run_folder_can_be_moved(train, weights):
    shutil.move(train("here", {"max_steps": 150}), "results/there")
    assert weights(train("there", resume=True)) == weights(train("whole"))


def test_keep_checkpoints_prunes(train):
    run = train(changes={"keep_checkpoints": 2})
    checkpoints = list(run.path.glob("pole/pole-*.safetensors"))
    assert len(checkpoints) == 2


def test_initialize_from_takes_the_weights_and_counts_from_zero(train):
    source = train("source").trainers["pole"]
    changes = {"max_steps": 10, "hyperparameters.learning_rate": 0}
    started = train(initialize_from="source", changes=changes).trainers["pole"]
    assert started.steps < 20
    assert all(map(torch.equal, started.network.parameters(), source.network.parameters()))


def test_a_warm_start_that_does_not_fit_is_refused_unless_a_part_is_asked_for(train, caplog):
    source = train("source").trainers["pole"].policy
    deeper = {"network_settings.num_layers": 3, "max_steps": 10, "hyperparameters.learning_rate": 0}
    with pytest.raises(CheckpointError, match="--initialize-partial"):
        train(initialize_from="source", changes=deeper)
    partial = {"checkpoint_settings.initialize_partial": True}
    run = train(initialize_from="source", changes=deeper, overrides=partial)
    started = run.trainers["pole"].policy
    assert torch.equal(next(started.parameters()), next(source.parameters()))
    assert "policy.body.dense.4.weight is not in the checkpoint" in caplog.text


def test_inference_plays_until_a_signal_and_writes_nothing(meddle, train, files, weights):
    meddle(lambda: 1.0)
    trained = train()
    before = files(trained)
    meddle(sending(signal.SIGINT))
    played = train(resume=True, overrides={"checkpoint_settings.inference": True})
    assert weights(played) == weights(trained)
    assert played.metrics["pole"]["Environment/Cumulative Reward"] > 8  # No pole falls sooner.
    assert files(trained) == before


def test_periodic_evaluation_keeps_the_best_checkpoint_and_does_not_disturb_training(
    train, weights, logged
):
    run = train(
        changes={
            "evaluation": {"interval": 100, "episodes": 3},
            "hyperparameters.learning_rate": 0.01,
        }
    )
    scores = {
        row["step"]: row["Evaluation/Mean Reward"]
        for row in logged(run)
        if "Evaluation/Mean Reward" in row
    }
    assert len(scores) == 3
    best = find_checkpoint(run.path / "pole/best.safetensors")
    assert scores[best.steps] == max(scores.values())
    assert weights(run) == weights(train("plain", {"hyperparameters.learning_rate": 0.01}))


def test_average_last_gives_a_checkpoint_that_evaluates_and_warm_starts(train, capsys):
    run = train(changes={"average_last": 2})
    average = run.path / "pole/average.safetensors"
    key = "policy.head.layer.weight"
    last_two = sorted(run.path.glob("pole/pole-*"))[-2:]
    mean = sum(find_checkpoint(path).state["network"][key] for path in last_two) / 2
    assert torch.allclose(find_checkpoint(average).state["network"][key], mean)
    assert main(["evaluate", str(average), "--episodes", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["pole"]["episodes"] == 2
    started = train(
        "next", {"init_path": str(average), "max_steps": 1, "hyperparameters.learning_rate": 0}
    )
    assert torch.allclose(started.trainers["pole"].network.state_dict()[key], mean)


def test_several_behaviors_train_in_one_run_each_with_its_own_seed_and_length(config, train):
    config["environment"] = {"type": "pettingzoo", "id": "sparring.testing:Duel", "copies": 4}
    config["environment"]["agents"] = {
        "player_0": {"behavior": "left"},
        "player_1": {"behavior": "right"},
    }
    config["default_settings"] = config.pop("behaviors")["pole"]
    config["behaviors"] = {"left": {"max_steps": 64}}
    trainers = train().trainers
    assert (trainers["left"].steps, trainers["right"].steps) == (64, 320)
    assert trainers["left"].context.seed != trainers["right"].context.seed


def test_behavior_names_that_miss_the_envs_list_both_sets(config, train):
    config["behaviors"]["stick"] = {}
    with pytest.raises(InputError, match="behaviors are agent; the config's are pole, stick"):
        train()


def test_an_entry_that_the_env_has_no_use_for_is_reported(config, train, caplog):
    config["behaviors"]["agent"] = {"max_steps": 1}
    assert list(train().trainers) == ["agent"]
    assert "no behavior pole" in caplog.text


def test_a_device_that_is_not_there_is_a_fault_in_the_input(config, capsys):
    Path("config.yaml").write_text(yaml.safe_dump(config))
    assert main(["train", "config.yaml", "--torch-device", "cuda:99"]) == 2
    assert "'cuda:99' cannot be used" in capsys.readouterr().err


def test_a_run_can_train_outside_the_main_thread(train):
    runs = []
    thread = threading.Thread(target=lambda: runs.append(train(changes={"max_steps": 64})))
    thread.start()
    thread.join()
    assert runs[0].trainers["pole"].steps >= 64


def test_the_factory_resumes_freezes_and_warm_starts(config, train):
    trained = train().trainers["pole"]
    settings = load_config(config, discover())

    def generate(**options):
        factory = sparring.TrainerFactory(settings, "results/run", **options)
        return factory.generate("pole", trained.spec)

    def first_weight(trainer):
        return next(trainer.network.parameters())

    assert generate(load_model=True).steps == trained.steps
    assert sparring.load_trainer("results/run").steps == trained.steps
    assert not first_weight(generate(train_model=False)).requires_grad
    assert torch.equal(first_weight(generate(init_path="results/run")), first_weight(trained))
    assert not torch.equal(first_weight(generate(seed=1)), first_weight(generate(seed=2)))


def test_the_factorys_parameters_reach_the_envs_that_it_makes(config):
    settings = load_config({**config, "environment_parameters": {"no_such_knob": 1}}, discover())
    parameters = sparring.EnvironmentParameterManager(settings.environment_parameters)
    with pytest.raises(InputError, match="no_such_knob"):
        sparring.TrainerFactory(settings, "out", param_manager=parameters).make_env(1)


def test_an_error_in_a_trainers_constructor_is_not_taken_for_an_unknown_type(config):
    registry = discover()
    # `neg` raises TypeError when it is called with a context.
    registry.trainer("faulty", None, "operator:neg")
    settings = load_config({**config, "behaviors": {"pole": {"trainer_type": "faulty"}}}, registry)
    with pytest.raises(TypeError, match="bad operand"):
        sparring.TrainerFactory(settings, "out", registry=registry).generate("pole")
