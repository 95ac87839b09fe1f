import json
import math

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sparring.errors import SparringError
from sparring.storage import read_state, write_state

REWARD = "Environment/Cumulative Reward"


def rows(folder):
    """The rows of metrics.jsonl, without the values that depend on the clock."""
    found = []
    for line in (folder / "metrics.jsonl").read_text().splitlines():
        row = json.loads(line, parse_constant=pytest.fail)
        found.append({key: value for key, value in row.items() if not key.startswith("Time/")})
    return found


def events(folder):
    return EventAccumulator(str(folder / "a"), size_guidance={"histograms": 0}).Reload()


def play(stats, first, last):
    for steps in range(first, last + 1, 3):
        stats.add("a", {REWARD: [steps, steps / 7]})
        stats.tick("a", steps, {"Self-play/ELO": 1200 + steps})


def test_a_summary_holds_means_over_elements_and_the_latest_readings(reporter, tmp_path):
    stats = reporter("jsonl")
    loss = torch.ones(1, requires_grad=True)
    stats.add("a", {"x": np.array([1, 2, 3]), "loss": loss, "none": []})
    stats.tick("a", 6, {"rating": 1})
    stats.add("a", {"x": 10, "loss": np.float32(2)})
    stats.tick("a", 12, {"rating": torch.tensor(5)})
    assert rows(tmp_path) == [
        {"version": 1, "trainer": "a", "step": 12, "x": 16 / 4, "loss": 1.5, "rating": 5}
    ]


def test_one_summary_is_written_for_each_crossing_and_one_at_the_finish(reporter, tmp_path):
    stats = reporter("jsonl")
    for steps in (9, 10, 10, 19, 45, 47):
        stats.add("a", {"x": steps})
        stats.tick("a", steps, {})
    stats.finish()
    stats.finish()
    means = [(row["step"], row["x"]) for row in rows(tmp_path)]
    assert means == [(10, 9.5), (45, (10 + 19 + 45) / 3), (47, 47)]


def test_a_late_trainer_has_its_own_period(reporter, tmp_path):
    stats = reporter("jsonl")
    stats.add("a", {"x": 1})
    stats.register("b", 0, None, 2)
    stats.tick("b", 2, {})
    assert rows(tmp_path) == [{"version": 1, "trainer": "b", "step": 2}]


def test_latest_remembers_a_tag_that_the_last_period_lacked(reporter):
    stats = reporter()
    stats.add("a", {"x": 1})
    stats.tick("a", 10, {})
    stats.tick("a", 20, {"rating": 3})
    assert stats.latest("a") == {"x": 1, "rating": 3}


def test_rows_stay_strict_json_whatever_the_tags(reporter, tmp_path):
    stats = reporter("jsonl", "tensorboard")
    stats.add("a", {REWARD: [math.nan], "x": math.inf, "step": 0.5})
    stats.tick("a", 10, {})
    assert rows(tmp_path) == [{"version": 1, "trainer": "a", "step": 10, REWARD: None, "x": None}]


def test_tensorboard_reads_scalars_histograms_and_the_configuration(reporter, tmp_path):
    stats = reporter("tensorboard")
    stats.add("a", {REWARD: [-1, 1, 1, 3]})
    stats.tick("a", 10, {})
    log = events(tmp_path)
    assert [(event.step, event.value) for event in log.Scalars(REWARD)] == [(10, 1)]
    histogram = log.Histograms(f"{REWARD}_hist")[0].histogram_value
    assert (histogram.min, histogram.max) == (-1, 3)
    assert (histogram.num, histogram.sum) == (4, 4)
    assert histogram.bucket == [1, 0, 2, 0, 1]
    assert log.Tensors("Hyperparameters")[0].tensor_proto.string_val == [b"    seed: 1"]


@pytest.mark.parametrize("saved_at", [0, 6, 15])
def test_a_killed_and_resumed_run_logs_what_an_unbroken_one_does(reporter, tmp_path, saved_at):
    whole = tmp_path / "whole"
    broken = tmp_path / "broken"
    play(reporter("jsonl", "tensorboard", folder=whole), 3, 60)

    killed = reporter("jsonl", "tensorboard", folder=broken)
    play(killed, 3, saved_at)
    write_state(tmp_path / "state", killed.state_dict(), "test")
    play(killed, saved_at + 3, 45)
    for path in (broken / "metrics.jsonl", *broken.glob("a/events*")):
        path.write_bytes(path.read_bytes()[:-5])  # Killed in the middle of a row.

    resumed = reporter("jsonl", "tensorboard", folder=broken, steps=saved_at)
    resumed.load_state_dict(read_state(tmp_path / "state", "test") if saved_at else None)
    play(resumed, saved_at + 3, 60)

    def logged(folder):
        log = events(folder)
        return {
            "rows": rows(folder),
            "reward steps": [event.step for event in log.Scalars(REWARD)],
            "config steps": [event.step for event in log.Tensors("Hyperparameters")],
            "histograms": [event.histogram_value for event in log.Histograms(f"{REWARD}_hist")],
        }

    assert logged(broken) == logged(whole)
    assert logged(broken)["reward steps"] == [12, 21, 30, 42, 51, 60]
    assert logged(broken)["config steps"] == [12]


def test_a_log_survives_a_resume_in_which_its_writer_was_off(reporter, tmp_path):
    first = reporter("jsonl")
    first.tick("a", 10, {})
    second = reporter(steps=10)
    second.load_state_dict(first.state_dict())
    reporter("jsonl", steps=10).load_state_dict(second.state_dict())
    assert len(rows(tmp_path)) == 1


def test_nothing_is_written_before_a_summary_or_without_a_folder(reporter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stats = reporter("jsonl", "tensorboard")
    stats.load_state_dict(None)
    stats.add("a", {"x": 1})
    stats.close()
    play(reporter("jsonl", "tensorboard", folder=None), 3, 30)
    assert not list(tmp_path.iterdir())


def test_a_log_that_cannot_be_written_stops_the_run_with_the_cause(reporter, tmp_path):
    (tmp_path / "metrics.jsonl").mkdir()
    with pytest.raises(SparringError, match=r"jsonl log cannot be written.*metrics\.jsonl"):
        reporter("jsonl").tick("a", 10, {})
