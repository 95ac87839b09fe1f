import pytest
import torch

from sparring.cli import main
from sparring.errors import TrainerConfigError
from sparring.nn import Body
from sparring.nn.body import network_notices
from sparring.specs import ObservationSpec

VECTOR = ObservationSpec("vector", (3,))
GOAL = ObservationSpec("goal", (2,), goal=True)
LIST = ObservationSpec("list", (4, 2), "entities")
BOARD = ObservationSpec("board", (2, 6, 7), "image")
PICTURE = ObservationSpec("picture", (3, 20, 20), "image", "uint8", 1 / 255)


def features(observations, settings):
    """Of one fixed input, from weights that are drawn with one fixed seed."""
    torch.manual_seed(0)
    obs = [torch.randn(2, *spec.shape) for spec in observations]
    body = Body(observations, settings)
    return body(obs, torch.zeros(2, body.memory_size)).hidden


def board_encoder(**keys):
    return {"vis_encode_type": {"type": "board", **keys}}


def image_encoder_alone(name):
    return {"num_layers": 0, "vis_encode_type": name}


@pytest.mark.parametrize(
    ("observation", "keys", "change"),
    [
        (VECTOR, {}, {"num_layers": 1}),
        (VECTOR, {}, {"hidden_units": 8}),
        (VECTOR, {}, {"memory": {}}),
        (VECTOR, {"vector_encoder": "mlp"}, {"vector_encoder": {"type": "mlp", "num_layers": 2}}),
        (BOARD, {}, {"vector_encoder": "mlp"}),
        (GOAL, {}, {"goal_conditioning_type": "none"}),
        (GOAL, {"num_layers": 1}, {"initialization": "xavier"}),
        (LIST, {"num_layers": 0}, {"activation": "tanh"}),
        (LIST, {}, {"entity_encoder": {"type": "attention", "embedding_size": 8}}),
        (LIST, {}, {"entity_encoder": {"type": "attention", "num_heads": 8}}),
        (BOARD, board_encoder(), board_encoder(channels=4)),
        (BOARD, board_encoder(), board_encoder(kernel_size=4)),
        (BOARD, board_encoder(), board_encoder(num_layers=1)),
        (BOARD, board_encoder(), board_encoder(padding=False)),
        (PICTURE, image_encoder_alone("simple"), {"activation": "tanh"}),
        (PICTURE, image_encoder_alone("simple"), {"initialization": "xavier"}),
        (PICTURE, image_encoder_alone("resnet"), {"activation": "tanh"}),
        (PICTURE, image_encoder_alone("resnet"), {"initialization": "xavier"}),
        (PICTURE, image_encoder_alone("fully_connected"), {"activation": "tanh"}),
        (PICTURE, image_encoder_alone("fully_connected"), {"initialization": "xavier"}),
    ],
)
def test_each_key_changes_the_network(network, observation, keys, change):
    before = network(**keys)
    after = network(**(keys | change))
    assert not torch.equal(features([observation], before), features([observation], after))
    assert network_notices([observation], after) == []


@pytest.mark.parametrize(
    ("observation", "keys"),
    [
        (VECTOR, {"vis_encode_type": "resnet"}),
        (VECTOR, {"entity_encoder": {"type": "attention", "num_heads": 2}}),
        (PICTURE, {"vector_encoder": "mlp"}),
        (LIST, {"normalize": True}),
        (GOAL, {"goal_conditioning_type": "hyper", "num_layers": 0}),
    ],
)
def test_a_key_that_has_no_effect_gets_a_notice(network, observation, keys):
    first_key, *_ = keys
    (notice,) = network_notices([observation], network(**keys))
    assert notice.startswith(f"{first_key}:")


@pytest.mark.parametrize(
    ("keys", "status", "message"),
    [
        (
            "{vis_encode_type: resnet}",
            0,
            "warning: behaviors.a.network_settings.vis_encode_type: has no effect",
        ),
        ("{value_head: hyper}", 2, "Mark one with `environment.observations"),
        (
            "{vector_encoder: attention}",
            2,
            "network_settings.vector_encoder, for the observation 'observation'",
        ),
        # No hidden layer would ever learn.
        ("{initialization: zero}", 2, "expected one of kaiming"),
    ],
)
def test_training_says_once_what_does_not_fit(tmp_path, capsys, keys, status, message):
    config = tmp_path / "c.yaml"
    config.write_text(
        "environment: {type: gymnasium, id: CartPole-v1}\nstats_writers: []\n"
        f"behaviors: {{a: {{max_steps: 16, network_settings: {keys}}}}}"
    )
    assert main(["train", str(config), "--results-dir", str(tmp_path)]) == status
    assert capsys.readouterr().err.count(message) == 1


@pytest.mark.parametrize(("encoder", "side"), [("nature_cnn", 36), ("resnet", 15), ("match3", 5)])
def test_an_image_encoder_takes_its_smallest_side_and_names_it_for_anything_less(
    network, encoder, side
):
    settings = network(vis_encode_type=encoder)
    smallest = ObservationSpec("eye", (1, side, side + 3), "image")
    assert features([smallest], settings).shape == (2, 16)
    complaint = f"vis_encode_type.*'eye'.*at least {side} x {side}"
    with pytest.raises(TrainerConfigError, match=complaint):
        Body([ObservationSpec("eye", (1, 40, side - 1), "image")], settings)


@pytest.mark.parametrize("kernel_size", [1, 3, 4, 9])
def test_the_board_encoder_keeps_every_cell(network, kernel_size):
    body = Body([BOARD], network(**board_encoder(channels=5, kernel_size=kernel_size)))
    assert body.encoders[0].layers(torch.zeros(1, 2, 6, 7)).shape == (1, 5 * 6 * 7)


def test_bytes_are_scaled_inside_the_network(network):
    body = Body([PICTURE], network(normalize=True))
    white = torch.full((1, 3, 20, 20), 255, dtype=torch.uint8)
    assert torch.equal(body.inputs[0]([white]), torch.ones(1, 3, 20, 20))


def test_the_goal_is_handed_on_for_heads(network):
    goal = torch.randn(5, 2)
    body = Body([LIST, GOAL, VECTOR], network())
    obs = [torch.randn(5, 4, 2), goal, torch.randn(5, 3)]
    assert torch.equal(body(obs).goal, goal)


@pytest.mark.parametrize("padding", [True, False])
def test_the_board_encoders_first_layer_is_a_convolution(network, padding):
    board = {"type": "board", "channels": 5, "num_layers": 1, "padding": padding, "dense": False}
    (encoder,) = Body([BOARD], network(vis_encode_type=board, activation="relu")).encoders
    weight, bias = encoder.parameters()
    images = torch.rand(4, *BOARD.shape)
    convolved = torch.conv2d(images, weight.view(5, 2, 3, 3), bias, padding=int(padding)).relu()
    torch.testing.assert_close(encoder(images), convolved.permute(0, 2, 3, 1).flatten(1))
