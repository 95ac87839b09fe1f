import sys
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces

import sparring
from sparring import testing
from sparring.cli import main
from sparring.config import NetworkSettings, from_plain
from sparring.discovery import discover
from sparring.envs import codec_for
from sparring.envs.spaces.describe import describe
from sparring.errors import SparringError
from sparring.nn import Policy, update_normalizers
from sparring.running.trained.agent import PolicyAgent
from sparring.specs import ActionSpec, BehaviorSpec, ObservationSpec
from sparring.storage import write_onnx
from sparring.storage.export.policy import export_policy


def session_of(path="model.onnx"):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(Path(path).read_bytes(), options)


def run(session, inputs):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def train(env="CartPole-v1", kind="gymnasium", **behavior):
    behavior = {
        "hyperparameters": {"batch_size": 32, "buffer_size": 64},
        "max_steps": 128,
        **behavior,
    }
    config = {
        "environment": {"type": kind, "id": env, "copies": 2},
        "default_settings": behavior,
        "stats_writers": [],
    }
    return str(sparring.train(config, seed=0).path)


def exported(spec, squash=False, seen=(), **network):
    """An untrained policy, with a head large enough to vary and saturate its actions."""
    torch.manual_seed(0)
    settings = from_plain({"hidden_units": 16, **network}, NetworkSettings, discover(), "test")
    policy = Policy(spec, settings, squash)
    if seen:
        update_normalizers(policy, [np.concatenate(part) for part in zip(*seen, strict=True)])
    with torch.no_grad():
        for weight in policy.head.parameters():
            if weight.abs().max() < 0.05:
                weight *= 200
    export_policy(None, policy.frozen(), Path("model.onnx"))
    return PolicyAgent(policy), session_of()


def observations(env, count):
    """Pairs of an observation and a mask, from random play."""
    env.action_space.seed(0)
    found = []
    observation, info = env.reset(seed=0)
    while len(found) < count:
        found.append((observation, info.get("action_mask")))
        observation, _, terminated, truncated, info = env.step(env.action_space.sample())
        if terminated or truncated:
            observation, info = env.reset()
    return found


def part_named(value, name):
    """`observation.a.0` is value["a"][0]."""
    for key in name.split(".")[1:]:
        value = value[int(key) if key.isdigit() else key]
    return value["observation"] if isinstance(value, dict) else value


def feed(session, pairs):
    """The inputs for some observations and masks, made as docs/how-to/export.md says."""
    inputs = {}
    for entry in session.get_inputs():
        dtype = entry.type.removeprefix("tensor(").removesuffix(")").replace("float", "float32")
        if entry.name == "action_mask":
            masks = [np.ones(entry.shape[1]) if mask is None else mask for _, mask in pairs]
            inputs[entry.name] = np.array(masks, dtype)
        elif entry.name != "memory":
            parts = [part_named(observation, entry.name) for observation, _ in pairs]
            inputs[entry.name] = np.array(parts, dtype)
    return inputs


def assert_same_actions(agent, session, pairs, given=None):
    expected = [agent.predict(observation, mask=mask) for observation, mask in pairs]
    assert len({str(action) for action in expected}) > 1
    inputs = feed(session, given or pairs)
    for size in (1, 5):
        outputs = []
        for start in range(0, len(pairs), size):
            batch = {name: rows[start : start + size] for name, rows in inputs.items()}
            outputs.append(run(session, batch))
        action_names = [name for name in outputs[0] if name.startswith("action")]
        for name in action_names:
            wanted = np.array([part_named(action, name) for action in expected])
            actual = np.concatenate([output[name] for output in outputs])
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(actual, wanted, atol=1e-4)
    return expected


@pytest.mark.parametrize("name", ["CartPole-v1", "Taxi-v4", "Blackjack-v1", "Pendulum-v1"])
def test_onnxruntime_and_torch_choose_the_same_actions_on_1000_real_observations(name):
    env = gymnasium.make(name)
    pairs = observations(env, 1000)
    spec = describe(env.observation_space, env.action_space, {})
    seen = [codec_for(spec).encode(observation)[0] for observation, _ in pairs[:100]]
    actions = assert_same_actions(*exported(spec, seen=seen, normalize=True), pairs)
    if name == "Pendulum-v1":
        assert 0 < np.mean(np.abs(actions) == 2) < 1  # Some are saturated.


