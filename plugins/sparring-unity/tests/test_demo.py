import json

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring import load_demonstration
from sparring.cli import main
from sparring.errors import InputError
from sparring_unity.demo import read_demo


@pytest.fixture(scope="session")
def demo(wire):
    """Write a file's bytes as Unity's recorder does.

    Each record is a pair of an agent and the action that was taken before it.
    """

    def action(continuous=(), discrete=(), old=()):
        return wire.fields((1, wire.floats(old)), (6, wire.floats(continuous)), (7, discrete))

    def with_length(message):
        return wire.varint(len(message)) + message

    def demo(records, version=1, **actions):
        header = wire.fields((1, version), (2, "Demo"), (3, len(records)))
        data = with_length(header).ljust(33, b"\0")
        data += with_length(wire.brain("Echo", **actions))
        for info, taken in records:
            data += with_length(wire.fields((1, wire.agent(**info)), (2, action(**taken))))
        return data + header

    return demo


def load(tmp_path, data):
    (tmp_path / "play.demo").write_bytes(data)
    return load_demonstration(tmp_path / "play.demo")


RECORDS = [
    ({"obs": [10], "forbidden": [1, 0, 0]}, {"continuous": [0], "discrete": [0]}),
    ({"obs": [11], "reward": 1}, {"continuous": [0.5], "discrete": [1]}),
    ({"obs": [12], "reward": 2, "end": "final"}, {"continuous": [3], "discrete": [2]}),
    ({"obs": [0], "end": "final"}, {"continuous": [0], "discrete": [0]}),
    ({"obs": [20]}, {"continuous": [0], "discrete": [0]}),
    ({"obs": [21]}, {"continuous": [-0.5], "discrete": [1]}),
]


def test_an_observation_is_paired_with_the_next_records_action(tmp_path, demo):
    whole, unfinished = load(tmp_path, demo(RECORDS, continuous=1, branches=[3]))
    assert whole.observations[0].tolist() == [[10], [11], [12]]
    assert whole.discrete.tolist() == [[1], [2]]
    assert whole.continuous.tolist() == [[0.5], [1]]
    assert whole.rewards.tolist() == [1, 2]
    assert whole.masks.tolist() == [[False, True, True], [True] * 3]
    assert whole.terminated
    assert not unfinished.terminated
    assert unfinished.continuous.tolist() == [[-0.5]]


@pytest.mark.parametrize("actions", [{"branches": [2]}, {"continuous": 1}])
def test_an_old_file_has_its_actions_in_the_first_field_and_its_channels_last(
    tmp_path, demo, actions
):
    info = {"sensors": [{"shape": [2, 4, 3], "zeros": 24}]}
    records = [(info, {"old": [0]}), (info, {"old": [1]})]
    (episode,) = load(tmp_path, demo(records, version=0, old=True, **actions))
    assert episode.observations[0].shape == (2, 3, 2, 4)
    assert [*episode.continuous[0], *episode.discrete[0]] == [1]


@pytest.mark.parametrize("lone_last_record", [False, True])
def test_a_converted_file_has_each_action_beside_its_own_observation(
    tmp_path, demo, lone_last_record
):
    records = [
        ({"obs": [10]}, {"old": [1]}),
        ({"obs": [11], "reward": 1}, {"old": [2]}),
        ({"obs": [12], "reward": 2, "end": "final"}, {"old": [0]}),
        *([] if lone_last_record else [({"obs": [20]}, {"old": [2]})]),
        ({"obs": [21]}, {}),
    ]
    whole, *others = load(tmp_path, demo(records, old=True, branches=[3]))
    assert whole.observations[0].tolist() == [[10], [11], [12]]
    assert whole.discrete.tolist() == [[1], [2]]
    assert whole.rewards.tolist() == [1, 2]
    assert [other.discrete.tolist() for other in others] == ([] if lone_last_record else [[[2]]])


def test_an_end_before_the_first_decision_does_not_mark_a_file_as_converted(tmp_path, demo):
    records = [({"end": "final"}, {}), ({}, {"discrete": [0]}), ({}, {"discrete": [1]})]
    (episode,) = load(tmp_path, demo(records))
    assert episode.discrete.tolist() == [[1]]


@pytest.mark.parametrize("gaps", [{1}, {1, 3}, {0, 3}])
def test_an_action_that_is_missing_elsewhere_is_refused(tmp_path, demo, gaps):
    records = [({}, {} if step in gaps else {"discrete": [1]}) for step in range(4)]
    with pytest.raises(InputError, match="fewer actions"):
        load(tmp_path, demo(records))


