"""The deciding agents in a checkpoint, against which a replayed episode is checked."""

import attrs
import numpy as np

from sparring.envs.protocol import Agents
from sparring.specs import State


def agents_to_state(agents: Agents) -> State:
    """Return the columns by name."""
    return attrs.asdict(agents, recurse=False)


def agents_from_state(state: State) -> Agents:
    """Undo `agents_to_state`."""
    columns = {**state, "obs": tuple(state["obs"])}
    return Agents(**columns)


def same_agents(one: Agents, other: Agents) -> bool:
    """Say whether the same agents have the same masks, rewards and observations."""
    ones = [one.slot, one.mask, one.reward, *one.obs]
    others = [other.slot, other.mask, other.reward, *other.obs]
    return all(map(np.array_equal, ones, others))  # type: ignore[arg-type]
