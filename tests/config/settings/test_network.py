"""The keys that give a network's widths."""

import pytest

from sparring.config.plain import dump_config


def file(keys):
    return f"behaviors: {{A: {{{keys}}}}}"


def in_signal(keys):
    return f"reward_signals: {{rnd: {{network_settings: {{{keys}}}}}}}"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("network_settings: {hidden_layers: [64, 0, -1]}", "hidden_layers: must list a width of"),
        ("network_settings: {critic_layers: [0]}", "critic_layers: must list a width of"),
        ("network_settings: {hidden_layers: 64}", "hidden_layers: expected a list"),
        ("network_settings: {hidden_layers: [8, 1.5]}", "hidden_layers.1: expected a whole"),
        ("network_settings: {critic_layers: [8, 1], layer_norm: true}", "give a constant"),
        (in_signal("hidden_layers: []"), "hidden_layers needs at least one width"),
    ],
)
def test_bad_widths_get_one_message(refusal, keys, reason):
    (message,) = refusal(file(keys)).splitlines()
    assert reason in message


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ("network_settings: {hidden_layers: [8], num_layers: 3}", "num_layers"),
        (in_signal("hidden_layers: [8], num_layers: 0"), "num_layers"),
        (in_signal("critic_layers: [8]"), "critic_layers"),
        (
            "network_settings: {critic_layers: [8]}, hyperparameters: {shared_critic: true}",
            "critic_layers",
        ),
    ],
)
def test_a_key_without_effect_gets_a_notice(load, caplog, keys, key):
    load(file(keys))
    (message,) = caplog.messages
    assert f"network_settings.{key}: has no effect" in message


@pytest.mark.parametrize(
    "keys",
    [
        "network_settings: {hidden_layers: [8, 4, 2], critic_layers: [], layer_norm: true}",
        "network_settings: {hidden_layers: [8, 4, 2], num_layers: 3}",
        "network_settings: {hidden_layers: [8]}, hyperparameters: {shared_critic: true}",
        in_signal("hidden_layers: [8]"),
    ],
)
def test_a_stored_config_is_read_again_without_a_warning(load, caplog, keys):
    config = load(file(keys))
    assert load(dump_config(config)) == config
    assert caplog.messages == []
