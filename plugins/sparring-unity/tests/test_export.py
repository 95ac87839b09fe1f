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
from sparring_unity.engines import BARRACUDA_LACKS, OPERATORS
from sparring_unity.export import export

VECTOR = ObservationSpec("vector", [4])
GOAL = ObservationSpec("goal", [2], goal=True)
CAMERA = ObservationSpec("camera", [3, 20, 24], "image", "uint8", 1 / 255)
LIST = ObservationSpec("list", [4, 2], "entities")
OFFICIAL = Path(__file__).parents[4] / "shared/mlagents/player/onnx-signatures.txt"
BARRACUDA = OFFICIAL.parents[2] / "faults/unity-barracuda/barracuda_operators.txt"
HYBRID = ActionSpec(2, [3, 2])


def exported(tmp_path, observations, actions, squash=False, **network):
    """Export a random policy. Returns it, the model, and a function that runs the model."""
    torch.manual_seed(0)
    settings = from_plain({"hidden_units": 16, **network}, NetworkSettings, discover(), "test")
    policy = Policy(BehaviorSpec(observations, actions), settings, squash).frozen()
    # A new policy is nearly uniform, which would hide mistakes.
    for weights in policy.head.parameters():
        weights.normal_(0, 0.5)
    path = tmp_path / "model.onnx"
    export(None, policy, path)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]

    def run(**feed):
        return dict(zip(names, session.run(names, feed), strict=True))

    return policy, onnx.load(path), run


def signature(values):
    """The name, the type and the shape of each of a graph's inputs or outputs."""
    found = []
    for value in values:
        tensor = value.type.tensor_type
        dtype = onnx.TensorProto.DataType.Name(tensor.elem_type)
        shape = [dim.dim_param or dim.dim_value for dim in tensor.shape.dim]
        found.append((value.name, dtype, shape))
    return found


def read_official(text):
    """Read the listing of one of ML-Agents' models, as its signature and its constants."""
    text = re.sub(r"'\w+'", "'batch'", text)
    lines = re.findall(r"(?:in |out) (\w+) (\w+) (\[.*?\])(?: = (.*))?", text)
    tensors = []
    constants = {}
    for name, dtype, shape, value in lines:
        tensors.append((name, dtype.upper(), ast.literal_eval(shape)))
        if value:
            constants[name] = np.int64(ast.literal_eval(value)).ravel().tolist()
    return tensors, constants


def random_observation(spec, batch, rng):
    limit = 256 if spec is CAMERA else 3
    return rng.integers(limit, size=(batch, *spec.shape)).astype(spec.dtype)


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
    assert model.opset_import[0].version == 9
    assert model.ir_version == 4

    # Unity's loader reads the constants by running the model on zeros, so the mask allows nothing.
    inputs = signature(model.graph.input)
    zeros = {name: np.zeros([1, *shape[1:]], np.float32) for name, _, shape in inputs}
    outputs = run(**zeros)
    assert outputs["version_number"].tolist() == [3]
    assert outputs["memory_size"].tolist() == [8]
    assert outputs["continuous_action_output_shape"].tolist() == [2]
    assert outputs["discrete_action_output_shape"].tolist() == [[3, 2]]


@pytest.mark.parametrize(
    ("observations", "options"),
    [
        ([VECTOR, GOAL], {"layer_norm": True, "normalize": True, "memory": {"memory_size": 8}}),
        ([LIST, VECTOR], {}),
        ([LIST, LIST], {"normalize": True}),
        ([CAMERA], {"vis_encode_type": "board"}),
    ],
)
def test_built_in_layers_need_nothing_that_barracuda_lacks(tmp_path, caplog, observations, options):
    _, model, _ = exported(tmp_path, observations, HYBRID, **options)
    assert model.opset_import[0].version == 9
    assert not BARRACUDA_LACKS & {node.op_type for node in model.graph.node}
    assert not caplog.text


def test_an_operator_that_barracuda_lacks_is_named(tmp_path, caplog):
    exported(tmp_path, [VECTOR], HYBRID, activation="gelu")
    assert "model.onnx needs the operator Erf, which Barracuda cannot import" in caplog.text


