import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from sparring_unity.messages import DemoRecord, MalformedError
from sparring_unity.sensors import PNG_SIGNATURE, Sensor

# The dimension properties of an image, by where its channels are.
FIRST = [1, 2, 2]
LAST = [2, 2, 1]
PIXELS = np.arange(2 * 4 * 6, dtype=np.uint8).reshape(2, 4, 6) * 5  # Height, width, channels.


def pngs(pixels=PIXELS, **options):
    """One PNG file for every three channels, back to back, in hex."""
    data = io.BytesIO()
    for start in range(0, pixels.shape[2], 3):
        Image.fromarray(pixels[:, :, start : start + 3]).save(data, "PNG", **options)
    return data.getvalue().hex()


@pytest.fixture(scope="session")
def read(wire):
    """Read one observation with a new sensor. Returns its spec, and its scaled values."""

    def read(channels_last=False, **arguments):
        record = DemoRecord.FromString(wire.field(1, wire.agent(sensors=[arguments])))
        (observation,) = record.info.observations
        sensor = Sensor(observation, channels_last)
        (values,) = sensor.read([observation])
        assert values.shape == sensor.spec.shape
        assert values.dtype == sensor.spec.dtype
        return sensor.spec, values * sensor.spec.scale

    return read


@pytest.mark.parametrize(("shape", "properties"), [([5, 2, 4], FIRST), ([2, 4, 5], LAST)])
def test_several_pngs_are_joined_and_put_channels_first(read, shape, properties):
    wrong_default = properties == FIRST  # The properties must win over it.
    spec, values = read(shape=shape, properties=properties, png=pngs(), channels_last=wrong_default)
    assert spec.kind == "image"
    assert spec.dtype == "uint8"
    np.testing.assert_allclose(values, PIXELS[:, :, :5].transpose(2, 0, 1) / 255)


def test_a_mapping_drops_reorders_and_averages(read):
    _, values = read(shape=[2, 2, 4], properties=FIRST, png=pngs(), mapping=[1, -1, -1, 0, 0, -1])
    np.testing.assert_allclose(values * 255, [PIXELS[:, :, 3] + 2.5, PIXELS[:, :, 0]], atol=1e-4)


def test_one_channel_without_a_mapping_is_the_first_pngs_mean(read):
    _, values = read(shape=[1, 2, 4], properties=FIRST, png=pngs())
    np.testing.assert_allclose(values[0] * 255, PIXELS[:, :, 1], atol=1e-4)


def test_content_that_spells_the_end_of_a_png_does_not_split_it(read):
    chunks = PngInfo()
    chunks.add(b"prVt", b"IEND\xaeB`\x82" + PNG_SIGNATURE)
    _, values = read(shape=[6, 2, 4], png=pngs(pnginfo=chunks))
    np.testing.assert_allclose(values * 255, PIXELS.transpose(2, 0, 1))


@pytest.mark.parametrize(("package", "shape"), [("2.0.1", (6, 2, 4)), ("3.0.0-exp.1", (2, 4, 6))])
def test_without_properties_the_package_version_tells_the_layout(build, package, shape):
    sensor = {"shape": [2, 4, 6], "values": PIXELS.ravel().tolist()}
    env = build.env({"script": [{"agents": {"A": [{"sensors": [sensor]}]}}], "package": package})
    (image,) = env.reset(0).deciding["A"].obs[0]
    assert image.shape == shape
    assert image[1, 0, 0] == (PIXELS[0, 0, 1] if package == "2.0.1" else PIXELS[1, 0, 0])


def test_lists_and_goals_are_recognised(read):
    listed, _ = read(shape=[3, 2], zeros=6, properties=[4, 1])
    table, _ = read(shape=[3, 2], zeros=6, properties=[1, 1], goal=True)
    assert listed.kind == "entities"
    assert not listed.goal
    assert table.kind == "vector"
    assert table.goal


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        ({"shape": [3, 4, 2], "png": pngs()}, "is 4 x 2 pixels, not 2 x 4"),
        ({"shape": [7, 2, 4], "png": pngs()}, "PNG data for 6 channels, and needs 7"),
        ({"shape": [2, 2, 4], "png": pngs(), "mapping": [0, 2, 2]}, "channel mapping"),
        ({"shape": [3, 2, 4], "png": pngs()[:100]}, "not a whole PNG"),
        ({"shape": [8], "png": pngs()}, "has the shape"),
        ({"shape": [-1]}, "has the shape"),
    ],
)
def test_an_image_that_does_not_fit_is_refused(read, sensor, message):
    with pytest.raises(MalformedError, match=message):
        read(**sensor)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(place=st.integers(0, len(pngs()) // 2 - 1), byte=st.integers(0, 255))
def test_a_damaged_png_is_read_or_refused(read, place, byte):
    data = bytearray.fromhex(pngs())
    data[place] = byte
    try:
        _, values = read(shape=[6, 2, 4], png=data.hex())
    except MalformedError:
        return
    assert values.shape == (6, 2, 4)
