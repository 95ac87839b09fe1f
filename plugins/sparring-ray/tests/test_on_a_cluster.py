"""Real actors on real nodes.

Each actor takes seconds to import torch, so a test checks several things with the same few.
"""

import contextlib
import copy
import json
import logging
import time
from pathlib import Path

import attrs
import gymnasium
import numpy as np
import pytest
import torch

import sparring
from sparring.algorithms.sac import SACTrainer
from sparring.cli import main
from sparring.config import Sampler, load_config
from sparring.discovery import discover
from sparring.envs import EnvContext, EnvironmentParameterManager
from sparring.errors import EnvError, SparringError
from sparring.nn import Policy
from sparring.registry import Registry
from sparring.running.collectors import open_collector
from sparring.selfplay import build_opponent
from sparring.storage import find_checkpoint
from sparring.sweep import Trial
from sparring.training import Batch, Plan, RandomActor
from sparring_ray.connection import LOCAL_NODE, loopback_only
from sparring_ray.launcher import RayLauncher
from sparring_ray.plugin import MOST_ACTORS, CollectorSettings, LauncherSettings

SMALL = {"hidden_units": 8, "normalize": True}
ON_POLICY = {
    "batch_size": 16,
    "buffer_size": 32,
    "num_epoch": 1,
    "learning_rate_schedule": "constant",
    "beta_schedule": "constant",
    "epsilon_schedule": "constant",
}
OFF_POLICY = {"batch_size": 16, "buffer_size": 200, "steps_per_update": 16}
MIRROR = {"type": "gymnasium", "id": "ray_toys:Mirror", "copies": 2}


def config_for(cluster, environment, behaviors, **keys):
    collector = {"type": "ray", "actors": 2, "address": cluster.address, **keys}
    return {
        "collector": collector,
        "environment": environment,
        "behaviors": behaviors,
        "stats_writers": ["jsonl"],
    }


def behavior(max_steps, **keys):
    return {
        "hyperparameters": ON_POLICY,
        "network_settings": SMALL,
        "max_steps": max_steps,
        "summary_freq": 32,
        **keys,
    }


def start_collector(config, registry=None):
    registry = registry or discover()
    config = load_config(config, registry)
    parameters = EnvironmentParameterManager(config.environment_parameters)
    return open_collector(EnvContext(config=config), registry, parameters, seed=1)


def random_plan(collector, rows):
    return Plan(
        actors={"toy": RandomActor(collector.env.specs["toy"])},
        seats={"toy": "toy"},
        rows={"toy": rows},
    )


def actors_in(rollout):
    """The numbers of the Ray actors that played the rollout's rows."""
    return set((rollout.slot % MOST_ACTORS).tolist())


def write_config(max_steps):
    config = {"environment": MIRROR, "behaviors": {"toy": behavior(max_steps)}}
    Path("toy.yaml").write_text(json.dumps(config))


def test_every_online_trainer_learns_in_one_run(cluster, logged):
    with_memory = {**SMALL, "memory": {"memory_size": 4, "sequence_length": 2}}
    larger_buffer = {**ON_POLICY, "buffer_size": 80}
    behaviors = {
        "ppo": behavior(200),
        "memory": behavior(200, network_settings=with_memory),
        "poca": behavior(200, trainer_type="poca", hyperparameters=larger_buffer),
        "sac": behavior(200, trainer_type="sac", hyperparameters=OFF_POLICY, time_horizon=16),
        "dqn": behavior(200, trainer_type="dqn", hyperparameters=OFF_POLICY, time_horizon=24),
    }
    environment = {"type": "pettingzoo", "id": "ray_toys:FiveBehaviors", "copies": 2}
    config = config_for(cluster, environment, behaviors)

    trainers = sparring.train(config, run_id="run", seed=1).trainers
    for name in behaviors:
        assert trainers[name].steps >= 200
        assert trainers[name].policy.body.inputs[0].normalizer.count == trainers[name].steps
    assert trainers["sac"].replay.seen == trainers["sac"].steps
    assert set(logged("Ray/Actors")) == {2}


def test_a_league_resumes_exactly_and_also_with_other_actors_or_none(cluster, caplog):
    caplog.set_level(logging.INFO, "sparring")
    league = {"save_steps": 64, "swap_steps": 16, "opponents": ["random", "ray_toys:first_legal"]}
    environment = {"type": "pettingzoo", "id": "sparring.testing:Duel", "copies": 3}

    def train(run_id, max_steps, resume=False, actors=2):
        behaviors = {"player": behavior(max_steps, self_play=league)}
        config = config_for(cluster, environment, behaviors, actors=actors)
        if not actors:
            config["collector"] = None
        return sparring.train(config, run_id=run_id, seed=1, resume=resume).trainers["player"]

    unbroken = train("unbroken", 640)
    train("run", 300)
    resumed = train("run", 640, resume=True)
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0
    )
    assert resumed.controller.scoreboard.elo == unbroken.controller.scoreboard.elo
    assert len(resumed.window) > 5
    assert "start again" not in caplog.text

    assert train("run", 700, resume=True, actors=0).steps >= 700
    assert caplog.text.count("start again") == 1
    assert train("run", 800, resume=True, actors=1).steps >= 800
    assert "saved with 0 Ray actors, and goes on with 1" in caplog.text