def test_a_layer_that_needs_a_later_opset_gets_it_with_a_warning(tmp_path, caplog):
    class Rounding(torch.nn.Module):
        def forward(self, observation, context):
            return observation.round()  # ONNX has had it since opset 11.

    policy, _, _ = exported(tmp_path, [VECTOR], HYBRID)
    policy.body.encoders[0] = Rounding()
    export(None, policy, tmp_path / "later.onnx")
    assert onnx.load(tmp_path / "later.onnx").opset_import[0].version == 15
    assert "later.onnx needs opset 15, which Barracuda cannot import" in caplog.text


@pytest.mark.skipif(not BARRACUDA.is_file(), reason="needs the operators of Barracuda's importer")
def test_the_lacking_operators_are_those_that_barracudas_importer_does_not_list():
    assert OPERATORS - set(BARRACUDA.read_text().splitlines()) == BARRACUDA_LACKS


@pytest.mark.skipif(not OFFICIAL.is_file(), reason="needs the signatures of ML-Agents' own models")
def test_signatures_equal_those_of_the_official_models(tmp_path):
    kind_by_rank = {2: "vector", 3: "entities", 4: "image"}
    for text in re.split(r"\n(?! )", OFFICIAL.read_text().strip()):
        official, constants = read_official(text)
        observations = []
        for name, _, shape in official:
            if "obs_" in name:
                observations.append(ObservationSpec(name, shape[1:], kind_by_rank[len(shape)]))
        continuous = sum(constants.get("continuous_action_output_shape", ()))
        actions = ActionSpec(continuous, constants["discrete_action_output_shape"])
        (memory_size,) = constants["memory_size"]
        memory = {"memory_size": memory_size} if memory_size else None

        _, model, _ = exported(tmp_path, observations, actions, memory=memory)
        assert signature([*model.graph.input, *model.graph.output]) == official


@pytest.mark.parametrize(
    ("observations", "options"),
    [
        ([GOAL, VECTOR], {"normalize": True, "memory": {"memory_size": 8}}),
        ([CAMERA], {"vis_encode_type": "resnet"}),
        ([VECTOR], {"squash": True, "activation": "gelu"}),
        ([GOAL, VECTOR], {"hidden_layers": [12, 8], "layer_norm": True}),
        ([LIST, VECTOR], {"layer_norm": True}),
        ([LIST, VECTOR], {}),
        ([LIST], {"deterministic": True}),
    ],
)
@pytest.mark.parametrize("batch", [1, 50])
def test_deterministic_outputs_are_the_policys(tmp_path, observations, options, batch, capfd):
    policy, model, run = exported(tmp_path, observations, HYBRID, **options)
    assert model.opset_import[0].version <= 15
    assert model.ir_version <= 9
    assert not capfd.readouterr().out

    rng = np.random.default_rng(0)
    greedy = policy.greedy()
    memory = np.zeros((batch, policy.memory_size), np.float32)
    carried = {"recurrent_in": memory[:, None]} if policy.memory_size else {}
    prefix = "" if policy.deterministic else "deterministic_"
    for _ in range(3):
        obs = [random_observation(spec, batch, rng) for spec in observations]
        mask = (rng.random((batch, 5)) < 0.5) | [False, True, False, False, True]
        actions, _, memory = greedy.act(tuple(obs), mask, memory, rng)

        feed = {f"obs_{i}": np.float32(obs[i] * spec.scale) for i, spec in enumerate(observations)}
        outputs = run(**feed, **carried, action_masks=np.float32(mask))
        continuous = outputs[f"{prefix}continuous_actions"]
        np.testing.assert_allclose(continuous, actions.continuous.clip(-1, 1), atol=1e-4)
        assert outputs[f"{prefix}discrete_actions"].tolist() == actions.discrete.tolist()
        if policy.memory_size:
            carried = {"recurrent_in": outputs["recurrent_out"]}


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
    again = tmp_path / "again.onnx"
    assert main(["export", str(build.run), "--format", "unity", "--output", str(again)]) == 0
    assert again.read_bytes() == (build.run / "A.onnx").read_bytes()
    assert [value.name for value in onnx.load(again).graph.input] == ["obs_0"]
