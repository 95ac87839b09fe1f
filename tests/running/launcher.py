"""Starts ranks for test_learners.py as torchrun does, but by forking, so that torch is imported once for all tests.

Each line of standard input is a job. The answer is a line with each rank's exit status.
"""

import hashlib
import json
import os
import signal
import sys
import traceback
from pathlib import Path

from sparring.cli import main
from sparring.running import distributed, loop
from sparring.training import Optimizer

LIMIT = 120  # Seconds, after which a rank that hangs is killed.


def digest(state):
    """Of all tensors in a tree."""
    if isinstance(state, dict | list):
        parts = map(digest, state.values() if isinstance(state, dict) else state)
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    return (
        hashlib.sha256(state.detach().numpy().tobytes()).hexdigest()
        if hasattr(state, "detach")
        else ""
    )


def watch(rank, job):
    """Note this rank's state after every update, and bring about the job's fault."""
    learn = distributed.learn
    step = Optimizer.step
    fault = job["fault"]
    notes = {"states": [], "steps": 0}

    def noted_learn(trainer, harvest):
        metrics = learn(trainer, harvest)
        state = getattr(trainer, "trainer", trainer).state_dict()
        notes["states"].append([trainer.name, trainer.steps, digest(state)])
        return metrics

    def noted_step(self, *arguments):
        notes["steps"] += 1
        if fault and (fault["rank"], fault["step"]) == (rank, notes["steps"]):
            if not fault["signal"]:
                raise MemoryError("the planned fault")
            os.kill(os.getpid(), fault["signal"])
        step(self, *arguments)

    distributed.learn = loop.learn = noted_learn
    Optimizer.step = noted_step
    return notes


def run_rank(rank, job):
    signal.alarm(LIMIT)
    os.chdir(job["folders"][rank])
    with Path(job["logs"], f"{rank}.log").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.update(job["environment"], RANK=str(rank), LOCAL_RANK=str(rank))
    notes = watch(rank, job)
    status = max(main(words) for words in job["commands"])
    Path(job["logs"], f"{rank}.json").write_text(json.dumps(notes["states"]))
    return status


def start(rank, job):
    if pid := os.fork():
        return pid
    status = 99
    try:
        status = run_rank(rank, job)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


for line in sys.stdin:
    job = json.loads(line)
    pids = [start(rank, job) for rank in range(len(job["folders"]))]
    print(
        json.dumps([os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]), flush=True
    )