def test_a_scripts_env_and_actor_bring_their_columns_home(cluster, logged):
    class Counter(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 9, (1,), np.float32)
        action_space = gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.count = 0
            return np.zeros(1, np.float32), {"place": np.zeros(2)}

        def step(self, action):
            self.count += 1
            info = {"place": np.full(2, self.count), "is_success": True}
            return np.array([self.count], np.float32), 0.0, self.count == 4, False, info

    class Marking:
        memory_size = 0

        def __init__(self, policy):
            self.policy = policy

        def act(self, obs, mask, memory, rng):
            actions, log_prob, memory = self.policy.act(obs, mask, memory, rng)
            return attrs.evolve(actions, columns={"double": 2 * obs[0]}), log_prob, memory

    class Curious(SACTrainer):
        info_fields = ("place",)

        def training_actor(self):
            return Marking(self.policy)

    agent = behavior(100, trainer_type=Curious, hyperparameters=OFF_POLICY, time_horizon=16)
    config = config_for(cluster, None, {"agent": agent})
    del config["environment"]

    replay = sparring.train(config, env=Counter, run_id="run").trainers["agent"].replay
    batch = Batch(replay.rollout, np.arange(len(replay)), "cpu")
    count = batch.obs[0][:, 0]
    assert batch.column("info/place").tolist() == [[each, each] for each in count]
    assert batch.column("double")[:, 0].tolist() == (2 * count * (count < 4)).tolist()
    assert set(logged("Environment/Success Rate")) == {1}
    assert set(logged("Ray/Actors")) == {2}


def test_alphazero_searches_on_the_actors(cluster, logged):
    search = {"batch_size": 16, "simulations": 4}
    player = behavior(300, trainer_type="alphazero", hyperparameters=search)
    environment = {"type": "game", "id": "sparring.testing:Sticks", "copies": 8}
    run = sparring.train(config_for(cluster, environment, {"player": player}), run_id="run")
    held = run.trainers["player"].replay.rollout
    assert held.columns["search_policy"][held.transitions].sum(1) == pytest.approx(1)
    assert logged("Losses/Value Loss")


def test_rounds_are_shared_merged_versioned_and_not_awaited_for_ever(cluster):
    config = config_for(cluster, MIRROR, {"toy": behavior(1)})
    level = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 1, "max_value": 2}}
    config["environment_parameters"] = {"level": level}
    network_settings = load_config(config, discover()).behaviors["toy"].network_settings

    collector = start_collector(config)
    with contextlib.closing(collector.env):
        check_that_a_rollout_is_merged_and_can_be_resumed(collector)
        check_that_new_parameters_reach_every_actor(collector)
        check_that_only_changed_players_travel(collector, network_settings)
        check_that_an_actor_that_hangs_is_given_up(collector)


def check_that_a_rollout_is_merged_and_can_be_resumed(collector):
    # Four envs take 128 steps in each of two rounds, and the rollout is whole again.
    assert not collector.collect(random_plan(collector, 1020)).rollouts
    saved = copy.deepcopy(collector.state_dict())
    rollout = collector.collect(random_plan(collector, 1020)).rollouts["toy"]
    assert len(rollout.transitions) == 1020
    assert len(rollout) == 4 * 51 * 6  # Six rows for each episode of five steps.
    assert actors_in(rollout) == {0, 1}
    levels = rollout.obs[0][rollout.position == 0, 0].tolist()
    assert len(set(levels)) == 4 * 51  # No level is drawn twice.

    assert collector.load_state_dict(saved)
    again = collector.collect(random_plan(collector, 1020)).rollouts["toy"]
    assert again.discrete.tolist() == rollout.discrete.tolist()


def check_that_new_parameters_reach_every_actor(collector):
    collector.env.set_parameters({"level": Sampler(sampler_type="constant", value=7, seed=0)})
    collector.restart()
    rollout = collector.collect(random_plan(collector, 8)).rollouts["toy"]
    assert rollout.reward[rollout.transitions].tolist() == [7] * 8


def check_that_only_changed_players_travel(collector, network_settings):
    spec = collector.env.specs["toy"]
    policy = Policy(spec, network_settings)
    snapshot = policy.frozen()
    fixed = build_opponent("ray_toys:first_legal", "toy", spec, discover())

    def play(**others):
        plan = Plan(actors={"toy": policy, **others}, seats={"toy": "toy"}, rows={"toy": 8})
        return collector.collect(plan)

    def bytes_sent(harvest):
        return harvest.stats["Ray/Policy Bytes"][0]

    one_policy = bytes_sent(play())
    assert bytes_sent(play()) == 0
    assert bytes_sent(play(old=snapshot, fixed=fixed)) > one_policy
    assert bytes_sent(play()) == 0
    assert bytes_sent(play(old=snapshot, fixed=fixed)) == 0  # They were kept while they sat out.

    for action in (0, 1):
        policy.head.layer.bias.data[:] = 100 * torch.eye(2)[action]
        harvest = play(old=snapshot)
        rollout = harvest.rollouts["toy"]
        actions = rollout.discrete[rollout.transitions, 0].tolist()
        assert bytes_sent(harvest) == one_policy
        assert actions[-1] == action


