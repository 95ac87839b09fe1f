import json
import struct

import pytest

from sparring.cli import main
from sparring.storage import find_checkpoint

PERIODS = {"scene": "periods"}
SELF_PLAY = {"save_steps": 200, "swap_steps": 100, "team_change": 400, "window": 3}


def evaluate(run, capsys, episodes):
    capsys.readouterr()
    assert main(["evaluate", str(run), "--episodes", str(episodes), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_agents_at_their_own_pace_learn_in_two_players_beside_a_late_behavior(build, quick, capsys):
    plan = PERIODS | {"args": {"late": "Late?team=0"}}
    behaviors = {
        "Echo": quick(1000, evaluation={"interval": 900, "episodes": 6}),
        "Late": quick(1000),
    }
    assert build.train(plan, "--num-envs", "2", behaviors=behaviors) == 0
    assert build.metrics("Evaluation/Mean Reward", "Echo") == [4]
    assert set(build.metrics("Environment/Episode Length")) == {4}
    scores = evaluate(build.run, capsys, 20)
    assert {name: scores[name]["mean_reward"] for name in scores} == {"Echo": 4, "Late": 4}
    assert {path.name for path in build.run.glob("*.onnx")} == {"Echo.onnx", "Late.onnx"}


def test_a_curriculum_sends_each_lesson(build, quick):
    done = {"behavior": "Echo", "measure": "progress", "threshold": 0.3, "require_reset": True}
    lessons = [
        {"name": "light", "value": 1, "completion_criteria": done},
        {"name": "heavy", "value": 8},
    ]
    parameters = {"mass": {"curriculum": lessons}}
    assert build.train(PERIODS, behaviors={"Echo": quick()}, environment_parameters=parameters) == 0
    _, first, second, _ = build.heard()[0]
    assert first["side"].endswith(struct.pack("<f", 1).hex())
    assert second["reset"]
    assert second["side"].endswith(struct.pack("<f", 8).hex())


def test_a_crash_leaves_a_checkpoint_from_which_the_run_goes_on(build, quick, capsys):
    sections = {"behaviors": {"Echo": quick()}, "env_settings": {"max_lifetime_restarts": 1}}
    assert build.train(PERIODS | {"fault": "exit", "fault_at": 45}, **sections) == 1
    assert "error: Unity player 0 exited with status 3" in capsys.readouterr().err
    assert 0 < find_checkpoint(build.run).steps < 600
    logs = {path.name for path in (build.run / "run_logs").iterdir()}
    assert {"Player-0.log", "Player-0-prev.log"} <= logs

    assert build.train(PERIODS, "--resume", **sections) == 0
    assert find_checkpoint(build.run).steps >= 600


def test_a_failed_start_blocks_no_retry_and_force_keeps_the_new_log(build, quick, capsys):
    assert build.train(PERIODS, behaviors={"Eco": quick()}) == 2
    assert "no entry for Echo" in capsys.readouterr().err
    assert build.train(PERIODS, behaviors={"Echo": quick(100)}) == 0
    for earlier in build.folder.glob("heard-*"):
        earlier.unlink()
    assert build.train(PERIODS, "--force", behaviors={"Echo": quick(100)}) == 0
    pid = build.heard()[0][0]["pid"]
    assert f"player {pid} is" in (build.run / "run_logs" / "Player-0.log").read_text()


def test_a_late_behavior_without_an_entry_is_named_after_a_checkpoint(build, quick, capsys):
    assert build.train(PERIODS | {"args": {"late": "Late"}}, behaviors={"Echo": quick()}) == 2
    assert "no entry for the behavior 'Late'" in capsys.readouterr().err
    assert find_checkpoint(build.run).name == "Echo"


def test_a_failed_export_costs_no_checkpoint(build, quick, capsys, monkeypatch):
    monkeypatch.setattr("sparring_unity.export.OPERATORS", frozenset({"Gemm"}))
    assert build.train(PERIODS, behaviors={"Echo": quick(100)}) == 1
    assert "operators that the format lacks: Add, ArgMax" in capsys.readouterr().err
    assert find_checkpoint(build.run).steps >= 100
    assert not list(build.run.glob("*.onnx"))


@pytest.mark.parametrize(("trainer", "size"), [("ppo", 1), ("poca", 2)])
def test_self_play_learns_both_seats_and_resumes(build, quick, capsys, trainer, size):
    plan = {"scene": "duel", "args": {"size": size}, "fault": "exit", "fault_at": 31, "faulty": 2}
    entry = quick(1200, trainer_type=trainer, self_play=SELF_PLAY)
    assert build.train(plan, "--num-envs", "2", behaviors={"Duel": entry}) == 0
    assert build.train(plan, "--resume", behaviors={"Duel": entry | {"max_steps": 2000}}) == 0
    assert build.metrics("Self-play/ELO")[-1] > 1200

    # A team that always repeats its bits wins, unless the random team gets all of its own right.
    scores = evaluate(build.run, capsys, 400)["Duel"]
    assert scores["mean_reward"] == pytest.approx(1 - 0.5**size, abs=0.1)
    assert scores["random_mean_reward"] == pytest.approx(0, abs=0.15)


def test_in_an_uneven_game_the_behaviors_take_turns(build, quick, capsys):
    plan = {"scene": "duel", "args": {"keys": ["Striker?team=0", "Goalie?team=1"]}}
    behaviors = {name: quick(1000, self_play=SELF_PLAY) for name in ("Striker", "Goalie")}
    assert build.train(plan, behaviors=behaviors) == 0
    assert all(1000 <= find_checkpoint(build.run, name).steps < 1200 for name in behaviors)
    assert all(scores["mean_reward"] > 0.35 for scores in evaluate(build.run, capsys, 200).values())
    assert all(len(set(build.metrics("Self-play/ELO", name))) > 1 for name in behaviors)
