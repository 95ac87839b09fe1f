import json
import math

import pytest
import torch

import sparring
from sparring.cli import main
from sparring.errors import InputError
from sparring.testing import check_trainer
from sparring_chess.trainer import smoothed_loss


def weights(run):
    return torch.nn.utils.parameters_to_vector(run.trainers["chess"].network.parameters())


def test_the_trainer_keeps_its_contract(pgn):
    small = {
        "hyperparameters": {"games": str(pgn), "batch_size": 4},
        "network_settings": {"hidden_units": 8},
    }
    assert check_trainer("chess", small) == ["dataset"]


@pytest.mark.parametrize("head", ["from_to", "move_classes"])
def test_each_head_learns_games_by_heart(train, pgn, head):
    games = [f"1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. {last} *" for last in ("Ba4", "Bxc6")]
    pgn.write_text("\n\n".join(games))
    options = {"games": str(pgn), "move_head": head, "learning_rate": 0.02}
    trainer = train(hyperparameters=options, max_steps=2400).trainers["chess"]
    # One game is held out, and it differs from the other in the last of its seven moves.
    assert trainer.evaluate()["accuracy"] == pytest.approx(6 / 7)


def test_smoothing_spreads_over_the_legal_moves_only():
    log_probs = torch.tensor([[0.75, 0.25, 0.0]]).log()
    loss = smoothed_loss(log_probs, log_probs.isfinite(), torch.tensor([0]), smoothing=0.2)
    assert loss.item() == pytest.approx(-(0.9 * math.log(0.75) + 0.1 * math.log(0.25)))


def test_accumulated_batches_act_as_one_large_batch(train, pgn):
    def scores(batches):
        options = {"games": str(pgn), "batch_size": 8 // batches, "batches_per_update": batches}
        return train(f"in-{batches}", hyperparameters=options).trainers["chess"].evaluate()

    assert scores(batches=4) == pytest.approx(scores(batches=1), rel=1e-3)


def test_a_resumed_run_ends_as_an_unbroken_one(train, pgn):
    options = {"games": str(pgn), "batch_size": 4}
    train("broken", hyperparameters=options, max_steps=20)
    resumed = train("broken", resume=True, hyperparameters=options)
    assert torch.equal(weights(resumed), weights(train("unbroken", hyperparameters=options)))


def test_other_games_cannot_be_resumed(train, pgn):
    train(hyperparameters={"games": str(pgn)})
    pgn.write_text(pgn.read_text().replace("d4 d5", "d4 d6"))
    with pytest.raises(InputError, match="cannot be resumed"):
        train(resume=True, hyperparameters={"games": str(pgn)}, max_steps=128)


def test_faulty_games_are_refused_before_a_run_is_replaced(train, pgn):
    path = train(hyperparameters={"games": str(pgn)}).path
    pgn.write_text("no games")
    with pytest.raises(InputError, match="0 can be used"):
        train(force=True, hyperparameters={"games": str(pgn)})
    assert sparring.load_trainer(path).steps == 64


def test_the_width_must_suit_the_attention_heads(train):
    message = r"multiple of hyperparameters\.num_heads"
    with pytest.raises(sparring.TrainerConfigError, match=message):
        train(hyperparameters={"num_heads": 3})


def test_without_games_it_says_so_and_its_average_can_be_evaluated(train, caplog, capsys):
    caplog.set_level("INFO")
    run = train(checkpoint_interval=16, average_last=3)
    assert "generated" in caplog.text

    def scores(source):
        capsys.readouterr()
        assert main(["evaluate", str(source), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["chess"]

    last = scores(run.path)
    average = scores(run.path / "chess" / "average.safetensors")
    trained_loss = run.trainers["chess"].evaluate()["loss"]
    assert last["loss"] == pytest.approx(trained_loss)
    assert average["loss"] != pytest.approx(trained_loss)
    assert last["chance_accuracy"] == average["chance_accuracy"] < 0.2
