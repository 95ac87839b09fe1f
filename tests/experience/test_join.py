import attrs
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sparring.envs import (
    DECIDING,
    TERMINATED,
    TRUNCATED,
    Actions,
    ActionSpec,
    Agents,
    BehaviorSpec,
    ObservationSpec,
)
from sparring.experience import Recorder, Rollout

SPEC = BehaviorSpec([ObservationSpec("tick", (1,))], ActionSpec(branches=(2,)))
STATUSES = st.sampled_from([DECIDING, DECIDING, TERMINATED, TRUNCATED])
# A slot, what it does, whether it has a mask, and whether a cut comes next.
EVENTS = st.lists(
    st.tuples(st.integers(0, 2), STATUSES, st.booleans(), st.booleans()), min_size=1, max_size=30
)


@given(EVENTS)
def test_joining_the_parts_gives_the_rollout_that_was_never_cut(events):
    whole = Recorder(SPEC)
    pieces = Recorder(SPEC)
    parts = []
    playing = set()
    zero = np.zeros(1, np.int64)
    no_memory = np.zeros((1, 0), np.float32)
    for tick, (slot, status, masked, cut) in enumerate(events):
        obs = (np.float32([[tick]]),)
        reward = np.float32([tick])
        mask = np.array([[True, False]]) if masked else None
        agents = Agents(
            np.array([slot]), zero, zero, zero, obs, mask, reward, -reward, np.int8([status])
        )
        decision = None if status else (Actions(no_memory, zero[None] + tick % 2), -reward)
        for recorder in (whole, pieces):
            recorder.add(agents, np.array([slot in playing]), tick, no_memory, decision)
        playing = playing - {slot} if status else playing | {slot}
        if cut or tick == len(events) - 1:
            parts.append(pieces.cut())

    np.testing.assert_equal(attrs.asdict(Rollout.join(parts)), attrs.asdict(whole.cut()))
