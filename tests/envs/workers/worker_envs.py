"""Envs for the tests of workers, in a module that a worker can import."""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


def stuck_in_c():
    # PyDLL keeps the interpreter's lock, so no other thread of the worker runs.
    ctypes.PyDLL(None).pause()
    stuck_in_c()


FAULTS = {
    "raise": lambda: 1 / 0,
    "segfault": lambda: ctypes.string_at(0),
    "exit": lambda: os._exit(3),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "hang": stuck_in_c,
}


class Faulty(gymnasium.Env):
    """Shows its process id and whether torch is loaded.

    Action 1 brings on the fault, from the step `after` on.
    """

    observation_space = spaces.Box(0, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, fault="raise", after=0, closed=None):
        self.fault = fault
        self.after = after
        self.closed = closed

    def reset(self, *, seed=None, options=None):
        return np.array([os.getpid(), "torch" in sys.modules], np.float32), {}

    def step(self, action):
        self.after -= 1
        if action and self.after < 0:
            FAULTS[self.fault]()
        return self.reset()[0], 0.0, False, False, {}

    def close(self):
        if self.closed:
            Path(self.closed, str(os.getpid())).touch()


class Simulator(Faulty):
    """Starts a program, prints both process ids, and hangs."""

    def step(self, action):
        program = subprocess.Popen(["sleep", "60"])
        os.write(1, f"{os.getpid()} {program.pid}\n".encode())
        stuck_in_c()


class Counting(gymnasium.Env):
    """Shows how often it was reset. Only some episodes have a mask.

    Its bytes could be pixels or codes, so the adapter resets it once more to look at them.
    """

    observation_space = spaces.Box(0, 255, (2, 2, 2), np.uint8)
    action_space = spaces.Discrete(2)
    resets = 0

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        self.info = {"action_mask": np.array([0, 1])} if seed % 4 == 0 else {}
        return np.full((2, 2, 2), self.resets, np.uint8), self.info

    def step(self, action):
        return np.full((2, 2, 2), self.resets, np.uint8), 1.0, bool(action), False, self.info


class Unbounded(Faulty):
    action_space = spaces.Box(-np.inf, np.inf, (1,))
