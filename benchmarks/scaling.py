"""What runs on Ray reach, and what their rounds cost. Needs sparring-ray. Every Ray here stays on loopback."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import gymnasium
import pyspiel
from harness import evaluate, main, train_example
from ppo import losing_lines
from ray.cluster_utils import Cluster

import sparring
from sparring.training import Harvest, Plan
from sparring_ray.collector import RayCollector
from sparring_ray.connection import LOCAL_NODE, loopback_only


class Sleepy(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        time.sleep(0.005)
        return super().step(action)


@contextlib.contextmanager
def metered(after_round: Callable[[int], None] = lambda _: None) -> Iterator[dict[str, float]]:
    """Afterwards, the means over the rounds of the run within. CPU time is that of the learner's process."""
    totals: Counter[str] = Counter()
    means: dict[str, float] = {}
    collect = RayCollector.collect
    ended = 0.0

    def watched(collector: RayCollector, plan: Plan) -> Harvest:
        nonlocal ended
        wall = time.perf_counter()
        cpu = time.process_time()
        harvest = collect(collector, plan)
        totals["between_cpu_ms"] += 1000 * (cpu - ended) if ended else 0
        ended = time.process_time()
        totals.update(
            rounds=1,
            actors=harvest.stats["Ray/Actors"][0],
            rows=sum(len(rollout.transitions) for rollout in harvest.rollouts.values()),
            policy_bytes=harvest.stats["Ray/Policy Bytes"][0],
            rollout_bytes=harvest.stats["Ray/Rollout Bytes"][0],
            collect_ms=1000 * (time.perf_counter() - wall),
            collect_cpu_ms=1000 * (ended - cpu),
        )
        after_round(totals["rounds"])
        return harvest

    with mock.patch.object(RayCollector, "collect", watched):
        yield means
    rounds = totals.pop("rounds")
    means |= {
        "rounds": rounds,
        **{name: round(total / rounds, 2) for name, total in totals.items()},
    }


def cartpole(seed: int) -> dict[str, Any]:
    with metered() as rounds:
        trial = train_example("cartpole_ray", seed)
    return {**trial.cost, **evaluate(trial.run, 50), "round": rounds}


def tic_tac_toe(seed: int) -> dict[str, Any]:
    with metered() as rounds:
        trial = train_example("tic_tac_toe", seed, {"collector": "ray", "environment.copies": 128})
    agent = sparring.load_agent(trial.run.path)
    start = pyspiel.load_game("tic_tac_toe").new_initial_state()
    return {
        **trial.cost,
        "losing_lines": [losing_lines(agent, start, seat) for seat in (0, 1)],
        "round": rounds,
    }


def lost_node(seed: int) -> dict[str, Any]:
    """One actor on each of two nodes. The second node is killed after 20 rounds, which leaves no room for another."""
    with loopback_only():
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, **LOCAL_NODE})
        second = cluster.add_node(num_cpus=1, **LOCAL_NODE)

    def kill(rounds: int) -> None:
        if rounds == 20:
            cluster.remove_node(second, allow_graceful=False)

    try:
        with metered(kill) as rounds:
            trial = train_example("cartpole_ray", seed, {"collector.address": cluster.address})
    finally:
        cluster.shutdown()
    return {**trial.cost, **evaluate(trial.run, 50), "round": rounds}


def sleepy(seed: int) -> dict[str, Any]:
    """The example, with each of an actor's 8 CartPoles sleeping 5 ms a step."""
    found: dict[str, Any] = {}
    for actors in (1, 8):
        changes = {
            "collector.actors": actors,
            "environment.wrappers": ["scaling:Sleepy"],
            "behaviors.cartpole.max_steps": 2048 * (actors + 1),
        }
        with metered() as rounds:
            train_example("cartpole_ray", seed, changes)
        found[str(actors)] = {
            **rounds,
            "rows_per_second": round(1000 * rounds["rows"] / rounds["collect_ms"]),
        }
    return {
        **found,
        "speedup": round(found["8"]["rows_per_second"] / found["1"]["rows_per_second"], 2),
    }


if __name__ == "__main__":
    main(
        {"cartpole": cartpole, "tic_tac_toe": tic_tac_toe, "lost_node": lost_node, "sleepy": sleepy}
    )
