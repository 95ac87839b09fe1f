"""What runs on Ray reach, and what their rounds cost.

It needs sparring-ray. Every Ray node that it starts stays on loopback.
"""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest import mock

import gymnasium
from harness import Figures, TimedRun, evaluate, main, train_example
from ppo import losing_lines
from ray.cluster_utils import Cluster

from sparring.training import Harvest, Plan
from sparring_ray.collector import RayCollector
from sparring_ray.connection import LOCAL_NODE, loopback_only


class Sleepy(gymnasium.Wrapper):
    """Takes 5 ms for each step, and no CPU time."""

    def step(self, action: Any) -> Any:
        time.sleep(0.005)
        return super().step(action)


def train_metered(
    example: str,
    seed: int,
    overrides: dict[str, Any] | None = None,
    after_round: Callable[[int], None] | None = None,
) -> tuple[TimedRun, Figures]:
    """Train an example on Ray, and measure each round of collecting.

    Args:
        example: The example's name.
        seed: The run's seed.
        overrides: Values by dotted key.
        after_round: Is called after each round, with the number of rounds so far.

    Returns:
        The run, and the number of rounds with the means over them. CPU times are those of the
        learner's process.
    """
    totals: Counter[str] = Counter()
    collect = RayCollector.collect
    previous_cpu_end = None

    def metered_collect(collector: RayCollector, plan: Plan) -> Harvest:
        nonlocal previous_cpu_end
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        harvest = collect(collector, plan)
        cpu_end = time.process_time()

        between_rounds = 0 if previous_cpu_end is None else cpu_start - previous_cpu_end
        previous_cpu_end = cpu_end
        totals.update(
            rounds=1,
            between_cpu_ms=1000 * between_rounds,
            actors=harvest.stats["Ray/Actors"][0],
            rows=sum(len(rollout.transitions) for rollout in harvest.rollouts.values()),
            policy_bytes=harvest.stats["Ray/Policy Bytes"][0],
            rollout_bytes=harvest.stats["Ray/Rollout Bytes"][0],
            collect_ms=1000 * (time.perf_counter() - wall_start),
            collect_cpu_ms=1000 * (cpu_end - cpu_start),
        )
        if after_round is not None:
            after_round(totals["rounds"])
        return harvest

    with mock.patch.object(RayCollector, "collect", metered_collect):
        run = train_example(example, seed, overrides)

    rounds = totals.pop("rounds")
    means = {name: round(total / rounds, 2) for name, total in totals.items()}
    return run, {"rounds": rounds, **means}


def cartpole(seed: int) -> Figures:
    run, means = train_metered("cartpole_ray", seed)
    return {**run.cost, **evaluate(run.path, episodes=50), "round": means}


def tic_tac_toe(seed: int) -> Figures:
    run, means = train_metered("tic_tac_toe", seed, {"collector": "ray", "environment.copies": 128})
    return {**run.cost, "losing_lines": losing_lines(run.path), "round": means}


def lost_node(seed: int) -> Figures:
    """One actor on each of two nodes, of which the second is killed after 20 rounds.

    That leaves no room to start another actor.
    """
    with loopback_only():
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, **LOCAL_NODE})
        second_node = cluster.add_node(num_cpus=1, **LOCAL_NODE)

    def kill_when_due(rounds: int) -> None:
        if rounds == 20:
            cluster.remove_node(second_node, allow_graceful=False)

    try:
        overrides = {"collector.address": cluster.address}
        run, means = train_metered("cartpole_ray", seed, overrides, after_round=kill_when_due)
    finally:
        cluster.shutdown()
    return {**run.cost, **evaluate(run.path, episodes=50), "round": means}


def sleepy(seed: int) -> Figures:
    """The example with 1 actor and with 8, where each of an actor's 8 CartPoles is `Sleepy`."""
    figures = {}
    for actors in (1, 8):
        overrides = {
            "collector.actors": actors,
            "environment.wrappers": ["scaling:Sleepy"],
            "behaviors.cartpole.max_steps": 2048 * (actors + 1),
        }
        _, means = train_metered("cartpole_ray", seed, overrides)
        rows_per_second = round(1000 * means["rows"] / means["collect_ms"])
        figures[str(actors)] = {**means, "rows_per_second": rows_per_second}

    speedup = figures["8"]["rows_per_second"] / figures["1"]["rows_per_second"]
    return {**figures, "speedup": round(speedup, 2)}


CASES = {"cartpole": cartpole, "tic_tac_toe": tic_tac_toe, "lost_node": lost_node, "sleepy": sleepy}

if __name__ == "__main__":
    main(CASES, __doc__)
