"""Statistics of a run, and the writers that show and store them.

Start with `writer.py`, which defines a `StatsWriter` and what it is given. `reporter.py` gathers
each trainer's values into summaries and hands them to the writers. The built-in writers are in
`progress.py` (the terminal), `jsonl.py` (metrics.jsonl), `events.py` (TensorBoard),
`wandb_writer.py` and `mlflow_writer.py`.
"""

from sparring.stats.histogram import Histogram
from sparring.stats.reporter import Reporter
from sparring.stats.writer import StatsWriter, Status, Summary, WriterContext

# Public. The other names above are for the core alone.
__all__ = ["Histogram", "StatsWriter", "Status", "Summary", "WriterContext"]
