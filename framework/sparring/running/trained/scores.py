"""What `sparring.evaluate` returns."""

import math

import attrs
import numpy as np

from sparring.running.scoring import success_rate
from sparring.training import Episodes

CONFIDENCE = 0.95


@attrs.frozen
class ScoredEpisode:
    """One agent's episode in an `Evaluation`.

    Attributes:
        reward: The sum of its rewards and its group's, as the env paid them before any wrapper.
        length: How many decisions it made.
        success: What `is_success` said in its last info, or None if that had none.
    """

    reward: float
    length: int
    success: bool | None


@attrs.frozen(kw_only=True)
class Evaluation:
    """How an agent did in some episodes.

    Attributes:
        mean_reward: The mean of the episodes' rewards.
        interval: The 95% confidence interval of that mean, by Student's t. It is about this agent,
            and says nothing of other training seeds. With one episode it is infinite.
        std_reward: The standard deviation of the rewards.
        mean_length: The mean number of decisions.
        success_rate: The share of the episodes that ended with `is_success` true. It is None if the
            env gave that field at no episode's end.
        steps: How many steps the agent had been trained for.
        episodes: The episodes. A game has one for each agent that the policy played.
    """

    mean_reward: float
    interval: tuple[float, float]
    std_reward: float
    mean_length: float
    success_rate: float | None
    steps: int
    episodes: tuple[ScoredEpisode, ...] = attrs.field(repr=lambda each: f"({len(each)} episodes)")


def evaluation_of(episodes: Episodes, steps: int, games: int) -> Evaluation:
    """Sum up the episodes of this many games."""
    rewards = episodes.reward + episodes.group_reward
    mean = float(rewards.mean())
    # The agents of one game share their luck, so only the games count as independent.
    count = min(games, len(rewards))
    margin = math.inf
    if count > 1:
        margin = _student_quantile(count - 1) * float(rewards.std(ddof=1)) / math.sqrt(count)

    successes = [None if math.isnan(each) else bool(each) for each in episodes.success]
    return Evaluation(
        mean_reward=mean,
        interval=(mean - margin, mean + margin),
        std_reward=float(rewards.std()),
        mean_length=float(episodes.length.mean()),
        success_rate=success_rate(episodes),
        steps=steps,
        episodes=tuple(map(ScoredEpisode, rewards.tolist(), episodes.length.tolist(), successes)),
    )


def _student_quantile(freedom: int) -> float:
    """The t within which `CONFIDENCE` of the distribution lies.

    With t = sqrt(freedom) tan(angle), the density of the angle is cos(angle)^(freedom - 1).
    """
    edges = np.linspace(0, math.pi / 2, 20_001)
    density = np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1)
    angle = np.interp(CONFIDENCE, density.cumsum() / density.sum(), edges[1:])
    return math.sqrt(freedom) * math.tan(angle)
