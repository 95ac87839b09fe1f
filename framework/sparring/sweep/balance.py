"""The metric `balance`, which no trial logs: it is measured on each finished trial, and kept."""

import json
import logging
from pathlib import Path
from typing import Any

from sparring.report.runs import RunLog
from sparring.sweep.folder import SweepRecord

logger = logging.getLogger("sparring")

BALANCE = "balance"
RECORD = "balance.json"  # In a trial's folder.
VERSION = 1
SUBJECT = "the seats"  # Stands where a trainer's name does for other metrics.
METHOD = "A trial's score is the best seat's share of the points, less the worst seat's."


def measure_trials(folder: Path, record: SweepRecord) -> None:
    """Let the agent of each finished trial play itself, unless it has since it last trained."""
    from sparring.discovery import discover
    from sparring.running.trained.levels.stored_game import StoredGame
    from sparring.storage import atomic_file
    from sparring.tools.balance.command import play_at_full_strength
    from sparring.tools.balance.findings import results_of

    registry = discover()
    for name, _, seed in record.trials():
        if record.status(folder, name) != "finished":
            continue
        game = StoredGame(folder / name, registry)
        game.require_rivals("--metric balance")
        steps = sum(saved.steps for saved in game.saved.values())
        if steps in _read_curve(folder / name):
            continue

        logger.info("Measuring the balance of %s.", name)
        played = play_at_full_strength(game, None, seed)
        found = {"version": VERSION, "steps": steps, **results_of(played, game.teams, game.mixes)}
        with atomic_file(folder / name / RECORD) as file:
            file.write(json.dumps(found, indent=2).encode())


def add_balance(run: Path, log: RunLog) -> None:
    """Put what was measured into a trial's log, as a curve of one point."""
    if curve := _read_curve(run):
        log.curves[BALANCE] = {SUBJECT: curve}


def _read_curve(run: Path) -> dict[int, float]:
    path = run / RECORD
    if not path.is_file():
        return {}
    from sparring.storage.json_record import read_json_record  # Its package imports torch.

    def parse(data: dict[str, Any]) -> dict[int, float]:
        return {int(data["steps"]): float(data["gap"])}

    return read_json_record(path, VERSION, parse, "Delete it, and run the sweep again.")
