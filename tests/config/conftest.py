import textwrap

import pytest

from sparring.config import load_config
from sparring.discovery import discover
from sparring.errors import TrainerConfigError


@pytest.fixture
def registry():
    """A fresh one for each test, since some register components of their own."""
    return discover()


@pytest.fixture
def load(registry, tmp_path, monkeypatch):
    """Load YAML text or bytes from `c.yaml` in the working directory."""
    monkeypatch.chdir(tmp_path)

    def load(content, *overrides):
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        (tmp_path / "c.yaml").write_bytes(content)
        return load_config("c.yaml", registry, overrides)

    return load


@pytest.fixture
def refusal(load):
    """The message with which a file is refused."""

    def refusal(content, *overrides):
        with pytest.raises(TrainerConfigError) as error:
            load(content, *overrides)
        return str(error.value)

    return refusal


@pytest.fixture
def behavior(load):
    """The settings of a behavior, given as the inside of a flow mapping."""
    return lambda keys: load(f"behaviors: {{A: {{{keys}}}}}").behaviors["A"]
