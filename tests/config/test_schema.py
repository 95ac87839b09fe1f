import json
from pathlib import Path
from typing import ClassVar

import attrs
import pytest

from sparring.config import (
    RewardSignalSettings,
    TrainerSettings,
    dump_config,
    from_plain,
    load_config,
    to_plain,
)
from sparring.errors import TrainerConfigError

OFFICIAL = Path(__file__).parents[3] / "shared/mlagents/configs"


@attrs.frozen(kw_only=True)
class TableSettings:
    needs_environment: ClassVar[bool] = False
    batch_size: int = 1


@attrs.frozen(kw_only=True)
class BonusSettings(RewardSignalSettings):
    encoding_size: int | None = None


@pytest.fixture
def registry(registry):
    registry.trainer("table", TableSettings, "nowhere:nothing")
    registry.reward_signal("bonus", BonusSettings, "nowhere:nothing")
    return registry


def restrict(ours, official):
    """Our values under the keys that ML-Agents has too."""
    if isinstance(official, dict) and isinstance(ours, dict):
        return {key: restrict(ours[key], official[key]) for key in official if key in ours}
    return ours


@pytest.mark.parametrize("path", sorted(OFFICIAL.glob("*.yaml")), ids=lambda path: path.stem)
def test_an_official_config_resolves_to_the_official_values(registry, path):
    official = json.loads(path.with_suffix(".expected.json").read_text())
    for entry in official["behaviors"].values():
        if entry["trainer_type"] not in registry.names("trainer"):
            pytest.skip(f"{entry['trainer_type']} is not installed")
        if absent := set(entry["reward_signals"]) - set(registry.names("reward_signal")):
            pytest.skip(f"{absent} is not installed")
    config = load_config(path, registry)
    ours = to_plain(config)
    assert restrict(ours, official) == official
    for name, entry in official["behaviors"].items():
        assert list(ours["behaviors"][name]["reward_signals"]) == list(entry["reward_signals"])
    assert load_config(ours, registry) == config


def test_all_problems_are_given_at_once_in_the_order_of_the_file(refusal):
    message = refusal("""
        behaviors:
          A:
            max_steps: 0
            time_horizon: 0
            hyperparameters:
              learning_rat: 1e-3
          B: {trainer_type: pop, summary_freq: often}
        enviroment: {}
    """)
    lines = [line for line in message.splitlines() if line.startswith("c.yaml")]
    assert [line.split(": ")[:2] for line in lines] == [
        ["c.yaml:3", "behaviors.A.max_steps"],
        ["c.yaml:4", "behaviors.A.time_horizon"],
        ["c.yaml:6", "behaviors.A.hyperparameters.learning_rat"],
        ["c.yaml:7", "behaviors.B.trainer_type"],
        ["c.yaml:7", "behaviors.B.summary_freq"],
        ["c.yaml:8", "enviroment"],
    ]
    for meant in ("learning_rate", "ppo", "environment"):
        assert f"Did you mean {meant!r}?" in message


@pytest.mark.parametrize(
    "section",
    [
        "behaviors: {A: {network_settings: {odd: 1}}}",
        "behaviors: {A: {network_settings: {memory: {odd: 1}}}}",
        "behaviors: {A: {self_play: {odd: 1}}}",
        "behaviors: {A: {behavioral_cloning: {demo_path: d, odd: 1}}}",
        "behaviors: {A: {}}\ntorch_settings: {odd: 1}",
        "behaviors: {A: {}}\nenvironment_parameters: {p: {curriculum: "
        "[{name: a, value: 1, completion_criteria: {behavior: A, odd: 1}}, {name: b, value: 2}]}}",
    ],
)
def test_an_unknown_key_is_only_a_warning_where_ml_agents_drops_it(load, caplog, section):
    load(section)
    assert len(caplog.messages) == 1
    assert ".odd: unknown key, ignored." in caplog.messages[0]


def test_type_names_take_any_letter_case(behavior):
    written = behavior(
        "trainer_type: PPO, reward_signals: {Extrinsic: {}}, "
        "network_settings: {vis_encode_type: Simple}"
    )
    assert written == behavior("")


