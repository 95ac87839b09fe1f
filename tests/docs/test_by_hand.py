"""The program of the tutorial runs as it is printed, and does what the page says."""

import re
from pathlib import Path

import sparring
from sparring.algorithms.ppo import PPOTrainer

PAGE = Path(__file__).parents[2] / "docs" / "tutorials" / "by-hand.md"


def test_a_loop_written_by_hand_learns_alone_and_by_self_play(capsys):
    program = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    names = {}
    exec(program, names)

    rewards = [float(text) for text in re.findall(r"reward +([\d.]+)", capsys.readouterr().out)]
    assert rewards[0] < 30
    assert max(rewards) > 200

    ghost = names["ghost"]
    assert isinstance(ghost, sparring.GhostTrainer)
    assert isinstance(ghost.trainer, PPOTrainer)
    assert len(ghost.window) == 1 + 20_000 // 5_000  # The first is the untrained policy.
    assert names["rating"] > 100
    assert not Path("results").exists()
