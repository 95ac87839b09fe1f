"""What a collector type is built from."""

from collections.abc import Callable, Mapping

import attrs

from sparring.config import Sampler
from sparring.training.collection.collector import Collector


@attrs.frozen(kw_only=True)
class CollectorContext:
    """What a collector's target gets after its own settings."""

    samplers: Mapping[str, Sampler]  # The present lessons' parameters.
    # open(index, samplers) builds one of many Collectors, with an env and seeds of its own. It can be pickled, and
    # names any plugin that is missing where it is called.
    open: Callable[[int, Mapping[str, Sampler]], Collector]
