import json
import logging
import re
import types

import pytest

import sparring
from sparring.stats.stopwatch import Stopwatch


def test_seconds_inside_a_phase_count_for_the_inner_one_alone(monkeypatch):
    times = iter([0.0, 1.0, 4.0, 10.0])
    clock = types.SimpleNamespace(perf_counter=lambda: next(times))
    monkeypatch.setattr("sparring.stats.stopwatch.time", clock)
    timed = Stopwatch()
    with timed("learning"):
        with pytest.raises(KeyError), timed("measuring"):
            raise KeyError
        timed.credit("env", 2.0)
    assert timed.seconds == {"learning": 10 - 3 - 2, "measuring": 4 - 1, "env": 2}


def test_shares_are_ranked_and_leave_out_what_rounds_to_nothing():
    timed = Stopwatch()
    assert timed.shares() == ""
    timed.seconds = {"acting": 249.0, "saving": 1.0, "learning": 750.0}
    assert timed.shares() == "learning 75%, acting 25%"


def test_a_run_logs_its_phases_and_goes_on_counting_after_a_resume(tmp_path, caplog):
    behavior = {
        "hyperparameters": {"batch_size": 32, "buffer_size": 32},
        "network_settings": {"hidden_units": 4},
        "summary_freq": 32,
        "checkpoint_interval": 32,
        "evaluation": {"interval": 32, "episodes": 1},
    }
    environment = {"type": "gymnasium", "id": "sparring.testing:Discrete"}
    config = {
        "environment": environment,
        "behaviors": {"toy": behavior},
        "stats_writers": ["jsonl"],
    }
    caplog.set_level(logging.INFO, "sparring")
    for steps in (128, 160):
        changes = {"behaviors.toy.max_steps": steps}
        run = sparring.train(
            config, results_dir=tmp_path, seed=1, resume=steps > 128, overrides=changes
        )

    rows = [json.loads(line) for line in (run.path / "metrics.jsonl").read_text().splitlines()]
    phases = ("Env", "Acting", "Learning", "Measuring", "Saving")
    tags = {f"Time/{phase} Seconds" for phase in phases}
    time_tags = {tag for tag in rows[-1] if tag.startswith("Time/")}
    assert time_tags == tags | {"Time/Seconds", "Time/Steps Per Second"}
    assert rows[-1]["step"] >= 160
    for tag in tags:
        totals = [row.get(tag, 0.0) for row in rows]
        assert totals == sorted(totals)
        assert totals[-1] > 0
    for row in rows:  # No second is counted twice.
        assert sum(row.get(tag, 0.0) for tag in tags) <= row["Time/Seconds"]
    share = r"(env|acting|learning|measuring|saving) \d+%"
    assert re.search(rf"Time went to {share}(, {share})*\.$", caplog.messages[-1])
