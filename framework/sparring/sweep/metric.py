"""Which statistic ranks a sweep's settings, and in which direction."""

from collections.abc import Sequence

from sparring.config.parsing.nodes import suggest
from sparring.errors import InputError
from sparring.report.runs import RunLog
from sparring.sweep.balance import BALANCE

GROUP_REWARD = "Environment/Group Cumulative Reward"
# The starts of the tags that may be the default, best first. In self-play the reward says little,
# since the opponent improves too.
DEFAULT_METRICS = (
    "Self-play/Exploitability",
    "Self-play/Rating",
    "Evaluation/Mean Reward",
    GROUP_REWARD,
    "Environment/Cumulative Reward",
    "Evaluation/",
    "Losses/",
)


def choose_metric(wanted: str | None, logs: Sequence[RunLog]) -> str | None:
    """Return the tag `wanted`, or by default the most telling one in the finished trials' logs.

    Raises:
        InputError: The trials have logged statistics, and `wanted` is not among them.
    """
    logged: set[str] = set()
    for log in logs:
        logged.update(log.curves)
    tags = sorted(logged)

    if wanted is not None and tags and wanted not in tags:
        raise InputError(
            f"--metric: no trial has logged {wanted!r}.{suggest(wanted, tags)} The trials are "
            f"kept, so the same command with one of these costs no training: {', '.join(tags)}."
        )
    return wanted or _default_metric(tags, logs)


def lower_is_better(tag: str) -> bool:
    """Whether the statistic is one to minimize."""
    return tag == BALANCE or "loss" in tag.lower() or "exploitability" in tag.lower()


def _default_metric(tags: list[str], logs: Sequence[RunLog]) -> str | None:
    # Many envs have groups, and pay only their members.
    if not any(_pays_groups(log) for log in logs):
        tags = [tag for tag in tags if tag != GROUP_REWARD]
    # Within a trainer's own evaluation, a score says more than a loss.
    tags = sorted(tags, key=lower_is_better)

    candidates = []
    for prefix in DEFAULT_METRICS:
        candidates += [tag for tag in tags if tag.startswith(prefix)]

    # A tag that every trial has compares them all, but a training loss stays the last resort.
    for tag in candidates:
        in_every_log = all(tag in log.curves for log in logs)
        if in_every_log and not tag.startswith("Losses/"):
            return tag
    return candidates[0] if candidates else None


def _pays_groups(log: RunLog) -> bool:
    by_trainer = log.curves.get(GROUP_REWARD, {})
    return any(any(curve.values()) for curve in by_trainer.values())
