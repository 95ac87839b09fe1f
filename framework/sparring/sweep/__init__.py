"""Sweeps: training one config with several seeds and a grid of settings, and comparing them.

A setting is one point of the grid, and a trial is one setting with one seed. Read in this order:
`grid.py` turns flags into configs, `schedule.py` has a `Launcher` run the trials, `folder.py` keeps
the record of them, and `results.py` and `page.py` rank the settings. With `--search`, `space.py`
takes the place of the grid, `search.py` that of the schedule, and `study.py` talks to Optuna.

A launcher plugin needs only the two names below, which import no torch.
"""

from sparring.sweep.launcher import Launcher
from sparring.sweep.trial import Trial

__all__ = ["Launcher", "Trial"]
