"""Two lanes give what one gives, whatever the schedule."""

import threading

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.fastpath import buffers, replaying, scheduling
from sparring.fastpath.lanes import BoundTurn, run_lanes
from sparring.training.threads import helper_thread

OPERATIONS = {
    "add": torch.add,
    "product": lambda one, other: (one @ other).tanh(),
    "add in place": lambda one, other: one.add_(other.sin()),
    "write a row": lambda one, other: (one[0].copy_(other[1].clone()), one)[1],
    "noise": lambda one, other: one + torch.rand(4, 4),
}
PROGRAMS = st.lists(
    st.tuples(st.sampled_from(sorted(OPERATIONS)), st.integers(0, 30), st.integers(0, 30)),
    min_size=1,
    max_size=25,
)


@pytest.fixture(scope="module", autouse=True)
def lanes_at_any_size():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduling, "LEAST_SAVING", -(10**6))
        patch.setattr(scheduling, "HANDOVER_TIME", 0)
        patch.setattr(buffers, "SHARED_FROM_BYTES", 16)
        scheduling._schedule.cache_clear()
        yield
    scheduling._schedule.cache_clear()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(PROGRAMS)
def test_any_program_gives_the_same_in_two_lanes(program):
    def three_runs(replayed):
        torch.manual_seed(0)
        state = [torch.rand(4, 4), torch.rand(4, 4)]

        def compute():
            values = list(state)
            for name, first, second in program:
                operands = values[first % len(values)], values[second % len(values)]
                values.append(OPERATIONS[name](*operands))
            return [values[-1] + values[len(values) // 2]]

        if replayed:
            recorded = replaying.record(compute, helper=helper_thread("test"))
            results = recorded.results
            recorded.replay()
            recorded.replay()
        else:
            results = [compute() for _ in range(3)][-1]
        return [tensor.tolist() for tensor in (*results, *state)]

    with torch.random.fork_rng():
        assert three_runs(replayed=True) == three_runs(replayed=False)


@pytest.mark.parametrize("failing_lane", [0, 1])
def test_a_fault_in_one_lane_stops_the_other_at_its_next_wait(failing_lane):
    done = []
    failing = [BoundTurn(lambda: 1 / 0, waits=False, signals=True)]
    waiting = [BoundTurn(lambda: done.append("step"), waits=True, signals=False)]
    lanes = [waiting, failing] if failing_lane else [failing, waiting]
    with pytest.raises(ZeroDivisionError):
        run_lanes(*lanes, helper_thread("test"))
    assert not done


@pytest.mark.parametrize("trainer_type", ["ppo", "sac"])
def test_a_narrow_network_learns_the_same_on_two_threads(tmp_path, trainer_type):
    def train(threads):
        behavior = {
            "trainer_type": trainer_type,
            "hyperparameters": {"batch_size": 16, "buffer_size": 64},
            "network_settings": {"hidden_units": 16},
            "max_steps": 128,
        }
        config = {
            "environment": {"type": "gymnasium", "id": "sparring.testing:Hybrid", "copies": 4},
            "behaviors": {"toy": behavior},
            "torch_settings": {"threads": threads},
            "stats_writers": [],
        }
        return sparring.train(config, results_dir=tmp_path, seed=1, force=True).trainers["toy"]

    alone = train(threads=1)
    earlier_threads = set(threading.enumerate())
    in_lanes = train(threads=2)
    new_threads = set(threading.enumerate()) - earlier_threads
    assert "sparring-lane_0" in {thread.name for thread in new_threads}
    assert all(map(torch.equal, alone.network.parameters(), in_lanes.network.parameters()))
