"""Further processes that each search a share of the positions, with a copy of the network."""

import copy
import pickle
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from sparring.envs.workers.pickling import dumps
from sparring.envs.workers.process import WorkerProcess
from sparring.envs.workers.shared_memory import anonymous_file
from sparring.errors import EnvError, TrainerConfigError
from sparring.games.simulator import Simulator
from sparring.search.evaluators import ValuedPolicy
from sparring.search.gumbel import Findings, gumbel_search

SERVER = "sparring.search.pool:SearchServer"
# A search takes as long as the rules do. The trainer's own share has no limit either.
LONGEST_SILENCE = 7 * 24 * 3600

Share = tuple[Sequence[Any], int]  # Some positions, and the seed of their search.


class SearchPool:
    """Starts the processes, and keeps their networks equal to `network`."""

    def __init__(self, count: int, simulator: Simulator, network: ValuedPolicy) -> None:
        self._network = network
        self._sent_weights: dict[str, np.ndarray] = {}
        self.workers: list[WorkerProcess] = []
        self.close = weakref.finalize(self, _stop_all, self.workers)

        payload = _packed((simulator, copy.deepcopy(network).cpu()))
        try:
            with anonymous_file() as unused_memory:
                for number in range(1, count + 1):
                    title = f"Worker {number}"
                    worker = WorkerProcess(SERVER, title, "searching", unused_memory.fileno())
                    self.workers.append(worker)
        except OSError as error:  # Too many open files, or too many processes.
            self.close()
            raise EnvError(f"hyperparameters.workers: cannot start a worker: {error}.") from error
        for worker in self.workers:
            worker.send("build", payload)
        self.receive()

    def send(self, shares_by_worker: Sequence[Sequence[Share]], simulations: int) -> None:
        """Let each worker begin on its shares. `receive` waits for them."""
        weights = self._changed_weights()
        for worker, shares in zip(self.workers, shares_by_worker, strict=True):
            worker.send("search", weights, _packed(shares), simulations)

    def receive(self) -> list[list[Findings]]:
        """For each worker, the findings of each of its shares."""
        return [worker.receive(LONGEST_SILENCE) for worker in self.workers]

    def _changed_weights(self) -> dict[str, np.ndarray]:
        changed = {}
        for name, tensor in self._network.state_dict().items():
            values = tensor.cpu().numpy()
            if name not in self._sent_weights or (values != self._sent_weights[name]).any():
                changed[name] = values.copy()
        self._sent_weights |= changed
        return changed


class SearchServer:
    """What runs in a worker. Each public method is a request, and `build` is the first."""

    def __init__(self, channel: object, memory_fd: int) -> None:
        torch.set_num_threads(1)

    def build(self, payload: bytes) -> None:
        self._simulator, self._network = pickle.loads(payload)

    def search(
        self, weights: dict[str, np.ndarray], shares: bytes, simulations: int
    ) -> list[Findings]:
        if weights:
            tensors = {name: torch.as_tensor(values) for name, values in weights.items()}
            self._network.load_state_dict(self._network.state_dict() | tensors)
        return [
            gumbel_search(states, self._simulator, self._network, simulations, seed)
            for states, seed in pickle.loads(shares)
        ]


def _packed(value: Any) -> bytes:
    try:
        return dumps(value)
    except Exception as error:
        raise TrainerConfigError(
            "hyperparameters.workers: the game or the network cannot be sent to a worker "
            f"({type(error).__name__}: {error}). Let it be pickled, or set workers to 1."
        ) from error


def _stop_all(workers: Sequence[WorkerProcess]) -> None:
    for worker in workers:
        worker.stop(grace=0)  # It holds nothing that needs closing.
