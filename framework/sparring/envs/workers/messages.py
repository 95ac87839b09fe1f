"""What the trainer and a worker say to each other.

A request is the pickled pair of a method's name and its arguments. The methods are those of
the worker's server. A reply is the pickled pair of one of the kinds below and its content. All are
plain tuples, since some are sent at every step.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from sparring.specs import Side

# The kinds of reply that answer a request.
DONE = "done"  # The content is what the method returned.
FAILED = "failed"  # The content is a `Failure`.
# The kinds that may come before the answer, any number of times.
LOG = "log"  # The content is a log record's level and message.
BUSY = "busy"  # There is no content. It only restarts the timeout.

# An error's type if it is one of Sparring's, its message, and a traceback.
Failure: TypeAlias = tuple[type[Exception] | None, str, str]

# The rows of a shared table that one worker has filled: the first, how many, whether any of
# them has a mask, and whether they have an `own_reward`. Last comes their `info`, which has no
# place in the table since its fields may change.
Span: TypeAlias = tuple[int, int, bool, bool, Mapping[str, Any]]

# One worker's part of a Step: the spans of its ended and of its deciding agents, both by behavior,
# and the fields of each finished game's `Result`, which are quicker to send as a tuple.
FinishedGame: TypeAlias = tuple[int, Mapping[int, float], Mapping[int, tuple[Side, float]]]
StepReport: TypeAlias = tuple[dict[str, Span], dict[str, Span], list[FinishedGame]]
