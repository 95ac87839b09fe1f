"""The least memory that training needs, worked out from the settings without building anything.

Every figure is a lower bound, so that nothing is refused that could run.
"""

import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import psutil

from sparring.config.settings.behavior import RewardSignalSettings, TrainerSettings, has_policy
from sparring.config.settings.choice import Choice
from sparring.config.settings.network import NetworkSettings, dense_widths
from sparring.config.settings.offpolicy import OffPolicySettings
from sparring.config.settings.run import RunConfig
from sparring.errors import TrainerConfigError
from sparring.specs import BehaviorSpec, shares_frames

FLOAT_BYTES = 4
TRAINING_COPIES = 4  # A weight, its gradient, and Adam's two averages.
ROW_BYTES = 32  # What a step of experience holds beside its observation and memory.
LINK_BYTES = 8  # A replay writes this much of each row at the start, and the rest as it fills.


class Need(NamedTuple):
    """Bytes that grow with a key of a behavior, and what they are for."""

    size: int
    key: str
    purpose: str


def machine_memory() -> int:
    """The bytes of main memory."""
    return psutil.virtual_memory().total


def process_memory() -> int:
    """The bytes that this process can have: the machine's, or fewer under `ulimit -v`."""
    if sys.platform == "win32":
        return machine_memory()
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return machine_memory() if limit == resource.RLIM_INFINITY else min(limit, machine_memory())


def gibibytes(size: int) -> str:
    """A number of bytes, for a message."""
    return f"{size / 2**30:,.1f} GiB"


def least_bytes(config: RunConfig) -> int:
    """What the most demanding behavior of a config needs."""
    totals = [sum(need.size for need in _needs(each)) for each in _entries(config).values()]
    return max(totals, default=0)


def require_memory(config: RunConfig) -> None:
    """Raise `TrainerConfigError` if a behavior cannot be trained here, in whatever env."""
    for place, settings in _entries(config).items():
        require_memory_for(place, settings)


def require_memory_for(
    place: str, settings: TrainerSettings, spec: BehaviorSpec | None = None
) -> None:
    """The same for the behavior at the key `place`. With a `spec`, its observations count too."""
    needs = list(_needs(settings, spec))
    total = sum(need.size for need in needs)
    available = process_memory()
    if total > available:
        largest = max(needs)
        raise TrainerConfigError(
            f"{place}.{largest.key}: training needs at least {gibibytes(total)} of memory, and "
            f"this machine offers {gibibytes(available)}. The largest part is for "
            f"{largest.purpose}. Lower this key."
        )


def _entries(config: RunConfig) -> dict[str, TrainerSettings]:
    entries = {f"behaviors.{name}": settings for name, settings in config.behaviors.items()}
    if config.default_settings:
        entries["default_settings"] = config.default_settings
    return entries


