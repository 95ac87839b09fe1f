import pytest

from sparring.builtin.writers import sparring_register
from sparring.config import Choice
from sparring.registry import Registry
from sparring.stats import Reporter


@pytest.fixture
def reporter(tmp_path):
    """Makes a reporter with the named writers.

    It has a trainer `a`, which is summarized after every 10 of its 1,000 steps.
    """
    registry = Registry()
    made = []
    sparring_register(registry)

    def make(*writers, folder=tmp_path, steps=0, text="seed: 1"):
        components = [registry.get("stats_writer", name) for name in writers]
        choices = [Choice(component, component.settings()) for component in components]
        stats = Reporter(choices, folder, text)
        stats.register("a", steps, max_steps=1000, summary_freq=10)
        made.append(stats)
        return stats

    yield make
    for each in made:
        each.close()
