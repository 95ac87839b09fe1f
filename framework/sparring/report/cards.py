"""What the card at the top of the page says about a run: facts, headline figures and warnings."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from sparring.report.curves import EXPLOITABILITY, RATING, SCORE, SECONDS, TIMES_PAR, LinesByTag
from sparring.report.figures import Line, short_number
from sparring.report.runs import RunLog

if TYPE_CHECKING:
    from sparring.selfplay import Standings

MAX_TILES = 5


@attrs.frozen
class Tile:
    """A headline figure, with its name above it and a detail below."""

    label: str
    value: str
    detail: str = ""


@attrs.frozen
class Alert:
    """One kind of self-play warning.

    Attributes:
        span: How often it held, and when it last did.
        text: Its newest message.
        current: Whether it held at the newest measurement.
    """

    span: str
    text: str
    current: bool


def facts_of(run: RunLog) -> list[str]:
    """The run's env, trainer types, steps, duration and seed, as far as they are known."""
    facts = [run.game, _trainer_types(run)]
    if run.steps:
        facts.append(f"{short_number(sum(run.steps.values()))} steps")
    facts.append(_duration(run))
    if seed := run.settings.get("env_settings.seed"):
        facts.append(f"seed {seed}")
    return [fact for fact in facts if fact]


def unfinished_badge(run: RunLog) -> str | None:
    """How far the run has come, unless every trainer has reached its `max_steps`."""
    done = 0
    wanted = 0
    for trainer, steps in run.steps.items():
        max_steps = run.setting(trainer, "max_steps") or ""
        if max_steps.isdecimal():
            done += min(steps, int(max_steps))
            wanted += int(max_steps)
    if done >= wanted:
        return None
    return f"unfinished: {100 * done // wanted}%"


def tiles_of(lines: LinesByTag, standings: "Standings | None") -> list[Tile]:
    """The newest value of each figure that says how good the agent is."""
    tiles = []
    for place, tag in enumerate(_headline_tags(lines, standings)):
        own_lines = lines.get(tag, [])
        for line in own_lines:
            is_dated = tag.startswith(SCORE) and _is_dated(line, lines)
            # An anchor that the agent has outgrown would show how weak it was then.
            if place == 0 or not is_dated:
                tiles.append(_tile(tag, line, name_line=len(own_lines) > 1, is_dated=is_dated))
    return tiles[:MAX_TILES]


def exploit_tiles(run: RunLog) -> list[Tile]:
    """What a best response gains, if that was measured."""
    found = run.exploit
    if found is None:
        return []
    if found.gain_high < 0:
        return [Tile("Best response gains", "unknown", "the response was too weak")]
    interval = f"{found.gain_low:z.3f} to {found.gain_high:z.3f}"
    return [Tile("Best response gains", f"{found.gain:z.3f}", interval)]


def alerts_of(standings: "Standings") -> list[Alert]:
    """An alert for each kind of warning that has held, in the order in which they first did."""
    history = standings.history
    held_at: dict[str, list] = {}  # The measurements, by kind of warning.
    for measurement in history:
        for kind in measurement.warnings:
            held_at.setdefault(kind, []).append(measurement)

    alerts = []
    for kind, measurements in held_at.items():
        last = measurements[-1]
        how_often = f"At {len(measurements)} of {len(history)} measurements"
        span = f"{how_often}, last at {short_number(last.steps)} steps"
        alerts.append(Alert(span, last.warnings[kind], current=last is history[-1]))
    return alerts


def remarks_of(run: RunLog) -> list[str]:
    """What a reader must know to take the headline figures rightly."""
    if run.standings is None:
        return _exploit_remarks(run)
    from sparring.selfplay.measuring.diagnosis import unknown_strength

    remarks = [*_exploit_remarks(run)] if run.exploit else [unknown_strength(run.standings)]
    if _trainer_types(run) == "alphazero":
        remarks.append(
            "In these games the network draws its moves without a search. To measure it with one, "
            "use sparring tournament --simulations."
        )
    return [remark.replace("`", "") for remark in remarks if remark]


