import collections
import enum
import math
import pathlib
import pickle
import re

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from sparring.errors import CheckpointError, SparringError
from sparring.storage import read_state, write_state


def described(value):
    """Equal for two states only if their types, order and bits are."""
    if isinstance(value, dict):
        return "dict", [(key, described(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [described(item) for item in value]
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    return type(value), repr(value)


def reloaded(folder, state):
    write_state(folder / "file", state, "test")
    return read_state(folder / "file", "test")


dtypes = (
    arrays.boolean_dtypes()
    | arrays.integer_dtypes()
    | arrays.unsigned_integer_dtypes()
    | arrays.floating_dtypes()
)
leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
)
states = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(states)
def test_any_state_comes_back_with_its_types(tmp_path_factory, value):
    state = {"x": value}
    assert described(reloaded(tmp_path_factory.getbasetemp(), state)) == described(state)


def test_awkward_values_come_back(tmp_path):
    grid = torch.arange(6.0).reshape(2, 3)
    table = np.arange(6.0).reshape(2, 3)
    state = {
        "shared": [grid, grid, grid[1], grid.T, grid[:1].expand(2, 3), grid.numpy()],
        "views": [
            table,
            table[1],
            table.T,
            table[::-1],
            table[:1][::-1],
            np.broadcast_to(table, (2, 2, 3)),
        ],
        "empty": [
            torch.zeros(0, 3),
            torch.zeros(0, dtype=torch.complex128),
            np.zeros((2, 0)),
            np.array([], "U1"),
        ],
        "dtypes": [
            grid.to(dtype) for dtype in (torch.bfloat16, torch.bool, torch.complex128, torch.uint16)
        ],
        "scalars": [
            torch.tensor(1j),
            torch.tensor(3),
            np.float64(1),
            np.bool_(True),
            np.uint64(2**63),
            np.str_("é"),
        ],
        "numbers": [math.inf, -math.inf, math.nan, -0.0, 2**128, np.array(["ab", "c"])],
        "keys": {1: torch.ones(1), "1": torch.zeros(1), "dict": {"tuple": ()}},
        "generator": np.random.default_rng(0).bit_generator.state,
    }
    assert described(reloaded(tmp_path, state)) == described(state)


def test_an_optimiser_goes_on_from_its_stored_state(tmp_path):
    def step(weight, optimizer):
        weight.grad = weight.detach().clone()
        optimizer.step()

    weight = torch.nn.Parameter(torch.ones(2))
    optimizer = torch.optim.Adam([weight], lr=0.1)
    step(weight, optimizer)
    state = reloaded(tmp_path, {"weight": weight, "optimizer": optimizer.state_dict()})
    copy = torch.nn.Parameter(state["weight"])
    restored = torch.optim.Adam([copy])
    restored.load_state_dict(state["optimizer"])
    step(weight, optimizer)
    step(copy, restored)
    assert torch.equal(copy, weight)


def test_loaded_values_can_be_changed_apart(tmp_path):
    array = np.zeros(2)
    state = reloaded(tmp_path, {"a": array, "b": array})
    state["a"] += 1
    assert (state["a"].tolist(), state["b"].tolist()) == ([1, 1], [0, 0])


@pytest.mark.parametrize(
    "value",
    [
        object(),
        collections.deque(),
        collections.defaultdict(int),
        pathlib.Path("x"),
        enum.IntEnum("Status", "A").A,
        np.array([None]),
        {(1, 2): 3},
        torch.eye(2).to_sparse(),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_objects_are_refused_by_key_path(tmp_path, value):
    with pytest.raises(SparringError, match="test/pool/1"):
        write_state(tmp_path / "file", {"pool": [0, value]}, "test")
    assert not list(tmp_path.iterdir())


def test_equal_states_give_equal_files_that_safetensors_reads(tmp_path):
    for name in "ab":
        write_state(tmp_path / name, {"net": {"w": torch.ones(2), "b": torch.zeros(1)}}, "test")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert safetensors.torch.load_file(tmp_path / "a")["test/net/w"].tolist() == [1, 1]


def test_a_flipped_bit_in_any_byte_and_a_cut_at_any_length_are_noticed(tmp_path):
    path = tmp_path / "file"
    write_state(path, {"w": torch.ones(2), "steps": 5}, "test")
    data = path.read_bytes()
    complaint = re.escape(str(path)) + " (is damaged|has format version)"
    for at in range(len(data)):
        flipped = bytearray(data)
        flipped[at] ^= 1 << (at % 8)
        for damaged in (data[:at], flipped):
            path.write_bytes(damaged)
            with pytest.raises(CheckpointError, match=complaint):
                read_state(path, "test")


def test_a_pickle_is_refused_without_being_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "ran",)

    (tmp_path / "file").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(CheckpointError, match="not a test file"):
        read_state(tmp_path / "file", "test")
    assert not (tmp_path / "ran").exists()


def test_another_kind_of_file_is_named(tmp_path):
    write_state(tmp_path / "file", {}, "demonstration")
    with pytest.raises(CheckpointError, match="is a demonstration file, not a checkpoint file"):
        read_state(tmp_path / "file", "checkpoint")


def test_a_write_that_runs_out_of_room_gives_the_cause_and_spares_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    write_state(tmp_path / "file", {"w": 1}, "test")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(SparringError, match="File too large"):
            write_state(tmp_path / "file", {"w": torch.zeros(10_000)}, "test")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
    assert read_state(tmp_path / "file", "test") == {"w": 1}
