"""Noticing a run that would go round for ever, since none of its trainers counts a step."""

from collections.abc import Mapping

from sparring.errors import SparringError
from sparring.training import Harvest, OnlineTrainer, Plan, Trainer

# A trainer may wait for whole episodes and ask for no rows, so this must outlast any episode.
MOST_IDLE_ROUNDS = 1000


class StallGuard:
    """Counts the rounds since any trainer's `steps` last rose."""

    def __init__(self, trainers: Mapping[str, Trainer]) -> None:
        self._trainers = trainers
        self._most_steps = self._total_steps()
        self._idle_rounds = 0

    def see_round(self, plan: Plan, harvest: Harvest) -> None:
        """Take a round after its updates, and raise a `SparringError` if the run has stalled."""
        steps = self._total_steps()
        if steps > self._most_steps:
            self._most_steps = steps
            self._idle_rounds = 0
            return

        gathering = [name for name in plan.rows if name not in harvest.rollouts]
        is_gathering = any(harvest.decisions.get(name) for name in gathering)
        # A scene may have no agents for a while, and a cluster no machines.
        is_waiting = bool(plan.actors or not self._trainers) and not harvest.decisions
        if is_gathering or is_waiting:
            return
        self._idle_rounds += 1
        if self._idle_rounds >= MOST_IDLE_ROUNDS:
            raise SparringError(self._explain(plan, harvest))

    def _total_steps(self) -> int:
        return sum(trainer.steps for trainer in self._trainers.values())

    def _explain(self, plan: Plan, harvest: Harvest) -> str:
        unfinished = [trainer for trainer in self._trainers.values() if trainer.progress < 1]
        learners = [trainer for trainer in unfinished if trainer.name in plan.rows]
        trainer = (learners or unfinished)[0]
        if not isinstance(trainer, OnlineTrainer):
            cause = "Its `update` must add to `steps`."
        elif trainer.name not in plan.rows:
            cause = "Its plan asks for no rows under its name, and it adds nothing to `steps`."
        elif trainer.name in harvest.rollouts:
            cause = "It gets its rows, and its `observe` must add them to `steps`."
        else:
            cause = "Its plan asks for rows, but the environment never lets its agents decide."
        return (
            f"{trainer.name} has stood at step {trainer.steps:,} for {MOST_IDLE_ROUNDS:,} rounds, "
            f"so the run would never end. {cause}"
        )