def test_overriding_one_default_keeps_its_siblings_and_moves_derived_defaults(load):
    settings = load("""
        behaviors:
          A: {hyperparameters: {learning_rate_schedule: constant}, self_play: {save_steps: 7}}
        default_settings: {hyperparameters: {batch_size: 3}, self_play: {window: 2}}
    """).behaviors["A"]
    assert settings.hyperparameters.batch_size == 3
    assert settings.hyperparameters.beta_schedule == "constant"
    assert settings.self_play.window == 2
    assert settings.self_play.team_change == 5 * 7


def test_another_trainer_type_inherits_only_the_hyperparameters_that_it_has(load):
    config = load("""
        default_settings: {hyperparameters: {batch_size: 3, beta: 1}}
        behaviors: {A: {trainer_type: table}}
    """)
    assert config.behaviors["A"].hyperparameters == TableSettings(batch_size=3)
    assert load(dump_config(config)) == config


def test_null_removes_what_default_settings_gave(load):
    config = load("""
        default_settings: {self_play: {}, reward_signals: {extrinsic: {}, bonus: {}}}
        behaviors:
          A: {self_play: null, reward_signals: {extrinsic: null}}
    """)
    assert config.behaviors["A"].self_play is None
    assert list(config.behaviors["A"].reward_signals) == ["bonus"]
    assert load(dump_config(config)) == config


def test_a_component_inherits_settings_only_from_the_same_type(load):
    config = load("""
        default_settings:
          network_settings: {value_head: {type: hyper, layer_size: 5}, policy_head: hyper}
        behaviors:
          A: {network_settings: {value_head: {type: linear}, policy_head: {num_layers: 3}}}
          B: {network_settings: {value_head: {num_layers: 2}}}
    """)
    first, second = (to_plain(settings.network_settings) for settings in config.behaviors.values())
    assert first["value_head"] == "linear"
    assert first["policy_head"] == {"type": "hyper", "num_layers": 3, "layer_size": 32}
    assert second["value_head"] == {"type": "hyper", "num_layers": 2, "layer_size": 5}


def test_a_fault_in_default_settings_is_reported_once(refusal):
    message = refusal("default_settings: {max_steps: x}\nbehaviors: {A: {}, B: {}}")
    assert message == "c.yaml:1: default_settings.max_steps: expected a whole number, not 'x'."


def test_encoding_size_counts_only_without_network_settings(behavior, caplog):
    def width(keys):
        signal = behavior(f"reward_signals: {{bonus: {{{keys}}}}}").reward_signals["bonus"]
        return signal.settings.network_settings.hidden_units

    assert width("encoding_size: 9") == 9
    assert caplog.messages == []
    assert width("encoding_size: 9, network_settings: {num_layers: 1}") == 128
    assert "encoding_size: has no effect" in caplog.text


def test_even_checkpoints_divide_the_run(behavior):
    settings = behavior("max_steps: 100, keep_checkpoints: 3, even_checkpoints: true")
    assert settings.checkpoint_interval == 33


@pytest.mark.parametrize(
    "key",
    [
        "threaded=true",
        "framework=pytorch",
        "reward_signals.extrinsic.network_settings={num_layers: 1}",
        "reward_signals.bonus.network_settings.memory={}",
    ],
)
def test_a_key_without_effect_gets_a_notice(load, caplog, key):
    load("behaviors: {A: {}}", f"behaviors.A.{key}")
    assert f"behaviors.A.{key.partition('=')[0]}: has no effect" in caplog.text


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("network_settings: {memory: {memory_size: 7}}", "memory.memory_size: memory_size holds"),
        (
            "network_settings: {memory: {}}, hyperparameters: {batch_size: 63}",
            "sequence_length (64) may not exceed",
        ),
        ("even_checkpoints: true, keep_checkpoints: 0", "even_checkpoints needs"),
        ("batch_size: 8", "Did you mean behaviors.NAME.hyperparameters.batch_size?"),
        (
            "trainer_type: table, hyperparameters: {beta: 1}",
            "beta: unknown key. Known keys: batch_size.",
        ),
        ("reward_signals: {}", "needs at least one signal"),
        ("reward_signals: {extrinsic: }", "write {} to use this"),
        ("behavioral_cloning: {}", "the key 'demo_path' is required"),
    ],
)
def test_settings_that_cannot_work_are_refused(refusal, keys, reason):
    assert reason in refusal(f"behaviors: {{A: {{{keys}}}}}")


