import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sparring.config import load_config
from sparring.errors import TrainerConfigError

TEXT = "behaviors:\n  Größe:\n    max_steps: 7\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(load, encoding, newline):
    assert load(TEXT.replace("\n", newline).encode(encoding)).behaviors["Größe"].max_steps == 7


def test_another_encoding_is_refused_with_its_line(refusal):
    assert refusal(TEXT.encode("cp1252")).startswith("c.yaml:2: this is not UTF-8")


@pytest.mark.parametrize("name", ["On", "no", "010", "1e3", "1:30", "2024-01-01"])
def test_a_behavior_keeps_a_name_that_yaml_would_convert(load, name):
    assert list(load(f"behaviors:\n  {name}:\n").behaviors) == [name]


def test_a_merge_key_brings_in_an_anchor_and_own_keys_win(load):
    config = load("""
        behaviors:
          A: &a {max_steps: 1, time_horizon: 2}
          B: &b {max_steps: 3, summary_freq: 4}
          C: {time_horizon: 5, <<: [*a, *b]}
    """)
    merged = config.behaviors["C"]
    assert (merged.max_steps, merged.summary_freq, merged.time_horizon) == (1, 4, 5)


def test_setting_a_key_under_an_alias_leaves_the_anchor_alone(load):
    config = load("behaviors: {A: &a {max_steps: 1}, B: *a}", "behaviors.B.max_steps=2")
    assert [settings.max_steps for settings in config.behaviors.values()] == [1, 2]


def test_document_markers_are_harmless(load):
    assert load(f"---\n{TEXT}---\n").behaviors["Größe"].max_steps == 7


def fan_out(levels):
    """Lists of nine, each of which holds nine aliases of the one before."""
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x]\n"]
    for level in range(1, levels):
        aliases = ", ".join([f"*a{level - 1}"] * 9)
        lines.append(f"a{level}: &a{level} [{aliases}]\n")
    return "".join(lines)


REFUSED = {
    "empty": ("# Nothing.\n", "c.yaml: this config is empty"),
    "no behaviors": ("behaviors:\n", "nothing to train"),
    "a list": ("- behaviors\n", "expected sections such as `behaviors:`, not a list"),
    "duplicate": (
        TEXT + "    max_steps: 8\n",
        "c.yaml:4: behaviors.Größe.max_steps: this key is already written at c.yaml:3",
    ),
    "tab": ("behaviors:\n\tA: {}\n", "c.yaml:2: this is not valid YAML: found a tab"),
    "fence": (f"```yaml\n{TEXT}```\n", "c.yaml:1: this is not valid YAML: found a Markdown fence"),
    "no-break space": ("a:\u00a0b\nc: d\n", "no-break space"),
    "unclosed": ("behaviors: {A: {}\n\ndebug: true\n", "that starts on line 1"),
    "control character": (
        "behaviors:\n  A\x07: {}\n",
        "c.yaml:2: YAML does not allow the character U+0007",
    ),
    "python tag": (
        "debug: !!python/name:os.getcwd ''\n",
        "c.yaml:1: the tag !!python/name:os.getcwd is not allowed",
    ),
    "escape past Unicode": (
        'debug: "\\U00110000"',
        "the number after a \\U or a %YAML is too large",
    ),
    "escape past 31 bits": ('debug: "\\UFFFFFFFF"', "is too large"),
    "long version": (f"%YAML 1.{'1' * 5000}\n---\n", "is too large"),
    "old format": ("default:\n  trainer: ppo\n  batch_size: 10\n", "old format"),
    "two documents": (f"{TEXT}---\n{TEXT}", "c.yaml:5: a second YAML document"),
    "list as key": ("? [a]\n: 1\n", "a key must be a name"),
    "merge of a scalar": ("behaviors: {<<: 3}\n", "<< takes a mapping"),
    "loop": ("behaviors: &a {A: *a}\n", "*a must come after the end of &a"),
    "fan-out": (fan_out(levels=10), "more than 20,000 values"),
    "deep": ("a: " + "[" * 2000 + "]" * 2000, "nested more than 32 deep"),
    "large": ("#" * 2**20 + "\n", "larger than 1 MiB"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_with_the_reason(refusal, case):
    text, reason = REFUSED[case]
    assert reason in refusal(text)


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_what_cannot_be_opened_is_named(registry, tmp_path, name):
    with pytest.raises(TrainerConfigError, match="cannot read this config"):
        load_config(tmp_path / name, registry)


def test_a_mapping_that_contains_itself_is_refused(registry):
    data = {}
    data["behaviors"] = data
    with pytest.raises(TrainerConfigError, match="nested more than 32 deep"):
        load_config(data, registry)


KEYS = [
    "behaviors",
    "behaviors.A",
    "behaviors.A.hyperparameters",
    "behaviors.A.trainer_type",
    "behaviors.A.reward_signals",
    "behaviors.A.network_settings.value_head",
    "behaviors.A.self_play",
    "default_settings",
    "default_settings.hyperparameters",
    "default_settings.reward_signals",
    "environment",
    "environment_parameters",
    "environment_parameters.p",
    "stats_writers",
    "environment_parameters.p.curriculum",
    "checkpoint_settings.results_dir",
    "env_settings.env_args",
]
NAMES = "type ppo hyper extrinsic name value completion_criteria behavior sampler_type 1e3"
WORDS = st.sampled_from(NAMES.split())
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=3)


def containers_of(values):
    keys = WORDS | st.integers(0, 1)
    return st.lists(values, max_size=2) | st.dictionaries(keys, values, max_size=3)


DATA = st.recursive(SCALARS, containers_of, max_leaves=5)


@settings(
    derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
@given(st.dictionaries(st.sampled_from(KEYS), DATA, max_size=3))
def test_any_data_gives_a_config_or_a_config_error(registry, overrides):
    with contextlib.suppress(TrainerConfigError):
        config = load_config({"behaviors": {"A": {}}}, registry, overrides)
        assert config.behaviors or config.default_settings
