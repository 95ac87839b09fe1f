"""Measures what an env pays beneath its wrappers, so that scores are in the env's own units."""

import contextlib
import math
from collections.abc import Callable, Collection, Hashable
from typing import Any

import attrs

from sparring.envs.base.answers import one_number
from sparring.envs.base.wrappers import may_change_rewards, wrapper_chain
from sparring.envs.notices import logger


class Tap:
    """Stands in for the `step` of one layer of an env, and sums the rewards that pass.

    It replaces the method and adds no layer, since a wrapper may reach into the one beneath it.
    This class suits a layer with one agent, whose key is 0.

    Attributes:
        totals: By agent, the sum since the last `clear`.
        is_sound: Whether each of those rewards was one finite number. If not, it takes a wrapper
            to make a reward of them, as in an env with several objectives.
    """

    def __init__(self, layer: Any) -> None:
        self._step = layer.step
        self.totals: dict[Any, Any] = {}
        self.is_sound = True

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        answer = self._step(*arguments, **keywords)
        try:
            self._note(answer)
        except (TypeError, LookupError, AttributeError):  # The layer has some API of its own.
            self.is_sound = False
        return answer

    def clear(self) -> None:
        """Start new sums."""
        self.totals = {}
        self.is_sound = True

    def restart(self) -> None:
        """Start a new episode."""
        self.clear()

    def _note(self, answer: Any) -> None:
        self._add(0, answer[1])

    def _add(self, agent: Hashable, value: Any) -> None:
        reward = one_number(value)
        if reward is None or not math.isfinite(reward):
            self.is_sound = False
        else:
            self.totals[agent] = self.totals.get(agent, 0.0) + reward


@attrs.frozen
class Metering:
    """What the config says about measuring.

    Attributes:
        scores: The key `environment.scores`.
        listed: The classes and functions under `environment.wrappers`.
    """

    scores: str | None
    listed: Collection[Any]


class RewardMeter:
    """The taps of one env object: one on the env itself, and one beneath each doubtful wrapper.

    Attributes:
        wrappers: The names of the wrappers that may change rewards. Without any, nothing is tapped.
    """

    def __init__(
        self, env: Any, metering: Metering, make_tap: Callable[[Any], Tap | None] = Tap
    ) -> None:
        self._env = env
        self._metering = metering
        self._make_tap = make_tap
        self._taps: list[Tap] = []
        self.wrappers: list[str] = []
        self.restart()

    def restart(self) -> None:
        """Call it after each reset, in which a wrapper may have put another env beneath itself."""
        *wrappers, innermost = wrapper_chain(self._env, self._metering.listed)
        self.wrappers = []
        tapped = {id(innermost): innermost}
        beneath = innermost
        for wrapper in reversed(wrappers):
            if may_change_rewards(wrapper):
                self.wrappers.append(type(wrapper).__name__)
                tapped[id(beneath)] = beneath
            beneath = wrapper

        self._taps = []
        if self.wrappers:
            for layer in tapped.values():
                self._attach(layer)

    def take(self) -> dict[Any, float] | None:
        """Return the innermost sound rewards since the last call, by agent, or None."""
        totals = next((tap.totals for tap in self._taps if tap.is_sound), None)
        for tap in self._taps:
            tap.clear()
        return totals

    def _attach(self, layer: Any) -> None:
        with contextlib.suppress(AttributeError):  # A class from C takes no new attribute.
            known = vars(layer).get("step") if hasattr(layer, "__dict__") else None
            tap = known if isinstance(known, Tap) else self._make_tap(layer)
            if tap is not None:
                layer.step = tap
                tap.restart()
                self._taps.append(tap)


class UnitsNotice:
    """Says once which units the scores have, at the first game in which that matters."""

    def __init__(self, wrappers: Collection[str], scores: str | None) -> None:
        self._wrappers = " or ".join(dict.fromkeys(wrappers))
        self._scores = scores
        self._is_due = scores != "own"

    def compare(self, own: float, paid: float) -> None:
        """Take one agent's return, as the env paid it and as the wrappers did."""
        if not self._is_due or math.isclose(own, paid, rel_tol=1e-4, abs_tol=1e-6):
            return
        self._is_due = False
        change = (
            f"The wrapper {self._wrappers} changes the rewards. "
            f"A return of {own:.4g} became {paid:.4g}."
        )
        if self._scores == "wrapped":
            logger.info("%s Scores count the changed rewards, as environment.scores says.", change)
            return
        logger.warning(
            "%s Agents learn from the changed rewards, and scores count the env's own. "
            "Set environment.scores to `own` to confirm this, or to `wrapped` for the others.",
            change,
        )
