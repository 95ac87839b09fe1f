"""One HTML page about one or more runs."""

from sparring.report.page import GENERATOR, render_page
from sparring.report.runs import read_runs

__all__ = ["GENERATOR", "read_runs", "render_page"]
