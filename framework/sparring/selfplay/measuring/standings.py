"""What has been measured in a run, and reading it back."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import attrs

from sparring.selfplay.measuring.ratings import Rating, fit_ratings
from sparring.selfplay.measuring.table import Table, Tally
from sparring.specs import State
from sparring.storage import read_run_state

KEPT_MEASUREMENTS = 48


@attrs.frozen(kw_only=True)
class Measurement:
    """The run at one moment. In a game of several behaviors, their policies count as one player."""

    snapshots: Mapping[str, str]  # By behavior.
    steps: int  # Of all main trainers together.
    anchors: Mapping[
        str, Mapping[int, Tally]
    ]  # By anchor, then by the team that the run played for.
    exploitability: float | None = None
    warnings: Mapping[str, str] = attrs.field(factory=dict)  # By kind: "cycle" or "regression".

    @property
    def name(self) -> str:
        """As the table calls this player."""
        return " + ".join(self.snapshots.values())


@attrs.define
class Standings:
    history: list[Measurement] = attrs.field(factory=list)  # Oldest first.
    table: Table = attrs.field(factory=Table)

    @property
    def anchor(self) -> str:
        """The player that is rated 0: the first anchor, or without any the untrained policy."""
        return next(iter(self.history[-1].anchors), self.history[0].name)

    @property
    def players(self) -> list[str]:
        """The anchors, then the run's own players, oldest first."""
        anchors = dict.fromkeys(anchor for entry in self.history for anchor in entry.anchors)
        return [*anchors, *(entry.name for entry in self.history)]

    def ratings(self) -> dict[str, Rating]:
        return fit_ratings(self.table, self.anchor)

    def add(self, measurement: Measurement, keep: Collection[str]) -> None:
        """Once the history is full it is thinned evenly, sparing the players in `keep`."""
        self.history.append(measurement)
        if len(self.history) > KEPT_MEASUREMENTS:
            self.table.remove(self.history.pop(most_crowded(self.history, keep)).name)

    def to_dict(self) -> State:
        return {
            "history": [attrs.asdict(entry) for entry in self.history],
            "table": self.table.rows(),
        }

    @classmethod
    def from_dict(cls, data: State) -> "Standings":
        history = []
        for entry in data["history"]:
            anchors = {
                anchor: {team: Tally(**counts) for team, counts in by_team.items()}
                for anchor, by_team in entry["anchors"].items()
            }
            history.append(Measurement(**{**entry, "anchors": anchors}))
        return cls(history, Table(data["table"]))


def most_crowded(entries: Sequence[Measurement], keep: Collection[str] = ()) -> int:
    """The index of the entry whose loss leaves the smallest gap. Never the first or the last."""
    inner = [index for index in range(1, len(entries) - 1) if entries[index].name not in keep]
    return min(inner, key=lambda index: entries[index + 1].steps - entries[index - 1].steps)


def read_standings(run: str | Path) -> Standings | None:
    """As of the run's newest checkpoint. None for a run that has measured nothing."""
    league = (read_run_state(run) or {}).get("league")
    standings = Standings.from_dict(league["referee"]["standings"]) if league else Standings()
    return standings if standings.history else None
