import pytest

import sparring

TINY = {
    "trainer_type": "chess",
    "hyperparameters": {"batch_size": 16, "num_heads": 2, "warmup_steps": 64},
    "network_settings": {"hidden_units": 16, "num_layers": 1},
    "max_steps": 64,
}
THREE_GAMES = """\
[Event "One"]
[Result "1-0"]
[WhiteElo "2500"]
[BlackElo "1500"]

1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 4. Qxf7# 1-0

[Event "Two"]
[Result "0-1"]
[WhiteElo "?"]
[BlackElo "2100"]

1. f3 e5 2. g4 Qh4# 0-1

[Event "Three"]
[Result "1/2-1/2"]

1. d4 d5 1/2-1/2
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "sparring" / "chess"


@pytest.fixture
def pgn(tmp_path):
    """Games of 7, 4 and 2 plies, won by White, won by Black and drawn."""
    (tmp_path / "games").mkdir()
    (tmp_path / "games" / "three.pgn").write_text(THREE_GAMES)
    return tmp_path / "games" / "three.pgn"


@pytest.fixture
def train(tmp_path):
    """Train a tiny network. `keys` are laid over the behavior's entry."""

    def train(run_id="run", resume=False, force=False, **keys):
        return sparring.train(
            {"behaviors": {"chess": TINY}, "stats_writers": []},
            overrides={"behaviors.chess": keys},
            results_dir=tmp_path,
            run_id=run_id,
            seed=1,
            resume=resume,
            force=force,
        )

    return train


@pytest.fixture
def run(train, pgn):
    """A run whose games are gone, since playing may not need them."""
    path = train(hyperparameters={"games": str(pgn)}).path
    pgn.unlink()
    return path
