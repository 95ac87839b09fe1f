"""A key or value of Stable-Baselines3's or its zoo's gets a message that names ours."""

import re

import attrs
import pytest

from sparring.config import to_plain
from sparring.config.parsing.foreign_keys import HINTS, HINTS_BY_TYPE, TRAINER_TYPES

# The arguments of PPO, A2C, SAC, DQN, TD3 and TQC and of their policies in Stable-Baselines3 2.9
# and its contrib package, and then the keys of the zoo's files.
THEIR_KEYS = """
    policy env learning_rate n_steps batch_size n_epochs gamma gae_lambda clip_range clip_range_vf
    normalize_advantage ent_coef vf_coef max_grad_norm use_sde sde_sample_freq rollout_buffer_class
    rollout_buffer_kwargs target_kl stats_window_size tensorboard_log policy_kwargs verbose seed
    device rms_prop_eps use_rms_prop buffer_size learning_starts tau train_freq gradient_steps
    action_noise replay_buffer_class replay_buffer_kwargs optimize_memory_usage
    target_update_interval target_entropy use_sde_at_warmup exploration_fraction
    exploration_initial_eps exploration_final_eps target_policy_noise top_quantiles_to_drop_per_net

    net_arch activation_fn ortho_init log_std_init full_std use_expln squash_output clip_mean
    features_extractor_class features_extractor_kwargs share_features_extractor normalize_images
    optimizer_class optimizer_kwargs n_critics n_quantiles

    n_envs n_timesteps normalize env_wrapper vec_env_wrapper frame_stack noise_type noise_std
    env_kwargs monitor_kwargs callback
"""
DOTTED_KEY = re.compile(r"\b[a-z_]+(?:\.[A-Za-z_]+)+")


def hyperparameter(trainer_type, entry):
    return f"behaviors: {{A: {{trainer_type: {trainer_type}, hyperparameters: {{{entry}}}}}}}"


def hints_for(trainer_type):
    yield from HINTS.values()
    for hints in HINTS_BY_TYPE.values():
        yield from (hint for types, hint in hints.items() if trainer_type in types)


def has_key(data, dotted):
    for key in dotted.split("."):
        if not isinstance(data, dict) or key not in data:
            return False
        data = data[key]
    return True


@pytest.mark.parametrize("trainer_type", TRAINER_TYPES)
def test_every_key_that_a_hint_names_exists_in_its_trainer_type(load, registry, trainer_type):
    if trainer_type not in registry.names("trainer"):
        pytest.skip("needs sparring-baselines")
    config = load(f"""
        environment: {{type: gymnasium, id: CartPole-v1}}
        behaviors:
          NAME: {{trainer_type: {trainer_type}, network_settings: {{memory: {{}}}}}}
    """)
    plain = to_plain(config)
    sections = plain | plain["behaviors"]["NAME"]
    named = DOTTED_KEY.findall(" ".join(hints_for(trainer_type)))
    assert "network_settings.hidden_layers" in named
    assert [key for key in named if not has_key(sections, key)] == []


@pytest.mark.parametrize("trainer_type", TRAINER_TYPES)
def test_an_algorithm_that_is_said_to_lack_a_counterpart_lacks_it(registry, trainer_type):
    if trainer_type not in registry.names("trainer"):
        pytest.skip("needs sparring-baselines")
    own_keys = attrs.fields_dict(registry.get("trainer", trainer_type).settings)
    for their_key, hints in HINTS_BY_TYPE.items():
        if any(trainer_type in types for types in hints):
            continue
        named = set(re.findall(r"hyperparameters\.(\w+)", " ".join(hints.values())))
        # A2C has `num_epoch`, but only to refuse a second one.
        assert named & own_keys.keys() <= {"num_epoch"}, their_key


def test_each_of_their_keys_gets_a_hint_or_its_section(refusal):
    for key in THEIR_KEYS.split():
        message = refusal(f"{key}: 1")
        has_section = re.search(rf"Did you mean [\w.]+\.{key}\?", message)
        assert has_section or "Stable-Baselines3" in message, message


@pytest.mark.parametrize(
    ("trainer_type", "entry", "hint"),
    [
        ("ppo", "n_steps: 128", "hyperparameters.buffer_size to n_steps times environment.copies"),
        ("sac", "n_steps: 3", "zoo: use hyperparameters.n_step."),
        ("ppo", "ent_coef: 0.01", "zoo: use hyperparameters.beta,"),
        ("sac", "ent_coef: auto", "zoo: use hyperparameters.init_entcoef,"),
        ("sac", "gae_lambda: 0.9", "it has no counterpart in sac."),
        ("ppo", "learning_rate: lin_0.001", "0.001, and set hyperparameters.learning_rate_sch"),
        ("ppo", "epsilon: lin_2e-1", "Write 2e-1, and set hyperparameters.epsilon_schedule"),
        ("sac", "replay_buffer_class: Her", "zoo: use hyperparameters.replay,"),
        ("sac", "target_entropy: auto", "Leave it out"),
        ("sac", "init_entcoef: auto_0.1", "write only its first value"),
    ],
)
def test_a_hyperparameter_gets_the_hint_for_its_algorithm(refusal, trainer_type, entry, hint):
    (message,) = refusal(hyperparameter(trainer_type, entry)).splitlines()
    assert hint in message


def test_outside_a_behavior_the_hint_covers_every_algorithm(refusal):
    message = refusal("behaviors: {A: {trainer_type: sac}}\nenv_settings: {ent_coef: 0}")
    assert "with ppo/mmd/poca/a2c, use hyperparameters.beta" in message
    assert "with sac/tqc, use hyperparameters.init_entcoef" in message


def test_a_lenient_section_gives_the_hint_in_its_warning(load, caplog):
    load("behaviors: {A: {network_settings: {net_arch: [64, 64]}}}")
    (message,) = caplog.messages
    assert "net_arch: unknown key, ignored." in message
    assert "use network_settings.hidden_layers" in message


@pytest.mark.parametrize(
    ("entry", "key"),
    [
        ("hidden_units: [64, 64]", "hidden_layers"),
        ("hidden_layers: {pi: [64], vf: [64]}", "critic_layers"),
    ],
)
def test_widths_in_their_style_point_to_our_lists(refusal, entry, key):
    message = refusal(f"behaviors: {{A: {{network_settings: {{{entry}}}}}}}")
    assert message.endswith(f"network_settings.{key}.")


def test_a_whole_entry_of_the_zoo_is_recognised(refusal):
    message = refusal("CartPole-v1: {n_envs: 8, n_timesteps: !!float 1e5, policy: MlpPolicy}")
    assert "CartPole-v1: unknown key. This looks like an entry of the RL Zoo." in message


def test_a_near_miss_of_a_plugins_key_wins_over_a_hint(refusal, registry):
    @attrs.frozen
    class Settings:
        epochs: int = 1

    registry.trainer("table", Settings, "table:Trainer")
    assert refusal(hyperparameter("table", "n_epochs: 2")).endswith("Did you mean 'epochs'?")
