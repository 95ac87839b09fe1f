import pytest

from sparring.training import ShuffledRows, warm_up_then_decay


def test_each_epoch_has_every_row_once_in_an_order_of_its_own():
    first, second = ShuffledRows(20, seed=0).take(40).reshape(2, 20).tolist()
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second
    assert first != ShuffledRows(20, seed=1).take(20).tolist()


def test_rows_go_on_after_a_resume_as_they_would_have():
    rows = ShuffledRows(5, seed=0)
    resumed = ShuffledRows(5, seed=0)
    rows.take(7)
    resumed.load_state_dict(rows.state_dict())
    assert resumed.take(6).tolist() == ShuffledRows(5, seed=0).take(13)[7:].tolist()


@pytest.mark.parametrize(
    ("schedule", "late"), [("constant", 1), ("linear", 0.25), ("inverse_sqrt", 0.5)]
)
def test_the_rate_rises_to_its_peak_and_then_follows_the_schedule(schedule, late):
    rates = [
        warm_up_then_decay(schedule, 1.0, steps, warmup_steps=10, max_steps=50)
        for steps in (4, 10, 40)
    ]
    assert rates == pytest.approx([0.5, 1, late])
