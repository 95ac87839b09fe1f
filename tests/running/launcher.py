"""Starts the ranks of test_distributed.py.

It does as torchrun does, but by forking, so that torch is imported once for all tests. Each line of
standard input is a job. The answer is a line with each rank's exit status.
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
    """Hash all tensors in a tree of dicts and lists."""
    if isinstance(state, dict):
        state = list(state.values())
    if isinstance(state, list):
        parts = "".join(digest(part) for part in state)
        return hashlib.sha256(parts.encode()).hexdigest()
    if hasattr(state, "detach"):
        return hashlib.sha256(state.detach().numpy().tobytes()).hexdigest()
    return ""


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
        return step(self, *arguments)

    distributed.learn = noted_learn
    loop.learn = noted_learn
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
    """Fork a process for one rank, and give its id."""
    pid = os.fork()
    if pid:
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


def wait_for(pid):
    """Give a process's exit status, or minus the number of the signal that killed it."""
    _, wait_status = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(wait_status)


for line in sys.stdin:
    job = json.loads(line)
    pids = [start(rank, job) for rank in range(len(job["folders"]))]
    statuses = [wait_for(pid) for pid in pids]
    print(json.dumps(statuses), flush=True)
