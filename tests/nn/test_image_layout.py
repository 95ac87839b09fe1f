"""Only a built-in convolution gets its image with the channels last in memory."""

import pytest
import torch
from torch import nn

import sparring
from sparring.nn import Body
from sparring.specs import ObservationSpec

PICTURE = ObservationSpec("picture", [3, 36, 36], "image", "uint8", 1 / 255)


class Viewing(nn.Module):
    """A plugin's encoder, whose `view` needs the usual layout."""

    output_size = 3 * 36 * 36

    def __init__(self, settings, shape):
        super().__init__()

    def forward(self, observation, context=None):
        return observation.view(len(observation), -1)


def given_to_encoder(encoder, pixels):
    behavior = {"network_settings": {"vis_encode_type": encoder}}
    settings = sparring.load_config({"behaviors": {"toy": behavior}}).behaviors["toy"]
    body = Body([PICTURE], settings.network_settings)
    seen = []
    body.encoders[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    body([pixels])
    return seen[0]


@pytest.mark.parametrize(
    ("encoder", "layout"),
    [
        ("simple", torch.channels_last),
        ("nature_cnn", torch.channels_last),
        ("resnet", torch.channels_last),
        ("fully_connected", torch.contiguous_format),
        (f"{__name__}:Viewing", torch.contiguous_format),
    ],
)
def test_every_encoder_gets_the_scaled_values(encoder, layout):
    pixels = (torch.arange(2 * 3 * 36 * 36) % 256).to(torch.uint8).view(2, 3, 36, 36)
    image = given_to_encoder(encoder, pixels)
    assert image.is_contiguous(memory_format=layout)
    assert torch.equal(image, pixels.float() * (1 / 255))
