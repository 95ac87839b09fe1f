import pytest

from sparring.config import dump_config

CONFIG = "environment:\n  type: gymnasium\n  id: FrozenLake-v1\n  args:\n    key: {}\n"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *[(text, ", which counts as true. Write false,") for text in ("no", "No", "OFF")],
        *[(text, ". Write true,") for text in ("yes", "on", "True,")],
        ("false# A comment.", ", which counts as true. Write false,"),
        ("None", ". Write null,"),
        ("inf", ". Write .inf,"),
        ("\N{MINUS SIGN}1", ". Write -1,"),
        ("8;", ". Write 8,"),
        ("0,5", ". Write a number without commas"),
        ("(4, 4)", ". Write [4, 4],"),
    ],
)
def test_free_form_text_that_looks_like_another_value_draws_a_warning(load, caplog, text, advice):
    config = load(CONFIG.format(text))
    assert config.environment.settings.args == {"key": text}
    assert f"c.yaml:5: environment.args.key: {text!r} is read as text{advice}" in caplog.text

    # A run's stored config keeps the text, in quotes.
    caplog.clear()
    assert load(dump_config(config)) == config
    assert not caplog.text


@pytest.mark.parametrize("text", ["'no'", "!!str off", "false", "none", "4x4", "y", "1:30", "C#"])
def test_text_in_quotes_and_plain_words_draw_none(load, caplog, text):
    load(CONFIG.format(text))
    assert not caplog.text


def test_the_warning_reaches_into_lists_and_flags(load, caplog):
    load(CONFIG.format("[{deep: off}]"), "environment.args.other=no")
    assert "c.yaml:5: environment.args.key.0.deep: 'off' is read as text" in caplog.text
    assert "--set: environment.args.other: 'no' is read as text" in caplog.text


def test_free_form_keys_that_mean_the_same_are_refused(refusal):
    assert "args.key: two of its keys mean the same" in refusal(CONFIG.format("{1: a, 01: b}"))
