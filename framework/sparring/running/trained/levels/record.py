"""Keeps calibrated levels in the run's folder, by the weights that they were found for."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cattrs

from sparring.config import to_plain
from sparring.errors import SparringError
from sparring.running.trained.levels.calibration import calibrate
from sparring.running.trained.levels.level import FULL_STRENGTH, LEVELS, Level
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.storage import atomic_file, run_of
from sparring.storage.json_record import read_json_record

logger = logging.getLogger("sparring")

RECORD = "levels.json"
VERSION = 1

Entries = dict[str, dict[int, Level]]  # By a digest of the weights, and then by number.


def level_of(game: StoredGame, number: int) -> Level:
    """One level. Full strength needs no calibration."""
    return game.candidates[0] if number == FULL_STRENGTH else levels_of(game)[number]


def levels_of(game: StoredGame) -> Mapping[int, Level]:
    """The stored levels of these weights. If there are none, they are calibrated and stored.

    Raises:
        InputError: The record is damaged or has a newer format, or the game has no rivals.
    """
    run = run_of(game.source)
    if run is None:
        return calibrate(game)
    path = run / RECORD
    digest = _digest(game)
    if found := _read(path).get(digest):
        return found

    levels = calibrate(game)
    entries = {**_read(path), digest: levels}  # Another process may have added some meanwhile.
    content = {"version": VERSION, "weights": cattrs.unstructure(entries, Entries)}
    try:
        with atomic_file(path) as file:
            file.write(json.dumps(content, indent=2).encode())
    except SparringError as error:
        logger.warning("The levels will be calibrated again next time. %s", error)
    return levels


def _read(path: Path) -> Entries:
    if not path.is_file():
        return {}
    return read_json_record(path, VERSION, _parse, "Delete it, and the levels are found anew.")


def _parse(data: Mapping[str, Any]) -> Entries:
    entries = cattrs.structure(data["weights"], Entries)
    return {key: {number: found[number] for number in LEVELS} for key, found in entries.items()}


def _digest(game: StoredGame) -> str:
    """It also covers the env's section, since levels hold for one set of rules."""
    digest = hashlib.sha256(json.dumps(to_plain(game.config)["environment"]).encode())
    for behavior in sorted(game.policies):
        for tensor in game.policies[behavior].state_dict().values():
            digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()[:16]
