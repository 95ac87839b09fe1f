"""The files in which a sweep leaves its results."""

import importlib.util
import json
import logging
from pathlib import Path

from sparring.installing import pip_command
from sparring.sweep.folder import SweepRecord
from sparring.sweep.results import SweepResults, read_results
from sparring.sweep.schedule import write_atomically

logger = logging.getLogger("sparring")


def write_results(folder: Path, record: SweepRecord) -> SweepResults:
    """Rank the settings, and write results.json and report.html."""
    results = read_results(folder, record)
    write_atomically(folder / "results.json", to_json(results))
    if record.settings:
        _write_page(results)
    return results


def to_json(results: SweepResults) -> str:
    """The text of results.json."""
    return json.dumps(results.to_plain(), indent=2)


def _write_page(results: SweepResults) -> None:
    """Write report.html, or say what to install for it."""
    can_draw = all(importlib.util.find_spec(library) for library in ("matplotlib", "jinja2"))
    if not can_draw:
        install = pip_command("sparring[report]")
        logger.info("`sparring report %s` draws the curves, after: %s", results.folder, install)
        return

    from sparring.sweep.page import render_sweep

    page = results.folder / "report.html"
    write_atomically(page, render_sweep(results))
    logger.info("Wrote %s. Open it in a browser: %s", page, page.absolute().as_uri())
