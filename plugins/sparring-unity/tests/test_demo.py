import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring import load_demonstration
from sparring.cli import main
from sparring.errors import InputError
from sparring_unity.demo import read_demo


@pytest.fixture(scope="session")
def demo(wire):
    """The bytes that Unity's recorder writes for pairs of an agent and the action taken before it."""

    def demo(records, version=1, **actions):
        def action(continuous=(), discrete=(), old=()):
            return wire.fields((1, wire.floats(old)), (6, wire.floats(continuous)), (7, discrete))

        header = wire.fields((1, version), (2, "Demo"), (3, len(records)))
        pairs = [
            wire.fields((1, wire.agent(**info)), (2, action(**taken))) for info, taken in records
        ]
        parts = [
            wire.varint(len(part)) + part
            for part in (header, wire.brain("Echo", **actions), *pairs)
        ]
        return parts[0].ljust(33, b"\0") + b"".join(parts[1:]) + header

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
    assert (whole.discrete.tolist(), whole.continuous.tolist()) == ([[1], [2]], [[0.5], [1]])
    assert (whole.rewards.tolist(), whole.masks.tolist()) == (
        [1, 2],
        [[False, True, True], [True] * 3],
    )
    assert (whole.terminated, unfinished.terminated, unfinished.continuous.tolist()) == (
        True,
        False,
        [[-0.5]],
    )


@pytest.mark.parametrize("actions", [{"branches": [2]}, {"continuous": 1}])
def test_an_old_file_has_its_actions_in_the_first_field_and_its_channels_last(
    tmp_path, demo, actions
):
    info = {"sensors": [{"shape": [2, 4, 3], "zeros": 24}]}
    (episode,) = load(
        tmp_path, demo([(info, {"old": [0]}), (info, {"old": [1]})], version=0, old=True, **actions)
    )
    assert episode.observations[0].shape == (2, 3, 2, 4)
    assert [*episode.continuous[0], *episode.discrete[0]] == [1]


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
    with pytest.raises(
        InputError, match=f"play.demo is not a usable Unity demonstration: .*{message}"
    ):
        load(tmp_path, demo(RECORDS, branches=[3], **options)[:end])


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
    bits = [
        1,
        0,
        0,
        1,
        0,
        1,
        1,
        0,
    ] * 8  # Paired with its own record's action, a bit would mostly get the wrong one.
    records = [
        ({"obs": [2 * bit - 1]}, {"discrete": [before]})
        for bit, before in zip(bits, [0, *bits], strict=False)
    ]
    (path := build.folder / "echo.demo").write_bytes(demo(records))
    source = {"demo_path": str(path)}
    entry = quick(
        behavioral_cloning=source, reward_signals={"gail": {**source, "use_actions": True}}
    )
    assert build.train({"scene": "periods"}, behaviors={"Echo": entry}) == 0
    capsys.readouterr()
    assert main(["evaluate", str(build.run), "--episodes", "12", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["Echo"]["mean_reward"] == 4