def test_a_new_id_starts_an_episode(tmp_path, demo):
    records = [({"id": step // 2, "obs": [step]}, {"discrete": [step]}) for step in range(4)]
    episodes = load(tmp_path, demo(records, branches=[4]))
    assert [episode.discrete.tolist() for episode in episodes] == [[[1]], [[3]]]


def test_a_sensor_of_size_0_is_left_out(tmp_path, demo):
    records = [({"sensors": [{}, {"values": [step]}]}, {"discrete": [0]}) for step in range(2)]
    (episode,) = load(tmp_path, demo(records))
    assert [part.tolist() for part in episode.observations] == [[[0], [1]]]
    with pytest.raises(InputError, match="observes nothing"):
        load(tmp_path, demo([({"sensors": [{}]}, {"discrete": [0]})] * 2))


@pytest.mark.parametrize(
    ("shape", "properties", "axes", "warning"),
    [
        ([3, 4, 5], [1, 2, 2], (1, 2, 0), "3.0.0-exp.1 to 4.0.0"),
        ([3, 4, 5], [1, 2, 2], (0, 1, 2), "4.0.1 and later"),
        ([4, 5, 3], [2, 2, 1], (1, 2, 0), ""),
    ],
)
def test_the_pictures_tell_the_order_of_uncompressed_images(
    tmp_path, demo, caplog, shape, properties, axes, warning
):
    image = np.zeros((3, 4, 5))
    image[2, :2] = 1  # A blue sky,
    image[1, 2:] = 0.5  # and a green field.
    sensor = {"shape": shape, "properties": properties, "values": image.transpose(axes).ravel()}
    (episode,) = load(tmp_path, demo([({"sensors": [sensor]}, {"discrete": [0]})] * 2))
    assert episode.observations[0][0].tolist() == image.tolist()
    assert warning in caplog.text
    assert bool(warning) == bool(caplog.text)


@pytest.mark.parametrize(
    ("options", "end", "message"),
    [
        ({"continuous": 1}, -30, "cut short"),
        ({"continuous": 1}, 0, "cut short"),
        ({"continuous": 2}, None, "fewer actions"),
        ({"version": 2}, None, "version 2"),
    ],
)
def test_a_bad_file_is_named(tmp_path, demo, options, end, message):
    data = demo(RECORDS, branches=[3], **options)[:end]
    with_name = f"play.demo is not a usable Unity demonstration: .*{message}"
    with pytest.raises(InputError, match=with_name):
        load(tmp_path, data)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(place=st.integers(0, 400), byte=st.integers(0, 255))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, demo, place, byte):
    data = bytearray(demo(RECORDS, continuous=1, branches=[3]))
    path = tmp_path_factory.getbasetemp() / "damaged.demo"
    data[place % len(data)] = byte
    path.write_bytes(data)
    try:
        assert all(len(episode) for episode in read_demo(None, path))
    except InputError as error:
        assert "damaged.demo" in str(error)


def test_cloning_and_gail_learn_the_recorded_play_without_the_scenes_reward(
    build, demo, quick, capsys
):
    # Paired with the action of its own record, a bit would mostly get the wrong one.
    bits = [1, 0, 0, 1, 0, 1, 1, 0] * 8
    actions_before = [0, *bits[:-1]]
    records = [
        ({"obs": [2 * bit - 1]}, {"discrete": [action]})
        for bit, action in zip(bits, actions_before, strict=True)
    ]
    path = build.folder / "echo.demo"
    path.write_bytes(demo(records))

    source = {"demo_path": str(path)}
    gail = {**source, "use_actions": True}
    entry = quick(behavioral_cloning=source, reward_signals={"gail": gail})
    assert build.train({"scene": "periods"}, behaviors={"Echo": entry}) == 0
    capsys.readouterr()
    assert main(["evaluate", str(build.run), "--episodes", "12", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["Echo"]["mean_reward"] == 4


def test_a_scene_with_a_sensor_of_size_0_is_imitated_and_exported(build, demo, quick):
    info = {"sensors": [{}, {"values": [1]}]}
    path = build.folder / "empty.demo"
    path.write_bytes(demo([(info, {"discrete": [1]})] * 4))
    plan = {"script": [{"agents": {"A": [{"id": n, **info} for n in range(8)]}}]}
    entry = quick(130, behavioral_cloning={"demo_path": str(path)})
    assert build.train(plan, behaviors={"A": entry}) == 0
    # Unity numbers a model's inputs by its sensors, the empty ones included.
    inputs = onnx.load(build.run / "A.onnx").graph.input
    assert [value.name for value in inputs] == ["obs_0", "obs_1", "action_masks"]