@pytest.mark.parametrize(
    ("toy", "options"),
    [
        ("Branches", {"activation": "gelu", "vector_encoder": "mlp"}),
        ("Hybrid", {"num_layers": 0}),
        ("Hybrid", {"squash": True}),
        ("Hybrid", {"hidden_layers": [12, 8], "layer_norm": True}),
        ("Goals", {"hidden_layers": [12, 8], "layer_norm": True}),
        ("Goals", {"policy_head": "hyper"}),
        ("Vision", {"vis_encode_type": "simple"}),
        ("Vision", {"vis_encode_type": "nature_cnn"}),
        ("Vision", {"vis_encode_type": "match3"}),
        ("Vision", {"vis_encode_type": "resnet"}),
        ("Vision", {"vis_encode_type": "board"}),
        ("Vision", {"vis_encode_type": "fully_connected"}),
    ],
)
def test_every_network_exports(toy, options):
    env = getattr(testing, toy)()
    pairs = observations(env, 20)
    if toy == "Vision":  # Its own four pictures might all get one action.
        env.observation_space.seed(0)
        pairs = [(image // 2 + env.observation_space.sample() // 2, None) for image, _ in pairs]
        env.action_space = spaces.Box(-1, 1, (4,))
    agent, session = exported(describe(env.observation_space, env.action_space, {}), **options)
    assert_same_actions(agent, session, pairs)


def test_a_sequence_is_given_as_a_padded_table_with_a_column_of_ones():
    env = testing.Entities()
    pairs = [*observations(env, 19), (np.zeros((0, 2), np.float32), None)]
    tables = []
    for rows, mask in pairs:
        with_ones = np.column_stack([rows, np.ones(len(rows))])
        padded = np.pad(with_ones, [(0, 32 - len(rows)), (0, 0)])
        tables.append((padded, mask))
    agent, session = exported(describe(env.observation_space, spaces.Box(-9, 9, (2,)), {}))
    assert_same_actions(agent, session, pairs, given=tables)


def test_nested_spaces_keep_their_names_offsets_bounds_and_types():
    seen = spaces.Dict(
        action=spaces.MultiDiscrete([2, 3], start=[-1, 5]), memory=spaces.Box(-1, 1, (2, 2)), seed=0
    )
    done = spaces.Dict(
        aim=spaces.Box(-0.3, 0.7, (2, 1), np.float64),
        keys=spaces.Tuple(
            [spaces.Discrete(3, start=-1), spaces.MultiBinary(2), spaces.Box(0, 9, (1,), np.int32)]
        ),
    )
    agent, session = exported(describe(seen, done, {}))
    assert [entry.name for entry in session.get_inputs()] == [
        "observation.action",
        "observation.memory",
        "action_mask",
    ]
    assert [(entry.name, entry.shape) for entry in session.get_outputs()] == [
        ("action.aim", ["batch", 2, 1]),
        ("action.keys.0", ["batch"]),
        ("action.keys.1", ["batch", 2]),
        ("action.keys.2", ["batch", 1]),
        ("probabilities", ["batch", 3 + 2 + 2]),
    ]
    pairs = [(seen.sample(), None) for _ in range(40)]
    assert_same_actions(agent, session, pairs)
    far = [({**sample, "memory": 100 * sample["memory"]}, None) for sample, _ in pairs]
    aims = run(session, feed(session, far))["action.aim"]
    assert (aims.min(), aims.max()) == (-0.3, 0.7)


@pytest.mark.parametrize("size", [1, 5])
def test_memory_carried_for_20_steps_matches_torch(size):
    # Like Unity's, this spec comes from no Gymnasium space.
    spec = BehaviorSpec([ObservationSpec("sensor", (3,))], ActionSpec(2, (3,)))
    agent, session = exported(spec, memory={"memory_size": 8})
    policy = agent.policy.greedy()
    rng = np.random.default_rng(0)
    mask = np.tile([True, False, True], (size, 1))
    memory = carried = np.zeros((size, 8), np.float32)
    for seen in rng.standard_normal((20, size, 3), np.float32):
        outputs = run(session, {"observation.0": seen, "action_mask": mask, "memory": carried})
        probabilities = policy.probabilities((seen,), mask, memory)
        np.testing.assert_allclose(outputs["probabilities"], probabilities, atol=1e-5)
        actions, _, memory = policy.act((seen,), mask, memory, rng)
        carried = outputs["next_memory"]
        np.testing.assert_allclose(carried, memory, atol=1e-5)
        np.testing.assert_allclose(outputs["action.0"], actions.continuous.clip(-1, 1), atol=1e-5)
        assert outputs["action.1"].tolist() == actions.discrete.tolist()


@pytest.mark.parametrize(
    ("trainer", "env"), [("ppo", "CartPole-v1"), ("poca", "CartPole-v1"), ("sac", "Pendulum-v1")]
)
def test_the_command_quietly_writes_one_file_without_a_local_path(trainer, env, tmp_path, capfd):
    network = {"normalize": True, "hidden_units": 16}
    source = train(env, trainer_type=trainer, network_settings=network)
    capfd.readouterr()
    with warnings.catch_warnings(action="error"):
        assert main(["export", source, "--output", "empty/model.onnx"]) == 0
    assert capfd.readouterr() == ("Exported agent at step 128 to empty/model.onnx.\n", "")
    (file,) = Path("empty").iterdir()
    for local in (tmp_path, Path(sparring.__file__).parent, sys.prefix, ".py"):
        assert str(local).encode() not in file.read_bytes()
    session = session_of(file)
    agent = sparring.load_agent(source)
    assert session.get_modelmeta().custom_metadata_map == {"sparring_format": "1"}
    pairs = observations(gymnasium.make(env), 100)
    expected = [agent.predict(observation) for observation, _ in pairs]
    np.testing.assert_allclose(run(session, feed(session, pairs))["action"], expected, atol=1e-5)


def test_a_board_game_takes_its_tensor_seat_and_legal_moves():
    pyspiel = pytest.importorskip("pyspiel")
    source = train("tic_tac_toe", "openspiel", self_play={})
    assert main(["export", source, "--output", "model.onnx", "--name", "player"]) == 0
    session = session_of()
    agent = sparring.load_agent(source)
    state = pyspiel.load_game("tic_tac_toe").new_initial_state()
    while not state.is_terminal():
        seen = {
            "observation": np.reshape(state.observation_tensor(), (3, 3, 3)),
            "seat": state.current_player(),
        }
        (action,) = run(session, feed(session, [(seen, state.legal_actions_mask())]))["action"]
        assert action == agent.predict(state)
        state.apply_action(action)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["results/ppo", "--output", "kept.onnx"], "--force"),
        (["results/ppo", "--output", "results", "--force"], "is a folder"),
        (
            ["results/ppo", "--output", "results/ppo/agent/agent-128.safetensors", "--force"],
            "like a checkpoint",
        ),
        (["results/ppo", "--output", "new.onnx", "--format", "onx"], "Did you mean 'onnx'?"),
        (["results/ppo", "--output", "new.onnx", "--name", "other"], "It holds: agent"),
        (["nowhere", "--output", "kept.onnx", "--force"], "nowhere does not exist"),
    ],
)
def test_a_bad_command_gets_a_message_and_changes_no_file(words, message, capsys):
    train()
    Path("kept.onnx").write_text("kept")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert main(["export", *words]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_force_replaces_a_file_unless_the_extra_is_missing(monkeypatch, capsys):
    words = ["export", train(), "--output", "model.onnx", "--force"]
    Path("model.onnx").write_text("kept")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "onnx", None)
        assert main(words) == 2
    assert "pip install 'sparring[onnx]'" in capsys.readouterr().err
    assert Path("model.onnx").read_text() == "kept"
    assert main(words) == 0
    assert session_of().get_outputs()[0].name == "action"


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, rows):
        return self.function(rows)


