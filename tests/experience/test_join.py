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
EVENT = st.tuples(st.integers(0, 2), STATUSES, st.booleans(), st.booleans())
NO_COLUMNS = np.zeros((1, 0), np.float32)


@given(st.lists(EVENT, min_size=1, max_size=30))
def test_joining_the_parts_gives_the_rollout_that_was_never_cut(events):
    whole = Recorder(SPEC)
    pieces = Recorder(SPEC)
    parts = []
    playing = set()
    for tick, (slot, status, masked, cut) in enumerate(events):
        agents = Agents(
            slot=np.array([slot]),
            arena=np.array([0]),
            team=np.array([0]),
            group=np.array([0]),
            obs=(np.float32([[tick]]),),
            mask=np.array([[True, False]]) if masked else None,
            reward=np.float32([tick]),
            group_reward=np.float32([-tick]),
            status=np.int8([status]),
        )
        follows = np.array([slot in playing])
        if status == DECIDING:
            decision = (Actions(NO_COLUMNS, np.array([[tick % 2]])), np.float32([-tick]))
            playing.add(slot)
        else:
            decision = None
            playing.discard(slot)
        for recorder in (whole, pieces):
            recorder.add(agents, follows, tick, NO_COLUMNS, decision)
        if cut or tick == len(events) - 1:
            parts.append(pieces.cut())

    np.testing.assert_equal(attrs.asdict(Rollout.join(parts)), attrs.asdict(whole.cut()))
