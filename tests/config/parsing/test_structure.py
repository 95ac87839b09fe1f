"""A plugin's settings class may use any of these types."""

import enum
from pathlib import Path
from typing import Any, Literal

import attrs
import pytest

from sparring.config import (
    dump_config,
    from_plain,
    load_config,
    missing_files,
    require_files,
    to_plain,
)
from sparring.errors import TrainerConfigError


class Colour(enum.Enum):
    RED = "red"
    DARK_BLUE = "navy"


@attrs.frozen(kw_only=True)
class Inner:
    size: int = 1


@attrs.frozen(kw_only=True)
class Everything:
    whole: int = attrs.field(default=1, validator=attrs.validators.ge(0))
    real: float = 1.0
    flag: bool = False
    text: str = ""
    path: Path | None = attrs.field(default=None, metadata={"must_exist": True})
    mode: Literal["fast", "none"] = "fast"
    colour: Colour = Colour.RED
    either: int | str | None = None
    nested_or_name: Inner | str = ""
    sizes: tuple[int, ...] = ()
    pair: tuple[str, float] = ("", 0.0)
    names: list[str] = attrs.field(factory=list)
    by_number: dict[int, Inner] = attrs.field(factory=dict)
    free: Any = None
    inner: Inner
    twice: int = attrs.Factory(lambda self: 2 * self.whole, takes_self=True)
    limit: int = attrs.field(default=10**9)
    old: int = attrs.field(default=0, metadata={"notice": "has no effect"})

    @limit.validator
    def _above_whole(self, _, value):
        if value < self.whole:
            raise ValueError("limit is below whole")


@pytest.fixture
def registry(registry):
    registry.environment("all", Everything, "nowhere:nothing")
    return registry


def file(key, text):
    return f"environment:\n  type: all\n  {key}: {text}\n"


SPELLINGS_OF_500000 = ("5.0e5", "5e5", "500_000", "+500000", "500000.0", "'5e5'")

# The key, what is written under it, and what that is read as.
ACCEPTED = [
    *[("whole", text, 500000) for text in SPELLINGS_OF_500000],
    ("whole", "010", 10),
    ("real", "1e-4", 0.0001),
    ("real", "3", 3.0),
    ("real", "!!float 1e-4", 0.0001),
    *[("flag", text, True) for text in ("true", "True", "TRUE", "yes", "on")],
    *[("text", text, text) for text in ("no", "010", "1.50", "None")],
    ("text", "'1e-4'", "1e-4"),
    *[("path", text, None) for text in ("null", "None", "~", "")],
    ("path", "a/b", Path("a/b")),
    ("mode", "NONE", "none"),
    ("colour", "Navy", Colour.DARK_BLUE),
    ("colour", "dark_blue", Colour.DARK_BLUE),
    ("either", "1e3", 1000),
    ("either", "'12'", "12"),
    ("either", "'None'", "None"),
    ("either", "auto", "auto"),
    ("nested_or_name", "{size: 2}", Inner(size=2)),
    ("sizes", "[1, 2e1]", (1, 20)),
    ("pair", "[1, 1]", ("1", 1.0)),
    ("names", "[--level, 3]", ["--level", "3"]),
    ("by_number", "{3: {size: 2}}", {3: Inner(size=2)}),
    ("free", "{a: 1e-4, b: no, c: 010, d: 1:30}", {"a": 0.0001, "b": "no", "c": 10, "d": "1:30"}),
    ("free", "{1: [True, '1e-4', ~]}", {1: [True, "1e-4", None]}),
]


@pytest.mark.parametrize(("key", "text", "expected"), ACCEPTED)
def test_a_value_is_read_by_its_fields_type_and_survives_a_dump(
    load, registry, key, text, expected
):
    config = load(file(key, text))
    assert repr(getattr(config.environment.settings, key)) == repr(expected)
    assert load(dump_config(config)) == config
    assert load_config(to_plain(config), registry) == config


# The key, what is written under it, and a part of the message.
REFUSED = [
    ("whole", "3.9", "expected a whole number, not '3.9'"),
    ("whole", "true", "expected a whole number"),
    ("whole", "1e400", "of ordinary size"),
    ("whole", "1:30", "expected a whole number"),
    ("whole", "-1", "must be >= 0, not -1"),
    ("real", ".nan", "expected a number"),
    ("real", "0,5", "expected a number"),
    ("flag", "'false'", "expected true or false, not the text 'false'"),
    ("flag", "flase", "expected true or false"),
    ("text", "null", "expected text, not nothing"),
    ("mode", "fsat", "Did you mean 'fast'?"),
    ("mode", "null", "expected one of fast, none"),
    ("either", "[1]", "expected a whole number or text, not a list"),
    ("sizes", "'128'", "expected a list"),
    ("pair", "[a]", "expected a list of 2 values"),
    ("by_number", "{1: {}, 01: {}}", "two of its keys mean the same"),
    ("inner", "size:3", "Put a space after the colon"),
    ("limit", "0", "limit is below whole"),
    ("wohle", "1", "unknown key. Did you mean 'whole'?"),
]


@pytest.mark.parametrize(("key", "text", "reason"), REFUSED)
def test_a_wrong_value_is_refused_with_its_file_line_and_key(refusal, key, text, reason):
    message = refusal(file(key, text))
    assert message.startswith(f"c.yaml:3: environment.{key}: ")
    assert reason in message


def test_a_union_reports_the_problem_inside_the_member_that_fits(refusal):
    assert "nested_or_name.sise: unknown key" in refusal(file("nested_or_name", "{sise: 2}"))


def test_a_derived_default_follows_the_written_value(load):
    assert load(file("whole", "4")).environment.settings.twice == 8


def test_a_key_without_effect_gets_a_notice_only_when_it_is_changed(load, caplog):
    load(file("old", "0"))
    load(file("old", "1"))
    assert caplog.messages == ["c.yaml:3: environment.old: has no effect."]


def test_a_path_is_looked_for_in_the_working_directory_and_then_beside_the_config(
    registry, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("sub/results").mkdir(parents=True)
    text = file("path", "data") + "checkpoint_settings: {results_dir: results}"
    Path("sub/c.yaml").write_text(text)
    Path("sub/data").touch()

    config = load_config("sub/c.yaml", registry)
    assert config.environment.settings.path == tmp_path / "sub/data"
    assert config.checkpoint_settings.results_dir == Path("results")  # Output never moves.

    Path("data").touch()
    assert load_config("sub/c.yaml", registry).environment.settings.path == Path("data")


def test_an_absent_file_is_named_with_its_key(load):
    assert not list(missing_files(load(file("path", "c.yaml"))))
    message = r"environment\.path: there is no file or folder 'gone'"
    with pytest.raises(TrainerConfigError, match=message):
        require_files(load(file("path", "gone")))


def test_an_object_is_no_config_value(registry):
    with pytest.raises(TrainerConfigError, match=r"saved: free: .* not a set"):
        from_plain({"free": {1}}, Everything, registry, "saved")
