import io
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from sparring_unity.habits import ImageHabits, habits_of_package
from sparring_unity.messages import DemoRecord, MalformedError
from sparring_unity.png import PNG_SIGNATURE
from sparring_unity.sensors import Sensor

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


def png_that_claims(side):
    """A small PNG file whose header gives another size, in hex."""
    data = bytearray.fromhex(pngs(PIXELS[:, :, :3]))
    data[16:24] = side.to_bytes(4) * 2
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    return data.hex()


@pytest.fixture(scope="session")
def observe(wire):
    def observe(**arguments):
        record = DemoRecord.FromString(wire.field(1, wire.agent(sensors=[arguments])))
        return record.info.observations[0]

    return observe


@pytest.fixture(scope="session")
def read(observe):
    """Read one observation with a new sensor. Returns its spec, and its scaled values."""

    def read(package="4.1.0", **arguments):
        observation = observe(**arguments)
        sensor = Sensor(observation, habits_of_package(package))
        (values,) = sensor.read([observation])
        assert values.shape == sensor.spec.shape
        assert values.dtype == sensor.spec.dtype
        return sensor.spec, values * sensor.spec.scale

    return read


def test_each_agent_of_a_batch_gets_the_means_of_its_own_planes(observe):
    colours = [(10, 20, 255), (250, 240, 0)]
    files = [pngs(np.full((2, 4, 3), colour, np.uint8)) for colour in colours]
    observations = [observe(shape=[2, 2, 4], png=file, mapping=[0, 0, 1]) for file in files]
    images = Sensor(observations[0], ImageHabits()).read(observations)
    assert 255 * images[:, :, 0, 0] == pytest.approx(np.array([[15, 255], [245, 0]]))


@pytest.mark.parametrize(("shape", "properties"), [([5, 2, 4], FIRST), ([2, 4, 5], LAST)])
def test_several_pngs_are_joined_and_put_channels_first(read, shape, properties):
    other_package = "2.0.1" if properties == FIRST else "3.0.0"  # The properties must win over it.
    spec, values = read(shape=shape, properties=properties, png=pngs(), package=other_package)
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


@pytest.mark.parametrize(("package", "shape"), [("2.0.1", (6, 2, 4)), ("4.1.0", (2, 4, 6))])
def test_without_properties_the_package_version_tells_the_layout(build, package, shape):
    sensor = {"shape": [2, 4, 6], "values": PIXELS.ravel().tolist()}
    env = build.env({"script": [{"agents": {"A": [{"sensors": [sensor]}]}}], "package": package})
    (image,) = env.reset(0).deciding["A"].obs[0]
    assert image.shape == shape
    assert image[1, 0, 0] == (PIXELS[0, 0, 1] if package == "2.0.1" else PIXELS[1, 0, 0])


@pytest.mark.parametrize(
    ("package", "is_by_pixel"),
    [
        ("3.0.0-exp.1", True),
        ("3.0.0", True),
        ("4.0.0", True),
        ("4.0.1", False),
        ("4.1.0", False),
        ("30.0.0", False),
        ("", False),
    ],
)
def test_some_packages_declare_channels_first_and_write_them_last(read, package, is_by_pixel):
    image = PIXELS.transpose(2, 0, 1)
    sent = (PIXELS if is_by_pixel else image).ravel().tolist()
    _, values = read(package, shape=[6, 2, 4], properties=FIRST, values=sent)
    assert values.tolist() == image.tolist()


def test_those_packages_write_lists_as_declared(read):
    _, values = read("3.0.0", shape=[2, 3], properties=[4, 1], values=range(6))
    assert values.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("name", "value"),
    [("GridSensor-OneHot", 1), ("Radar-OneHot", 1), ("My Grid Sensor", 1), ("GridCamera", 1 / 3)],
)
def test_a_grid_with_one_tag_is_read_from_red_alone(read, name, value):
    red = np.full((2, 2, 3), [255, 0, 0], np.uint8)
    spec, values = read(name=name, shape=[1, 2, 2], properties=FIRST, png=pngs(red))
    assert spec.dtype == "float32"  # As in stored checkpoints.
    np.testing.assert_allclose(values, value)


