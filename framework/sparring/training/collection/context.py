"""What a collector type is built from."""

from collections.abc import Callable, Mapping

import attrs

from sparring.config import Sampler
from sparring.training.collection.collector import Collector


@attrs.frozen(kw_only=True)
class CollectorContext:
    """What the target of a collector type gets after its own settings.

    A collector type plays a run's episodes somewhere else, such as on a cluster. It does so by
    opening ordinary `Collector`s there.

    Attributes:
        samplers: The environment parameters of the present lessons, by name.
        open: `open(index, samplers)` builds one `Collector`, with an env of its own and seeds that
            depend on `index`. It can be pickled and called in any process. If a plugin is missing
            there, it raises a `TrainerConfigError` that names it.
    """

    samplers: Mapping[str, Sampler]
    open: Callable[[int, Mapping[str, Sampler]], Collector]
