import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.builtin.environments import ObservationSettings
from sparring.envs import Actions, ActionSpec, BehaviorSpec, ObservationSpec, codec_for
from sparring.envs.spaces.describe import describe
from sparring.errors import CheckpointError, InputError, TrainerConfigError

ANY = spaces.Discrete(2)


def stored(observations=ANY, actions=ANY, **overrides):
    """The codec that a saved policy would have."""
    corrections = {name: ObservationSettings(**keys) for name, keys in overrides.items()}
    spec = describe(observations, actions, corrections)
    saved = json.dumps(spec.to_dict(), allow_nan=False)
    return codec_for(BehaviorSpec.from_dict(json.loads(saved)))


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def test_leaves_keep_the_order_and_offsets_of_their_space():
    codec = stored(
        spaces.Dict(z=spaces.Discrete(3, start=-1), a=spaces.Tuple([spaces.MultiDiscrete([2, 3])]))
    )
    obs, _ = codec.encode({"a": ([1, 0],), "z": -1})
    assert [part.name for part in codec.spec.observations] == ["z", "a.0"]
    assert [part.tolist() for part in obs] == [[[1, 0, 0]], [[0, 1, 1, 0, 0]]]


@pytest.mark.parametrize(
    ("given", "shape"),
    [
        ((84, 96, 3), (3, 84, 96)),
        ((3, 84, 96), (3, 84, 96)),
        ((8, 8, 111), (111, 8, 8)),
        ((84, 84), (1, 84, 84)),
        ((4, 84, 84, 3), (12, 84, 84)),
    ],
)
def test_images_become_channels_first_bytes(given, shape):
    assert stored(pixels(*given)).spec.observations == (
        ObservationSpec("observation", shape, "image", "uint8", 1 / 255),
    )


def test_a_pixel_keeps_its_place_when_the_layout_is_stated():
    image = np.zeros((2, 3, 4), np.uint8)
    image[1, 2, 3] = 200
    (seen,), _ = stored(pixels(2, 3, 4), observation={"layout": "channels_last"}).encode(image)
    assert (seen.shape, seen.dtype, seen[0, 3, 1, 2]) == ((1, 4, 2, 3), np.uint8, 200)


def test_small_codes_are_not_scaled_as_pixels_are(make, caplog):
    caplog.set_level("INFO", "sparring")
    pytest.importorskip("minigrid")
    direction, board = make("gymnasium", "MiniGrid-Empty-5x5-v0").specs["agent"].observations
    assert (direction.shape, board.shape, board.scale) == ((4,), (3, 7, 7), 1)
    assert "'mission' is text" in caplog.text

    small_picture = make("gymnasium", "sparring.testing:Vision", args={"size": 8})
    assert small_picture.specs["agent"].observations[0].scale == 1 / 255


@pytest.mark.parametrize(
    ("overrides", "goals"), [({}, [False, True]), ({"place": {"goal": True}}, [True, True])]
)
def test_desired_goal_is_a_goal(overrides, goals):
    spec = stored(spaces.Dict(place=ANY, desired_goal=ANY), **overrides).spec
    assert [part.goal for part in spec.observations] == goals


@pytest.mark.parametrize(
    ("stack", "entities"), [(False, ({"at": [0.0], "is": 1},)), (True, {"at": [[0.0]], "is": [1]})]
)
def test_entities_are_padded_and_marked_present(stack, entities):
    space = spaces.Sequence(spaces.Dict({"at": spaces.Box(-1, 1, (1,)), "is": ANY}), stack=stack)
    (table,), _ = stored(space, observation={"capacity": 2}).encode(entities)
    assert table.tolist() == [[[0, 0, 1, 1], [0, 0, 0, 0]]]


def test_no_entities_are_all_padding_and_too_many_are_refused():
    codec = stored(spaces.Sequence(spaces.Box(-1, 1, (1,))), observation={"capacity": 2})
    assert codec.encode(())[0][0].tolist() == [[[0, 0], [0, 0]]]
    with pytest.raises(InputError, match=r"3 entities.*observations\.observation\.capacity"):
        codec.encode([[0.0]] * 3)


@pytest.mark.parametrize(
    ("space", "overrides", "message"),
    [
        (spaces.Text(5), {}, "no numbers"),
        (spaces.OneOf([ANY]), {}, "OneOf space"),
        (ANY, {"kind": "image"}, "kind: it needs a Box"),
        (ANY, {"capacity": 3}, "capacity: it needs a Sequence"),
        (ANY, {"layout": "channels_last"}, "layout: it needs an image"),
    ],
)
def test_what_cannot_be_seen_is_refused(space, overrides, message):
    with pytest.raises(TrainerConfigError, match=message):
        stored(space, observation=overrides)