@pytest.mark.parametrize(
    "name", ["../x", "/x", "a\\b", "..", "", "run_logs", "run_state", "metrics.jsonl"]
)
def test_a_behavior_stays_in_a_folder_of_its_own(refusal, name):
    assert "Choose another" in refusal(f"behaviors: {{'{name}': {{}}}}")


@pytest.mark.parametrize("run_id", ["../x", "/x", "a/../..", "C:\\x", ".", ""])
def test_a_run_stays_inside_the_results_folder(registry, run_id):
    with pytest.raises(TrainerConfigError, match="run_id must name a folder inside results_dir"):
        load_config(None, registry, {"checkpoint_settings.run_id": run_id})


def test_which_entry_trains_a_behavior(load, registry):
    config = load("behaviors: {A: {max_steps: 2}}\ndefault_settings: {max_steps: 3}")
    assert [config.settings_for(name).max_steps for name in ("A", "B")] == [2, 3]
    assert load("behaviors: {A: {}}").settings_for("B") is None

    defaults = from_plain({}, TrainerSettings, registry, "nothing")
    assert load_config(None, registry).settings_for("B") == defaults
    assert load("environment: {type: gymnasium, id: CartPole-v1}").settings_for("B") == defaults


def test_only_dataset_trainers_need_no_environment(load):
    assert not load("behaviors: {A: {trainer_type: table}}").needs_environment
    assert load("behaviors: {A: {trainer_type: table}, B: {}}").needs_environment


def test_unity_settings_are_not_silently_ignored_elsewhere(load, caplog):
    unity_keys = (
        "\nenv_settings: {num_envs: 2, seed: 1}\nengine_settings: {width: 84, time_scale: 1}"
    )
    load("behaviors: {A: {}}" + unity_keys)
    assert not caplog.messages
    load("environment: {type: gymnasium, id: CartPole-v1}" + unity_keys)
    keys = [message.split(": ")[1] for message in caplog.messages]
    assert keys == ["env_settings.num_envs", "engine_settings.time_scale"]
    assert "environment.copies" in caplog.messages[0]


def test_a_dump_does_not_force_or_resume_again(load):
    first = load("behaviors: {A: {}}\ncheckpoint_settings: {force: true, resume: true, run_id: r}")
    config = load(dump_config(first))
    assert config.checkpoint_settings == type(config.checkpoint_settings)(run_id="r")


def test_stored_settings_name_the_plugin_that_they_lack(registry):
    stored = {"trainer_type": "gone", "hyperparameters": {"size": 1}}
    with pytest.raises(TrainerConfigError, match=r"^a\.ckpt: trainer_type: no trainer type 'gone'"):
        from_plain(stored, TrainerSettings, registry, "a.ckpt")


def test_set_reaches_new_sections_lists_and_names_with_dots(load):
    config = load(
        "behaviors: {A.v2: {max_steps: 1, time_horizon: 2}}\nenv_settings: {env_args: [a, b]}",
        "behaviors.A.v2.max_steps=1e3",
        "behaviors.A.v2.network_settings={value_head: hyper, num_layers: 1}",
        "behaviors.A.v2.network_settings.value_head.layer_size=4",
        "env_settings.env_args.1=x=y",
    )
    settings = config.behaviors["A.v2"]
    assert settings.max_steps == 1000
    assert settings.time_horizon == 2
    assert settings.network_settings.num_layers == 1
    assert settings.network_settings.value_head.settings.layer_size == 4
    assert config.env_settings.env_args == ("a", "x=y")


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("debug", "expected KEY=VALUE"),
        ("a..b=1", "expected a key"),
        (
            "behaviors.A.max_step=1",
            "--set: behaviors.A.max_step: unknown key. Did you mean 'max_steps'?",
        ),
        ("max_steps=1", "Did you mean behaviors.NAME.max_steps?"),
        ("stats_writers.1=jsonl", "is a list of 1"),
        ("debug=[", "--set: this is not valid YAML"),
    ],
)
def test_a_bad_override_is_blamed_on_set(refusal, override, reason):
    assert reason in refusal("behaviors: {A: {}}\nstats_writers: [jsonl]", override)
