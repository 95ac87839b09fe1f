import json

import numpy as np
import pytest
import torch

import sparring
from sparring.cli import main
from sparring.errors import CheckpointError, InputError
from sparring.testing import check_trainer


def test_the_trainer_keeps_the_contract(behavior):
    assert check_trainer("sudoku", behavior) == ["dataset"]


def test_it_learns_to_fill_easy_grids(train):
    options = {"max_holes": 20, "train_size": 40, "test_size": 10, "learning_rate": 0.02}
    run = train(hyperparameters=options, max_steps=400, evaluation={"interval": 400})
    assert run.metrics["sudoku"]["Evaluation/Solved"] >= 0.8


def test_a_resumed_run_equals_an_unbroken_one(train):
    options = {"learning_rate_schedule": "constant", "random_fill": 0.3}
    whole = train("whole", hyperparameters=options).trainers["sudoku"]
    train(hyperparameters=options, max_steps=12)
    resumed = train(hyperparameters=options, resume=True).trainers["sudoku"]
    assert all(map(torch.equal, whole.network.parameters(), resumed.network.parameters()))
    assert np.array_equal(whole.buffer.state_dict()["queue"], resumed.buffer.state_dict()["queue"])


def test_with_no_capacity_every_grid_is_fresh(train):
    assert train(hyperparameters={"capacity": 0}).metrics["sudoku"]["Sudoku/Epochs"] == 24 / 6


def test_a_moved_file_resumes_and_a_changed_one_does_not(train, file, quiz_lines):
    train(hyperparameters={"puzzles": file, "train_size": None})
    moved = file.rename(file.with_name("moved.txt"))
    options = {"puzzles": moved, "train_size": None}
    assert train(hyperparameters=options, resume=True, max_steps=28).trainers["sudoku"].steps == 28

    moved.write_text("\n".join(quiz_lines[1:]))
    with pytest.raises(CheckpointError, match="data set"):
        train(hyperparameters=options, resume=True, max_steps=32)


def test_a_faulty_file_stops_a_forced_run_before_the_old_one_is_cleared(train, file):
    run = train()
    file.write_text(file.read_text() + "\n" + "." * 81)
    with pytest.raises(InputError, match=r"puzzles\.txt:13: this puzzle has several solutions"):
        train(hyperparameters={"puzzles": file, "train_size": None}, force=True)
    assert sparring.load_trainer(run.path).steps == 24


def test_the_average_is_evaluated_like_any_checkpoint(train, capsys):
    run = train(checkpoint_interval=8, average_last=3)
    capsys.readouterr()
    assert main(["evaluate", str(run.path / "sudoku/average.safetensors"), "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out)["sudoku"]) == {"steps", "Solved", "Loss"}
