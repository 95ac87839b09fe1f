"""Sweeps over seeds and settings. A launcher plugin needs only these names, which import no torch."""

from sparring.sweep.launcher import Launcher
from sparring.sweep.trial import Trial

__all__ = ["Launcher", "Trial"]
