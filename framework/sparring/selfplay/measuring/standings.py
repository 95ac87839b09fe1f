"""What has been measured in a run, and reading it back."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import attrs

from sparring.selfplay.measuring.placings import Placings
from sparring.selfplay.measuring.ratings import Rating, fit_ratings
from sparring.selfplay.measuring.table import Table, Tally
from sparring.specs import State
from sparring.storage import read_run_state

KEPT_MEASUREMENTS = 48


@attrs.frozen(kw_only=True)
class Measurement:
    """What was measured at one moment of a run.

    In a game of several behaviors, their policies at that moment count as one player.

    Attributes:
        snapshots: For each behavior, the name of the snapshot that was measured.
        steps: The steps of all main trainers together.
        anchors: The results against each anchor, by the team that the run played for. An anchor is
            a fixed opponent that serves as a yardstick.
        exploitability: What a best response gains against the policies, as a mean over the seats.
            It is 0 at an equilibrium, and None if it was not computed.
        warnings: The message of each warning that held, under `"cycle"` or `"regression"`.
        placings: Among more than two teams, how the run finished against a table of each anchor, by
            its team. Each entry has `games`, `win_share` and `mean_place`.
    """

    snapshots: Mapping[str, str]
    steps: int
    anchors: Mapping[str, Mapping[int, Tally]]
    exploitability: float | None = None
    warnings: Mapping[str, str] = attrs.field(factory=dict)
    placings: Mapping[str, Mapping[int, Placings]] = attrs.field(factory=dict)

    @property
    def name(self) -> str:
        """This player's name in the table: the names of its snapshots, joined by ` + `."""
        return " + ".join(self.snapshots.values())


@attrs.define
class Standings:
    """The measurements of a run, and the games that were played for them.

    Attributes:
        history: The measurements, oldest first. At most 48 are kept.
        table: The results of their games, against the anchors and against each other.
    """

    history: list[Measurement] = attrs.field(factory=list)
    table: Table = attrs.field(factory=Table)

    @property
    def anchor(self) -> str:
        """The player that is rated 0: the first anchor, or without any the untrained policy."""
        untrained = self.history[0].name
        return next(iter(self.history[-1].anchors), untrained)

    @property
    def players(self) -> list[str]:
        """The names of the anchors, and then those of the run's own players, oldest first."""
        anchors: list[str] = []
        for measurement in self.history:
            anchors += [anchor for anchor in measurement.anchors if anchor not in anchors]
        return anchors + [measurement.name for measurement in self.history]

    def ratings(self) -> dict[str, Rating]:
        """Fit ratings to the whole table, so that later games refine the earlier players' too.

        Returns:
            The rating of `anchor` and of every player that games link to it, by name.
        """
        return fit_ratings(self.table, self.anchor)

    def add(self, measurement: Measurement, keep: Collection[str]) -> None:
        """Append a measurement. If the history is full, drop one from where they lie closest.

        The games of the dropped measurement leave the table with it.

        Args:
            measurement: The newest measurement.
            keep: The names of the measurements that must stay, beside the first and the last.
        """
        self.history.append(measurement)
        if len(self.history) > KEPT_MEASUREMENTS:
            dropped = self.history.pop(most_crowded(self.history, keep))
            self.table.remove(dropped.name)

    def to_dict(self) -> State:
        """Turn the standings into plain data.

        Returns:
            What `from_dict` takes.
        """
        return {
            "history": [attrs.asdict(measurement) for measurement in self.history],
            "table": self.table.rows(),
        }

    @classmethod
    def from_dict(cls, data: State) -> "Standings":
        """Build standings from plain data.

        Args:
            data: What `to_dict` returned.

        Returns:
            Standings with the same history and the same games.
        """
        history = [_measurement_from_dict(entry) for entry in data["history"]]
        return cls(history, Table(data["table"]))


def read_standings(run: str | Path) -> Standings | None:
    """Read what a self-play run has measured.

    Args:
        run: The run's folder.

    Returns:
        The standings as of its newest checkpoint, or None if it has measured nothing.

    Raises:
        CheckpointError: The run's state is in a format that this version cannot read. A file that
            is merely damaged is passed over for the one before it.
    """
    run_state = read_run_state(run) or {}
    league = run_state.get("league")
    if not league:
        return None
    standings = Standings.from_dict(league["referee"]["standings"])
    return standings if standings.history else None


def most_crowded(entries: Sequence[Measurement], keep: Collection[str] = ()) -> int:
    """The index of the entry whose loss leaves the smallest gap. Never the first or the last."""
    inner = [index for index in range(1, len(entries) - 1) if entries[index].name not in keep]
    return min(inner, key=lambda index: entries[index + 1].steps - entries[index - 1].steps)


def _measurement_from_dict(entry: State) -> Measurement:
    anchors = {}
    for anchor, by_team in entry["anchors"].items():
        anchors[anchor] = {team: Tally(**counts) for team, counts in by_team.items()}
    placings = {}
    for anchor, by_team in entry.get("placings", {}).items():
        placings[anchor] = {team: Placings(**counts) for team, counts in by_team.items()}
    fields = {**entry, "anchors": anchors, "placings": placings}
    return Measurement(**fields)