def check_that_an_actor_that_hangs_is_given_up(collector):
    # The short timeout cannot be in the config, since it would also hold for the start.
    collector._pool.settings = CollectorSettings(max_restarts=0, timeout=2)
    Path("hang").touch()
    collector.collect(random_plan(collector, 8))
    assert None in collector.state_dict()["ray"]["actors"]  # Saving still works.
    with pytest.raises(EnvError, match="no answer in 2 s"):
        collector.collect(random_plan(collector, 8))


def test_the_run_goes_on_when_its_second_node_is_killed(cluster, caplog):
    with loopback_only():
        second = cluster.add_node(num_cpus=2, **LOCAL_NODE)
    # With two CPUs for each actor, there is one on each node.
    collector = start_collector(config_for(cluster, MIRROR, {"toy": behavior(1)}, cpus=2))
    with contextlib.closing(collector.env):
        plan = random_plan(collector, 64)
        before = collector.collect(plan).rollouts["toy"]
        assert actors_in(before) == {0, 1}

        cluster.remove_node(second, allow_graceful=False)
        # An actor outlives its node by a moment, and may play a few more rounds.
        for _ in range(600):
            collector.collect(plan)
            if "was lost" in caplog.text:
                break
            time.sleep(0.1)
        assert "was lost" in caplog.text
        rollout = collector.collect(plan).rollouts["toy"]
        assert len(actors_in(rollout)) == 1
        assert len(rollout.transitions) >= 64  # The survivor plays the lost one's share too.

        with loopback_only():
            third = cluster.add_node(num_cpus=2, **LOCAL_NODE)
        for _ in range(1200):
            rollout = collector.collect(plan).rollouts["toy"]
            if len(actors_in(rollout)) == 2:
                break
            time.sleep(0.1)
        assert actors_in(rollout) == {0, 1}
        # No row can be taken for one of the lost actor's.
        assert rollout.tick.min() > before.tick.max()
    cluster.remove_node(third)


def test_an_actor_that_keeps_dying_ends_the_run_with_its_error_after_a_checkpoint(cluster, caplog):
    Path("exit").touch()
    Path("raise").touch()
    config = config_for(cluster, MIRROR, {"toy": behavior(64)}, actors=1, max_restarts=1)
    message = r"max_restarts is 1\. It was lost on 127\.0\.0\.1: .*the mirror cracked"
    with pytest.raises(EnvError, match=message):
        sparring.train(config, run_id="run", seed=1)
    assert caplog.text.count("another actor is started") == 1
    assert find_checkpoint("results/run").steps == 0

    without_ray = sparring.train({**config, "collector": None}, run_id="run", resume=True)
    assert without_ray.trainers["toy"].steps == 64


def test_a_plugin_that_a_worker_lacks_is_named(cluster):
    registry = discover()
    only_here = Registry("sparring-maze")
    only_here.environment("maze", None, "sparring_maze:Maze")
    registry.include(only_here)
    config = config_for(cluster, "maze", {"toy": behavior(1)}, actors=1)
    message = r"on 127\.0\.0\.1: The plugin sparring-maze, which .*'maze'"
    with pytest.raises(sparring.TrainerConfigError, match=message):
        start_collector(config, registry)


def test_a_cluster_that_is_too_small_is_reported(cluster):
    config = config_for(cluster, MIRROR, {"toy": behavior(1)}, actors=1, cpus=50, timeout=0.2)
    with pytest.raises(SparringError, match=r"Only 0 of 1 Ray actors .* need 50 free CPUs"):
        start_collector(config)


def test_a_sweep_runs_its_trials_on_ray_and_outlives_one_that_fails(cluster, capsys):
    write_config(max_steps=64)
    launcher = json.dumps({"type": "ray", "address": cluster.address})
    grid = "environment.id=ray_toys:Mirror,ray_toys:Missing"
    assert main(["sweep", "toy.yaml", "--seeds", "1", "--grid", grid, "--launcher", launcher]) == 1
    assert "1 of 2 trials failed" in capsys.readouterr().err
    steps = [find_checkpoint(path.parent).steps for path in Path("results").rglob("metrics.jsonl")]
    assert steps == [64]


def test_closing_the_launcher_lets_a_running_trial_save(cluster):
    write_config(max_steps=10**9)
    trial = Trial("long", 1, ("toy.yaml", "--run-id", "long"), Path("long").absolute(), Path.cwd())
    with contextlib.closing(RayLauncher(LauncherSettings(address=cluster.address))) as launcher:
        launcher.start(trial)
        while not any(path.stat().st_size for path in Path("results").rglob("metrics.jsonl")):
            assert not launcher.poll()
            time.sleep(0.1)
    # The first periodic checkpoint would come at 500,000 steps.
    assert 0 < find_checkpoint("results/long").steps < 500_000