LEAVES = st.sampled_from(
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3]], start=[[5, -5]]),
        spaces.MultiBinary([2, 2]),
        spaces.Box(0.1, 0.7, (2, 1)),
        spaces.Box(0, 5, (), np.int64),
        spaces.Box(3, np.inf, (1,)),
    ]
)
SPACES = st.recursive(
    LEAVES,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore:.*Casting input")  # A Box without dimensions gets a scalar.
@settings(derandomize=True, deadline=None, max_examples=40)
@given(SPACES, st.floats(-1, 1, width=32), st.booleans())
def test_any_space_takes_its_decoded_actions_and_encodes_them_again(space, number, last):
    codec = stored(space, space)
    spec = codec.spec.actions
    continuous = np.full((1, spec.continuous), number)
    first_or_last_choices = (np.array([spec.branches], int) - 1) * last
    action = codec.decode(Actions(continuous, first_or_last_choices))
    assert space.contains(action)

    obs, _ = codec.encode(action)
    assert np.concatenate(obs, None) == pytest.approx(spaces.flatten(space, action))


def test_masks_may_be_nested_as_the_action_space_is():
    codec = stored(actions=spaces.Dict(turn=spaces.Box(-1, 1), pick=spaces.MultiDiscrete([2, 3])))
    mask = {"turn": None, "pick": (np.array([1, 0]), np.array([0, 1, 1]))}
    assert codec.encode(0, mask)[1].tolist() == [[True, False, False, True, True]]
    with pytest.raises(InputError, match="allows no action"):
        codec.encode(0, [1, 1, 0, 0, 0])


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({"at": [0, 0, 0], "is": 0}, r"'at' has shape \[3\], not \[2\]"),
        ({"at": 0, "is": 0}, r"'at' has shape \[\], not \[2\]"),
        ({"at": [0, 0]}, "no part 'is'"),
        ({"at": [0, 0], "is": 2}, "2 is not a whole number from 0 to 1"),
        ({"at": [0, np.nan], "is": 0}, "NaN"),
        ({"at": ["x", "y"], "is": 0}, "does not fit"),
        (None, "no part 'at'"),
    ],
)
def test_a_wrong_observation_is_explained(observation, message):
    with pytest.raises(InputError, match=message):
        stored(spaces.Dict({"at": spaces.Box(-1, 1, (2,)), "is": ANY})).encode(observation)


@pytest.mark.parametrize(
    ("type", "id"),
    [
        ("gymnasium", "sparring.testing:Entities"),
        ("gymnasium", "sparring.testing:Vision"),
        ("gymnasium", "Blackjack-v1"),
        ("pettingzoo", "classic/tictactoe-v3"),
        ("openspiel", "connect_four"),
        ("openspiel", "goofspiel(num_cards=4)"),
    ],
)
def test_the_codec_sees_a_native_view_as_training_does(make, play, type, id):
    env = make(type, id, 2)
    ((name, agents),) = play(env, 1)[-1].deciding.items()
    obs, mask = codec_for(env.specs[name]).encode(env.native_view(agents.slot[-1]))
    assert all(np.array_equal(one, batch[-1:]) for one, batch in zip(obs, agents.obs, strict=True))
    assert mask is agents.mask is None or np.array_equal(mask, agents.mask[-1:])


def test_without_a_description_the_codec_takes_and_gives_arrays():
    one = codec_for(BehaviorSpec([ObservationSpec("a", (2,))], ActionSpec(branches=(2, 3))))
    assert one.encode([1, 2])[0][0].tolist() == [[1, 2]]
    assert one.encode([np.array([1, 2])])[0][0].tolist() == [[1, 2]]
    assert one.decode(Actions(np.zeros((1, 0)), np.array([[1, 2]]))).tolist() == [1, 2]

    observations = [ObservationSpec("a", (2,)), ObservationSpec("b", (1,))]
    two = codec_for(BehaviorSpec(observations, ActionSpec(1, (2,))))
    continuous, discrete = two.decode(Actions(np.array([[0.5]]), np.array([[1]])))
    assert continuous.tolist() == [0.5]
    assert discrete.tolist() == [1]
    with pytest.raises(InputError, match=r"shapes \[\[2\], \[1\]\]"):
        two.encode(np.zeros(3))


def test_a_newer_description_is_refused():
    with pytest.raises(CheckpointError, match="format 2"):
        codec_for(BehaviorSpec([], ActionSpec(1), {"version": 2}))