@pytest.mark.parametrize(
    ("opset", "asked", "ir_version"), [(9, None, 4), (15, None, 8), (15, 9, 9)]
)
def test_the_opset_and_ir_version_are_those_asked_for(opset, asked, ir_version):
    module = Function(lambda rows: (rows + torch.randn_like(rows), torch.tensor([3.0, 4.0])))
    inputs = {"x": torch.zeros(1, 3)}
    write_onnx(module, inputs, ["drawn", "fixed"], "model.onnx", opset=opset, ir_version=asked)
    model = onnx.load("model.onnx")
    assert [entry.version for entry in model.opset_import] == [opset]
    assert model.ir_version == ir_version
    assert [output.shape for output in session_of().get_outputs()] == [["batch", 3], [2]]


@pytest.mark.parametrize(
    ("function", "opset", "message"),
    [
        (lambda rows: (rows.round(),), 9, "cannot be written as ONNX opset 9"),
        (lambda rows: (rows * len(rows),), 17, "gives another 'y' than torch"),
        (lambda rows: (rows.reshape(len(rows), 3),), 17, "does not run"),
    ],
)
def test_a_module_that_would_export_wrongly_is_refused_and_the_old_file_stays(
    function, opset, message
):
    Path("model.onnx").write_text("kept")
    with pytest.raises(SparringError, match=message):
        write_onnx(Function(function), {"x": torch.ones(1, 3)}, ["y"], "model.onnx", opset=opset)
    assert [path.read_text() for path in Path().iterdir()] == ["kept"]