def _needs(settings: TrainerSettings, spec: BehaviorSpec | None = None) -> Iterator[Need]:
    network = settings.network_settings
    hyper = settings.hyperparameters
    reads_network = "hidden_units" in getattr(hyper, "network_keys", ())
    if not (has_policy(settings) or reads_network):
        return

    policy = list(_weights(network, "network_settings"))
    parts = list(policy)
    if network.critic_layers is not None and not getattr(hyper, "shared_critic", False):
        weights = _dense_weights(network.critic_layers)
        parts.append(Need(weights, "network_settings.critic_layers", "the critic's layers"))
    elif getattr(hyper, "shared_critic", None) is False:
        parts += policy  # The critic is built like the policy.
    for name, signal in settings.reward_signals.items():
        if type(signal.settings) is not RewardSignalSettings:  # That one has no network.
            place = f"reward_signals.{name}.network_settings"
            parts += _weights(signal.settings.network_settings, place)
    for part in parts:
        yield part._replace(size=part.size * FLOAT_BYTES * TRAINING_COPIES)

    if self_play := settings.self_play:
        snapshots = min(self_play.window, settings.max_steps // self_play.save_steps)
        size = snapshots * sum(part.size for part in policy) * FLOAT_BYTES
        yield Need(size, "self_play.window", f"{snapshots:,} snapshots")
    yield from _experience_needs(settings, spec)


def _experience_needs(settings: TrainerSettings, spec: BehaviorSpec | None) -> Iterator[Need]:
    """The buffer and a batch, if the trainer has keys of the usual names."""
    network = settings.network_settings
    hyper = settings.hyperparameters
    rows = settings.max_steps  # No more than this are ever gathered.

    buffer_size = getattr(hyper, "buffer_size", None)
    if isinstance(buffer_size, int) and settings.needs_environment:
        rows = min(rows, buffer_size)
        row_bytes = ROW_BYTES + (network.memory.memory_size * FLOAT_BYTES if network.memory else 0)
        is_replay = isinstance(hyper, OffPolicySettings)
        for part in spec.observations if spec else ():
            # A step may add as little as one frame to those that a replay has.
            shape = part.shape[1:] if is_replay and shares_frames(part.shape) else part.shape
            row_bytes += math.prod(shape) * (1 if part.dtype == "uint8" else FLOAT_BYTES)
        size = rows * row_bytes
        if is_replay:
            size += buffer_size * LINK_BYTES
        yield Need(size, "hyperparameters.buffer_size", "the buffer")

    reservoir_size = getattr(hyper, "reservoir_size", None)
    if isinstance(reservoir_size, int) and spec:
        numbers = sum(math.prod(part.shape) for part in spec.observations)
        size = min(settings.max_steps, reservoir_size) * (numbers + spec.actions.choices)
        yield Need(size, "hyperparameters.reservoir_size", "the reservoir")

    batch_size = getattr(hyper, "batch_size", None)
    if isinstance(batch_size, int):
        rows = min(rows, batch_size)
        units = sum(dense_widths(network))
        widths_key = f"network_settings.{_widths_key(network)}"
        key = "hyperparameters.batch_size" if rows > units else widths_key
        yield Need(rows * units * FLOAT_BYTES, key, "the layers' outputs for a batch")


def _weights(network: NetworkSettings, place: str) -> Iterator[Need]:
    """The parts of a network. Here a `size` counts weights."""
    widths = dense_widths(network)
    purpose = "the dense layers"
    if network.hidden_layers is None:
        purpose += f", of which num_layers asks for {network.num_layers:,}"
    yield Need(_dense_weights(widths), f"{place}.{_widths_key(network)}", purpose)

    if network.memory:
        width = network.memory.memory_size // 2
        yield Need(4 * width**2, f"{place}.memory.memory_size", "the LSTM")  # It has four gates.
    for key in ("vector_encoder", "vis_encode_type", "entity_encoder", "policy_head", "value_head"):
        choice = getattr(network, key)
        weights, size_key = _component_weights(choice, network.hidden_units)
        yield Need(weights, f"{place}.{key}.{size_key}", f"the {choice.component.kind}")


def _component_weights(choice: Choice, hidden_units: int) -> tuple[int, str]:
    """The weights of a built-in encoder or head that has a size of its own, and that size's key."""
    own = choice.settings
    match choice.component.kind, choice.type:
        case "encoder", "mlp":
            return _dense_weights([hidden_units] * own.num_layers), "num_layers"
        # With its defaults, this one is chosen even where there are no entities to read.
        case "encoder", "attention" if own != choice.component.settings():
            return own.embedding_size**2, "embedding_size"
        case "encoder", "board":
            cells = own.channels * own.kernel_size**2
            key = "channels" if own.channels >= own.kernel_size else "kernel_size"
            return cells + (own.num_layers - 1) * cells * own.channels, key
        case "head", "hyper":
            return _dense_weights([own.layer_size] * own.num_layers), "layer_size"
    return 0, "type"


def _dense_weights(widths: Sequence[int]) -> int:
    """Those of dense layers between one input and one output."""
    sizes = [1, *widths, 1]
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(sizes))


def _widths_key(network: NetworkSettings) -> str:
    return "hidden_units" if network.hidden_layers is None else "hidden_layers"
