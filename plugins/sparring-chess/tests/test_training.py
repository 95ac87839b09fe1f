import json
import math

import pytest
import torch

import sparring
from sparring.cli import main
from sparring.errors import InputError
from sparring.nn import HeadShape
from sparring.testing import check_head, check_trainer
from sparring_chess.heads import FromTo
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
def test_each_head_keeps_its_contract_and_learns_games_by_heart(train, pgn, head):
    check_head(head)
    pgn.write_text(
        "\n\n".join(f"1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. {last} *" for last in ("Ba4", "Bxc6"))
    )
    run = train(
        hyperparameters={"games": str(pgn), "move_head": head, "learning_rate": 0.02},
        max_steps=2400,
    )
    assert run.trainers["chess"].evaluate()["accuracy"] == pytest.approx(
        6 / 7
    )  # All but the move that differs.


def test_a_pairs_score_depends_on_its_two_squares_alone():
    squares = torch.randn(1, 64, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    FromTo(None, HeadShape(["move"], 64 * 4, 64 * 64))(squares.flatten(1))["move"][
        0, 12 * 64 + 28
    ].backward()
    assert squares.grad[0].any(1).nonzero().flatten().tolist() == [12, 28]


def test_smoothing_spreads_over_the_legal_moves_only():
    log_probs = torch.tensor([[0.75, 0.25, 0.0]]).log()
    loss = smoothed_loss(log_probs, log_probs.isfinite(), torch.tensor([0]), smoothing=0.2)
    assert loss.item() == pytest.approx(-(0.9 * math.log(0.75) + 0.1 * math.log(0.25)))


def test_accumulated_batches_act_as_one_large_batch(train, pgn):
    whole, parts = (
        train(
            f"in-{count}",
            hyperparameters={
                "games": str(pgn),
                "batch_size": 8 // count,
                "batches_per_update": count,
            },
        )
        for count in (1, 4)
    )
    assert parts.trainers["chess"].evaluate() == pytest.approx(
        whole.trainers["chess"].evaluate(), rel=1e-3
    )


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
    with pytest.raises(
        sparring.TrainerConfigError, match=r"multiple of hyperparameters\.num_heads"
    ):
        train(hyperparameters={"num_heads": 3})


def test_without_games_it_says_so_and_its_average_can_be_evaluated(train, caplog, capsys):
    caplog.set_level("INFO")
    run = train(checkpoint_interval=16, average_last=3)
    assert "generated" in caplog.text
    scores = []
    for source in (run.path, run.path / "chess" / "average.safetensors"):
        capsys.readouterr()
        assert main(["evaluate", str(source), "--json"]) == 0
        scores.append(json.loads(capsys.readouterr().out)["chess"])
    last, average = scores
    assert (
        last["loss"] == pytest.approx(run.trainers["chess"].evaluate()["loss"]) != average["loss"]
    )
    assert last["chance_accuracy"] == average["chance_accuracy"] < 0.2