def test_a_stack_of_such_grids_is_too(read):
    frames = np.full((2, 2, 6), [51, 0, 0, 255, 0, 0], np.uint8)
    name = "StackingSensor_size2_GridSensor-OneHot"
    mapping = [0, 0, 0, 1, 1, 1]
    _, values = read(name=name, shape=[2, 2, 2], png=pngs(frames), mapping=mapping)
    np.testing.assert_allclose(values[:, 0, 0], [0.2, 1])


def stack_of_three(*files):
    """A stack of three frames with four channels each, which take two PNGs."""
    mapping = [0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1, 8, 9, 10, 11, -1, -1]
    name = "StackingSensor_size3_Board"
    return {"name": name, "shape": [12, 2, 4], "png": "".join(files), "mapping": mapping}


BLACK = pngs(np.zeros((2, 4, 3), np.uint8))


@pytest.mark.parametrize("blank", [0, 1, 2])
@pytest.mark.parametrize("blank_frame", [BLACK, BLACK * 2], ids=["before 4.1", "since 4.1"])
def test_a_stacks_frames_from_before_the_episode_are_black(read, blank, blank_frame):
    _, values = read(**stack_of_three(blank_frame * blank, pngs() * (3 - blank)))
    frame = PIXELS[:, :, :4].transpose(2, 0, 1)
    expected = np.concatenate([0 * frame] * blank + [frame] * (3 - blank))
    np.testing.assert_allclose(values * 255, expected)


def test_alpha_is_a_channel_only_if_the_shape_needs_it(read):
    file = io.BytesIO()
    Image.fromarray(PIXELS[:, :, :4]).save(file, "PNG")
    for channels in (3, 4):
        _, values = read(shape=[channels, 2, 4], png=file.getvalue().hex())
        np.testing.assert_allclose(values * 255, PIXELS[:, :, :channels].transpose(2, 0, 1))


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency_gives_its_colours(read):
    image = Image.new("P", (1, 1))
    image.putpalette([10, 20, 30])
    file = io.BytesIO()
    image.save(file, "PNG", transparency=b"\x80")
    _, values = read(shape=[3, 1, 1], png=file.getvalue().hex())
    np.testing.assert_allclose(values.ravel() * 255, [10, 20, 30])


def test_a_depth_image_keeps_its_16_bits(read):
    depth = np.array([[0, 1, 300, 65535]], np.uint16)
    file = io.BytesIO()
    Image.fromarray(depth).save(file, "PNG")
    _, values = read(shape=[1, 1, 4], png=file.getvalue().hex())
    np.testing.assert_allclose(values[0], depth / 65535, rtol=1e-6)
    with pytest.raises(MalformedError, match="16 bits"):
        read(shape=[3, 1, 4], png=file.getvalue().hex())


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ({"shape": [3, 4, 2], "zeros": 24}, r"shape \[3, 4, 2\].*at first.*\[3, 2, 4\]"),
        ({"shape": [3, 2, 4], "png": pngs()}, "compression PNG.*at first.*compression None"),
    ],
)
def test_an_image_that_changes_its_form_is_refused(observe, later, message):
    sensor = Sensor(observe(shape=[3, 2, 4], zeros=24), ImageHabits())
    with pytest.raises(MalformedError, match=message):
        sensor.read([observe(**later)])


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
        ({"shape": [3, 2, 4], "png": png_that_claims(10_000)}, "10000 x 10000 pixels, not 4 x 2"),
        ({"shape": [3, 10_000, 10_000], "png": png_that_claims(10_000)}, "the most is 16,777,216"),
        ({"shape": [8], "png": pngs()}, "has the shape"),
        ({"shape": [-1]}, "has the shape"),
        ({"shape": [1] * 100, "zeros": 1}, "has the shape"),
        ({"shape": [3, 4, 2], "png": pngs(), "name": "GridSensor-OneHot"}, "the same x and z"),
        (stack_of_three(pngs() * 2), "PNG data for 12 channels, and needs 16"),
        (stack_of_three(BLACK * 3), "PNG data for 9 channels, and needs 16"),
    ],
)
@pytest.mark.filterwarnings("error")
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
