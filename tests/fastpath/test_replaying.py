import numpy as np
import pytest
import torch

from sparring.fastpath import fed, recording
from sparring.fastpath.recording import Recording
from sparring.fastpath.replaying import record


def test_a_replay_draws_its_fed_data_anew():
    numbers = iter([1.0, 2.0])

    def compute():
        three_alike = fed(lambda: np.full(3, next(numbers), np.float32))
        return (torch.from_numpy(three_alike) * 10 + torch.ones(3)).sum()

    result, replay = record(compute)
    assert result == 3 * 11
    replay()
    assert result == 3 * 21


@pytest.mark.parametrize(
    "code",
    [
        lambda x: x + torch.from_numpy(np.ones(2)),
        lambda x: x * float(x[0]),
        lambda x: x[x > 0],
        torch.rand_like,
    ],
)
def test_code_that_cannot_be_repeated_runs_once_and_gives_no_replay(code):
    values = torch.ones(2)
    result, replay = record(lambda: code(values))
    assert result.shape == (2,)
    assert replay is None


def test_a_recording_gives_up_beyond_its_share_of_memory(monkeypatch):
    monkeypatch.setattr(recording, "MOST_BYTES", 8)
    with Recording() as watched:
        values = torch.ones(2)
        assert watched.repeatable
        values + 1
    assert not watched.repeatable


def test_a_view_that_turns_out_to_be_a_copy_is_not_repeated():
    with torch.inference_mode():  # Only here does `reshape` reach a recording as one kernel.
        values = torch.ones(2, 3)
        with Recording() as watched:
            values.reshape(-1)
            assert watched.repeatable
            values.T.reshape(-1)
    assert not watched.repeatable
