import json
import re
import sys
from pathlib import Path

import pytest

REWARD = "Environment/Cumulative Reward"
GROUP_REWARD = "Environment/Group Cumulative Reward"
GRID = ("--grid", "behaviors.pole.time_horizon=1,2")
HOSTILE = "<script>alert(1)</script>"


def test_a_score_is_the_mean_of_the_last_tenth_and_the_best_setting_comes_first(sweep, launcher):
    def script(setting, seed):
        level = int(setting[-1]) * [10, 20, 40, 1000][seed]
        return [
            {"step": 90, REWARD: level + 500},
            {"step": 95, REWARD: level - 1},
            {"step": 100, REWARD: level + 1},
        ]

    launcher.script = script
    results = json.loads(sweep(*GRID, "--seeds", 4, "--json").out)
    assert results == json.loads(Path("results/pole-sweep/results.json").read_text())
    assert (results["version"], results["metric"]) == (1, REWARD)
    assert results["settings"][0] == {
        "name": "time_horizon=2",
        "values": {"behaviors.pole.time_horizon": 2},
        "trainer": "pole",
        "scores": {"0": 20, "1": 40, "2": 80, "3": 2000},
        "iqm": 60,
        "low": 20,  # Three or four of four draws are the same seed with probability 13/256.
        "high": 2000,
    }

    table = sweep(*GRID, "--seeds", 4).out.splitlines()[2:5]
    assert [line.split() for line in table] == [
        ["time_horizon", "IQM", "95%", "interval", "Seeds"],
        ["2", "60", "20", "to", "2000", "4", "of", "4"],
        ["1", "30", "10", "to", "1000", "4", "of", "4"],
    ]


@pytest.mark.parametrize(
    ("tags", "metric", "best"),
    [
        ([REWARD, "Self-play/Rating", "Self-play/Rating High"], "Self-play/Rating", 2),
        ([REWARD, "Self-play/Rating", "Self-play/Exploitability"], "Self-play/Exploitability", 1),
        (["Evaluation/Loss", "Evaluation/Solved", "Losses/Loss"], "Evaluation/Solved", 2),
        (["Losses/Loss", "Time/Seconds"], "Losses/Loss", 1),
    ],
)
def test_the_default_metric_suits_the_kind_of_run(sweep, launcher, tags, metric, best):
    launcher.script = lambda setting, seed: [{"step": 1, **dict.fromkeys(tags, int(setting[-1]))}]
    results = json.loads(sweep(*GRID, "--seeds", 1, "--json").out)
    assert (results["metric"], results["settings"][0]["name"]) == (metric, f"time_horizon={best}")
    assert results["settings"][0]["low"] is None  # One seed has no interval.


def test_the_default_metric_is_one_that_every_setting_has(sweep, launcher):
    extra = {"time_horizon=1": {"Self-play/Exploitability": 0}, "time_horizon=2": {}}
    launcher.script = lambda setting, seed: [{"step": 1, "Self-play/Rating": 0, **extra[setting]}]
    assert json.loads(sweep(*GRID, "--seeds", 1, "--json").out)["metric"] == "Self-play/Rating"


@pytest.mark.parametrize(("paid", "metric"), [(0, REWARD), (1, GROUP_REWARD)])
def test_a_group_reward_that_is_never_paid_ranks_nothing(sweep, launcher, paid, metric):
    launcher.script = lambda setting, seed: [{"step": 1, GROUP_REWARD: paid * seed, REWARD: 5}]
    assert json.loads(sweep("--seeds", 2, "--json").out)["metric"] == metric


def test_a_misspelt_metric_costs_no_training(sweep, launcher):
    assert f"no training: {REWARD}" in sweep("--metric", "reward", status=2).err
    assert REWARD in sweep("--metric", REWARD).out
    assert len(launcher.started) == 5


def test_each_behavior_is_ranked_apart_and_only_finite_values_give_a_score(sweep, launcher):
    rewards = {"pole": [1, 3], "cart": [5, None], "pole-exploiter-1": [9, 9]}  # By seed.

    def script(setting, seed):
        return [{"trainer": name, "step": 1, REWARD: rewards[name][seed]} for name in rewards]

    launcher.script = script
    rows = json.loads(sweep("--seeds", 2, "--json").out)["settings"]
    found = [(row["trainer"], row["iqm"], len(row["scores"])) for row in rows]
    assert found == [("pole", 2, 2), ("cart", 5, 1)]


def test_the_page_shows_the_ranking_and_the_failures_and_keeps_text_as_text(command, launcher):
    def script(setting, seed):
        if "script" in setting:
            return HOSTILE
        return [{"step": step + seed, REWARD: 4 * seed} for step in (50, 100)]

    launcher.script = script
    grid = f"environment.id=CartPole-v1,'{HOSTILE}'"
    command("sweep", "pole.yaml", "--launcher", "scripted", "--grid", grid, "--seeds", 3, status=1)
    page = Path("results/pole-sweep/report.html").read_text()
    assert "<script" not in page
    assert page.count("&lt;script&gt;alert(1)") == 1 + 3  # Its row, and each seed's error.
    assert all(text in page for text in ("<b>4</b>", "0 to 8", "3 of 6", "0 of 3"))
    assert re.findall(r'"dot" title="(.*?)" style="left: (.*?)%', page) == [
        ("seed 0: 0", "0.0"),
        ("seed 1: 4", "50.0"),
        ("seed 2: 8", "100.0"),
    ]
    command("report", "results/pole-sweep")
    assert Path("report.html").read_text() == page
    assert "Give it alone" in command("report", "results/pole-sweep", "results", status=2).err


def test_a_sweep_in_which_all_failed_still_reports(command, launcher):
    launcher.script = lambda setting, seed: "No luck."
    printed = command("sweep", "pole.yaml", "--launcher", "scripted", status=1)
    assert "5 of 5 trials failed" in printed.err
    assert "No luck." in Path("results/pole-sweep/report.html").read_text()


def test_without_the_drawing_libraries_there_is_still_a_table(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    printed = sweep()
    assert "5 of 5" in printed.out
    assert "pip install 'sparring[report]'" in printed.err
