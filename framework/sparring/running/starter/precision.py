"""Finding out by the clock whether a starter's networks learn faster in bfloat16."""

import timeit
from collections.abc import Mapping

import torch

from sparring.config import RunConfig, TrainerSettings
from sparring.nn import Body
from sparring.nn.precision import built_with
from sparring.running.hardware import USUAL_BATCH_SIZE, has_native_bfloat16, pick_device
from sparring.running.starter.notes import Noted
from sparring.specs import BehaviorSpec

LEAST_GAIN = 1.25  # Less is not worth coarser numbers.
# Below this many weights times batch size, calls and conversions take the time, and not products.
LEAST_WORK = 10_000_000
TRIALS = 3


def precision_for(config: RunConfig, specs: Mapping[str, BehaviorSpec]) -> Noted | None:
    """The value for `torch_settings.precision`, or None where float32 is about as fast."""
    device = pick_device(None)
    if not has_native_bfloat16(device):
        return None
    seconds = dict.fromkeys((torch.float32, torch.bfloat16), 0.0)
    for name, spec in specs.items():
        for dtype in seconds:
            seconds[dtype] += _step_seconds(spec, config.behaviors[name], dtype, device)
    if seconds[torch.float32] <= LEAST_GAIN * seconds[torch.bfloat16]:
        return None
    gain = seconds[torch.float32] / seconds[torch.bfloat16]
    reason = f"Chosen by the clock: the network learns {gain:.1f} times as fast in bfloat16 here."
    return Noted("auto", reason)


def _step_seconds(
    spec: BehaviorSpec, settings: TrainerSettings, dtype: torch.dtype, device: torch.device
) -> float:
    """The time of one batch's forward and backward pass, or 0 if it is too small to matter."""
    with torch.random.fork_rng(devices=[]), built_with(dtype):
        body = Body(spec.observations, settings.network_settings).to(device)
    weights = list(body.parameters())
    rows = getattr(settings.hyperparameters, "batch_size", USUAL_BATCH_SIZE)
    if rows * sum(weight.numel() for weight in weights) < LEAST_WORK:
        return 0.0
    obs = [
        torch.ones(rows, *part.shape, dtype=getattr(torch, part.dtype), device=device)
        for part in spec.observations
    ]
    memory = torch.zeros(rows, body.memory_size, device=device)

    def step() -> None:
        loss = body(obs, memory).hidden.sum()
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        gradients[0].cpu()  # It waits for a GPU.

    return min(timeit.repeat(step, number=1, repeat=TRIALS))