def _exploit_remarks(run: RunLog) -> list[str]:
    found = run.exploit
    if found is None:
        return []
    steps = sum(found.agent_steps.values())
    agent = "agent's likeliest moves" if found.deterministic else "agent"
    seats = ", ".join(f"{seat.gain:z.3f}" for seat in found.seats)
    trend = "still" if found.still_rising else "not clearly"
    remark = (
        f"A fresh best response was trained in each seat against the {agent} at "
        f"{short_number(steps)} steps. By seat, it gained {seats} over the agent's own result. "
        f"That is a lower bound on the exploitability, and it was {trend} rising."
    )
    if found.gain_high < 0:
        remark += " A response that plays worse than the agent shows nothing. Give it more time."
    if any(run.steps.get(name, 0) > then for name, then in found.agent_steps.items()):
        remark += " The run has trained on since."
    return [remark]


def _trainer_types(run: RunLog) -> str:
    types = [run.setting(trainer, "trainer_type") for trainer in run.steps]
    distinct = dict.fromkeys(name for name in types if name)
    return ", ".join(distinct)


def _duration(run: RunLog) -> str:
    """The longest time that a trainer logged, in a unit that suits it. Empty if there is none."""
    times: list[float] = []
    for curve in run.curves.get(SECONDS, {}).values():
        times += [value for value in curve.values() if value >= 0]
    if not times:
        return ""

    seconds = max(times)
    if seconds >= 2 * 3600:
        return _with_unit(seconds / 3600, "h")
    if seconds >= 2 * 60:
        return _with_unit(seconds / 60, "min")
    return _with_unit(seconds, "s")


def _with_unit(amount: float, unit: str) -> str:
    decimals = 1 if amount < 10 else 0
    return f"{amount:.{decimals}f} {unit}"


def _headline_tags(lines: LinesByTag, standings: "Standings | None") -> list[str]:
    scores = [tag for tag in lines if tag.startswith(SCORE)]
    if standings is not None:
        from sparring.selfplay.measuring.diagnosis import newest_results

        strongest_first = [SCORE + anchor for anchor in newest_results(standings)]
        scores = list(dict.fromkeys(strongest_first + scores))
    # In self-play the reward says little, since the opponent improves too. A rating flatters, as it
    # is counted from the weakest anchor.
    against_par = [TIMES_PAR + tag.removeprefix(SCORE) for tag in scores[:1]]
    strength = [*scores[:1], *against_par, EXPLOITABILITY, RATING, *scores[1:]]
    if any(tag in lines for tag in strength):
        return strength
    evaluations = [tag for tag in lines if tag.startswith("Evaluation/")]
    return ["Environment/Cumulative Reward", *evaluations, "Environment/Episode Length"]


def _last_point(line: Line) -> int:
    return int(np.flatnonzero(np.isfinite(line.values))[-1])


def _is_dated(score: Line, lines: LinesByTag) -> bool:
    """Whether the same trainer has since been measured against another anchor alone."""
    last_steps = [
        line.steps[_last_point(line)]
        for tag, own_lines in lines.items()
        for line in own_lines
        if tag.startswith(SCORE) and line.pen == score.pen
    ]
    return bool(score.steps[_last_point(score)] < max(last_steps))


def _tile(tag: str, line: Line, name_line: bool, is_dated: bool) -> Tile:
    """The last finite value of a line. With `name_line`, the detail says whose line it is."""
    last = _last_point(line)
    spec = _format_spec(tag)

    details = [line.pen.label] if name_line else []
    if line.band is not None:
        low, high = (end[last] for end in line.band)
        if np.isfinite(low) and np.isfinite(high):
            details.append(f"{low:{spec}} to {high:{spec}}")
    if is_dated or not details:
        details.append(f"at {short_number(line.steps[last])} steps")

    return Tile(
        label=tag.removeprefix("Self-play/").removeprefix("Environment/"),
        value=f"{line.values[last]:{spec}}",
        detail=", ".join(details),
    )


def _format_spec(tag: str) -> str:
    if tag.startswith(SCORE):
        return ".0%"
    if tag == RATING:
        return "+z.0f"
    if tag == EXPLOITABILITY:
        return ".3f"
    if tag.startswith(TIMES_PAR):
        return ".2f"
    return ".4g"
