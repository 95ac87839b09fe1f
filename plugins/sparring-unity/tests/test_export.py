import ast
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from sparring.cli import main
from sparring.config import NetworkSettings, from_plain
from sparring.discovery import discover
from sparring.envs import ActionSpec, BehaviorSpec, ObservationSpec
from sparring.nn import Policy
from sparring_unity.export import export

VECTOR = ObservationSpec("vector", [4])
GOAL = ObservationSpec("goal", [2], goal=True)
CAMERA = ObservationSpec("camera", [3, 20, 24], "image", "uint8", 1 / 255)
LIST = ObservationSpec("list", [4, 2], "entities")
OFFICIAL = Path(__file__).parents[4] / "shared/mlagents/player/onnx-signatures.txt"
HYBRID = ActionSpec(2, [3, 2])


def exported(tmp_path, observations, actions, squash=False, **network):
    torch.manual_seed(0)
    settings = from_plain({"hidden_units": 16, **network}, NetworkSettings, discover(), "test")
    policy = Policy(BehaviorSpec(observations, actions), settings, squash).frozen()
    for (
        weights
    ) in policy.head.parameters():  # A new policy is nearly uniform, which would hide mistakes.
        weights.normal_(0, 0.5)
    export(None, policy, path := tmp_path / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    return (
        policy,
        onnx.load(path),
        lambda **feed: dict(zip(names, session.run(names, feed), strict=True)),
    )


def signature(values):
    types = {value.name: value.type.tensor_type for value in values}
    return [
        (
            name,
            onnx.TensorProto.DataType.Name(kind.elem_type),
            [dim.dim_param or dim.dim_value for dim in kind.shape.dim],
        )
        for name, kind in types.items()
    ]


def test_names_shapes_and_constants_are_unitys(tmp_path):
    _, model, run = exported(tmp_path, [GOAL, CAMERA], HYBRID, memory={"memory_size": 8})
    assert signature(model.graph.input) == [
        ("obs_0", "FLOAT", ["batch", 2]),
        ("obs_1", "FLOAT", ["batch", 3, 20, 24]),
        ("action_masks", "FLOAT", ["batch", 5]),
        ("recurrent_in", "FLOAT", ["batch", 1, 8]),
    ]
    assert signature(model.graph.output) == [
        ("version_number", "FLOAT", [1]),
        ("memory_size", "FLOAT", [1]),
        ("continuous_actions", "FLOAT", ["batch", 2]),
        ("continuous_action_output_shape", "FLOAT", [1]),
        ("deterministic_continuous_actions", "FLOAT", ["batch", 2]),
        ("discrete_actions", "INT64", ["batch", 2]),
        ("discrete_action_output_shape", "FLOAT", [1, 2]),
        ("deterministic_discrete_actions", "INT64", ["batch", 2]),
        ("recurrent_out", "FLOAT", ["batch", 1, 8]),
    ]
    assert (model.opset_import[0].version, model.ir_version) == (9, 4)
    # As Unity's loader does, with a mask that allows nothing.
    outputs = run(
        **{
            name: np.zeros([1, *shape[1:]], np.float32)
            for name, _, shape in signature(model.graph.input)
        }
    )
    constants = [
        "version_number",
        "memory_size",
        "continuous_action_output_shape",
        "discrete_action_output_shape",
    ]
    assert [outputs[name].tolist() for name in constants] == [[3], [8], [2], [[3, 2]]]


@pytest.mark.skipif(not OFFICIAL.is_file(), reason="needs the signatures of ML-Agents' own models")
def test_signatures_equal_those_of_the_official_models(tmp_path):
    for text in re.split(r"\n(?! )", OFFICIAL.read_text().strip()):
        lines = re.findall(
            r"(?:in |out) (\w+) (\w+) (\[.*?\])(?: = (.*))?", re.sub(r"'\w+'", "'batch'", text)
        )
        official = [(name, kind.upper(), ast.literal_eval(shape)) for name, kind, shape, _ in lines]
        constants = {
            name: np.int64(ast.literal_eval(value)).ravel().tolist()
            for name, _, _, value in lines
            if value
        }
        kinds = {2: "vector", 3: "entities", 4: "image"}
        obs = [
            ObservationSpec(name, shape[1:], kinds[len(shape)])
            for name, _, shape in official
            if "obs_" in name
        ]
        continuous = sum(constants.get("continuous_action_output_shape", ()))
        ((memory,)) = constants["memory_size"]
        actions = ActionSpec(continuous, constants["discrete_action_output_shape"])
        _, model, _ = exported(
            tmp_path, obs, actions, memory={"memory_size": memory} if memory else None
        )
        assert signature([*model.graph.input, *model.graph.output]) == official


@pytest.mark.parametrize(
    ("observations", "options"),
    [
        ([GOAL, VECTOR], {"normalize": True, "memory": {"memory_size": 8}}),
        ([CAMERA], {"vis_encode_type": "resnet"}),
        ([VECTOR], {"squash": True, "activation": "gelu"}),
        ([LIST, VECTOR], {}),
        ([LIST], {"deterministic": True}),
    ],
)
@pytest.mark.parametrize("batch", [1, 50])
def test_deterministic_outputs_are_the_policys(tmp_path, observations, options, batch, capfd):
    policy, model, run = exported(tmp_path, observations, HYBRID, **options)
    assert model.opset_import[0].version <= 15 and model.ir_version <= 9
    assert not capfd.readouterr().out
    rng = np.random.default_rng(0)
    greedy = policy.greedy()
    memory = np.zeros((batch, policy.memory_size), np.float32)
    carried = {"recurrent_in": memory[:, None]} if policy.memory_size else {}
    for _ in range(3):
        obs = [
            rng.integers(256 if spec is CAMERA else 3, size=(batch, *spec.shape))
            for spec in observations
        ]
        obs = [part.astype(spec.dtype) for part, spec in zip(obs, observations, strict=True)]
        mask = (rng.random((batch, 5)) < 0.5) | [False, True, False, False, True]
        actions, _, memory = greedy.act(tuple(obs), mask, memory, rng)
        feed = {f"obs_{i}": np.float32(obs[i] * spec.scale) for i, spec in enumerate(observations)}
        outputs = run(**feed, **carried, action_masks=np.float32(mask))
        prefix = "" if policy.deterministic else "deterministic_"
        np.testing.assert_allclose(
            outputs[f"{prefix}continuous_actions"], actions.continuous.clip(-1, 1), atol=1e-4
        )
        assert outputs[f"{prefix}discrete_actions"].tolist() == actions.discrete.tolist()
        carried = {"recurrent_in": outputs["recurrent_out"]} if carried else {}


def test_drawn_actions_follow_the_policy_and_the_mask(tmp_path):
    policy, _, run = exported(tmp_path, [VECTOR], ActionSpec(1, [3]))
    obs = np.zeros((20_000, 4), np.float32)
    mask = np.tile([True, False, True], (20_000, 1))
    outputs = run(obs_0=obs, action_masks=np.float32(mask))
    shares = np.bincount(outputs["discrete_actions"][:, 0]) / len(obs)
    assert shares[1] == 0
    np.testing.assert_allclose(shares, policy.probabilities((obs[:1],), mask[:1])[0], atol=0.03)
    assert outputs["continuous_actions"].std() == pytest.approx(1 / 3, abs=0.03)
    assert np.abs(outputs["continuous_actions"]).max() <= 1


def test_the_export_command_writes_what_training_does(build, quick, tmp_path):
    plan = {
        "script": [{"agents": {"A": [{"id": n} for n in range(8)]}}],
        "actions": {"continuous": 2, "branches": []},
    }
    assert build.train(plan, behaviors={"A": quick(100)}) == 0
    assert (
        main(
            [
                "export",
                str(build.run),
                "--format",
                "unity",
                "--output",
                str(tmp_path / "again.onnx"),
            ]
        )
        == 0
    )
    assert (tmp_path / "again.onnx").read_bytes() == (build.run / "A.onnx").read_bytes()
    assert [value.name for value in onnx.load(tmp_path / "again.onnx").graph.input] == ["obs_0"]
