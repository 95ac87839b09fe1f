"""Without the fast path, whether by choice or for want of it, the plain code runs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import sparring
from sparring import fastpath
from sparring.fastpath import loading
from sparring.training import Optimizer

CONFIG = {
    "environment": {"type": "gymnasium", "id": "CartPole-v1", "copies": 4},
    "behaviors": {
        "pole": {
            "hyperparameters": {"batch_size": 16, "buffer_size": 64},
            "network_settings": {"hidden_units": 8},
            "max_steps": 128,
            "evaluation": {"interval": 64, "episodes": 2},
        }
    },
    "stats_writers": [],
}


@pytest.fixture
def unchecked():
    """A process checks its torch once, so forget the result before and after."""
    loading._load_and_check.cache_clear()
    yield
    loading._load_and_check.cache_clear()


def train(**overrides):
    return sparring.train(CONFIG, seed=1, force=True, overrides=overrides).trainers["pole"]


def weights(trainer):
    return torch.nn.utils.parameters_to_vector(trainer.network.parameters()).tolist()


def test_the_pinned_torch_has_the_fast_path_whatever_mode_first_asks(unchecked):
    before = torch.get_rng_state()
    with torch.inference_mode():
        assert fastpath.load() is not None
    assert torch.equal(torch.get_rng_state(), before)


def test_the_plain_code_learns_the_same_but_for_rounding():
    fast = train()
    plain = train(**{"torch_settings.fast_path": False})
    assert fast.tape.replays > 0
    assert plain.tape.replays == 0
    assert weights(plain) == pytest.approx(weights(fast), abs=1e-5)
    assert fastpath.load() is not None  # The key held for that run alone.


def test_with_the_key_off_nothing_private_is_even_imported():
    config = CONFIG | {"torch_settings": {"fast_path": False}}
    program = f"""
import sys, sparring
from sparring.cli import main

sparring.train({config}, run_id="plain")
sparring.load_trainer("results/plain")
assert main(["evaluate", "results/plain", "--episodes", "2"]) == 0
assert main(["record", "results/plain", "--episodes", "2", "--output", "a.safetensors"]) == 0
print(sorted(name for name in sys.modules if name.startswith("sparring.fastpath.")))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    public_parts = [f"sparring.fastpath.{name}" for name in ("feeding", "loading", "recorded")]
    assert printed.splitlines()[-1] == str(public_parts)


def lose_the_fused_kernel(monkeypatch):
    monkeypatch.delattr(torch, "_fused_adam_")


def spoil_the_fused_kernel(monkeypatch):
    monkeypatch.setattr(torch, "_fused_adam_", lambda *arguments, **keywords: None)


def lose_the_dispatch_mode(monkeypatch):
    monkeypatch.delattr("torch.utils._python_dispatch.TorchDispatchMode")
    for name in ("recording", "replaying", "self_check"):
        monkeypatch.delitem(sys.modules, f"sparring.fastpath.{name}", raising=False)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lose_the_fused_kernel, "_fused_adam_"),
        (spoil_the_fused_kernel, "the fused Adam step is wrong"),
        (lose_the_dispatch_mode, "TorchDispatchMode"),
    ],
)
def test_another_torch_trains_plainly_and_says_so_once(
    unchecked, monkeypatch, caplog, damage, cause
):
    plain = train(**{"torch_settings.fast_path": False})
    damage(monkeypatch)
    assert weights(train()) == weights(plain)
    assert weights(train()) == weights(plain)
    [warning] = [message for message in caplog.messages if "fast path" in message]
    assert cause in warning


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("momentum", [0.0, 0.9])
def test_both_forms_of_adam_take_the_steps_of_torchs_own(fast, momentum):
    ours = torch.tensor([1.0, -2.0], requires_grad=True)
    theirs = torch.tensor([1.0, -2.0], requires_grad=True)
    with fastpath.switched(fast):
        optimizer = Optimizer([ours], momentum=momentum)
    reference = torch.optim.Adam([theirs], lr=0.1, betas=(momentum, 0.999))
    for _ in range(5):
        optimizer.step(ours.pow(4).sum(), 0.1)
        reference.zero_grad()
        theirs.pow(4).sum().backward()
        reference.step()
    assert ours.tolist() == pytest.approx(theirs.tolist(), abs=1e-5)


def dotted_names(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Attribute):
            yield ast.unparse(node)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_other_package_names_a_private_part_of_torch():
    root = Path(sparring.__file__).parent
    packages = {
        path.relative_to(root).parts[0]
        for path in root.rglob("*.py")
        for name in dotted_names(path)
        if name.startswith("torch.") and "._" in name.replace(".__", "")
    }
    assert packages == {"fastpath"}
