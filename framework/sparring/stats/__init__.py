"""Statistics of a run, and the writers that show and store them."""

from sparring.stats.histogram import Histogram
from sparring.stats.reporter import Reporter
from sparring.stats.writer import StatsWriter, Status, Summary, WriterContext

# Public. The other names above are for the core alone.
__all__ = ["Histogram", "StatsWriter", "Status", "Summary", "WriterContext"]
