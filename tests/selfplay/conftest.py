import pytest
import torch

from sparring.config import load_config
from sparring.envs import EnvContext
from sparring.selfplay import GhostController, GhostTrainer
from sparring.storage import read_state, write_state
from sparring.training import Collector, Plan, TrainerContext


def league_config(registry, game="kuhn_poker", self_play=None, *, agents=None, **settings):
    """A config with tiny networks. `game` is an OpenSpiel id, or a whole `environment` section."""
    if self_play is None:
        self_play = {"measure_games": 0, "exploitability": False}
    environment = game
    if isinstance(game, str):
        environment = {"type": "openspiel", "id": game, "agents": agents or {}}

    behaviors = settings.pop("behaviors", {})
    defaults = {
        "hyperparameters": {"batch_size": 128, "buffer_size": 128, "num_epoch": 1},
        "network_settings": {"hidden_units": 8, "num_layers": 1},
        "max_steps": 2000,
        "self_play": self_play,
    }
    source = {
        "environment": environment,
        "default_settings": defaults | settings,
        "behaviors": behaviors,
    }
    return load_config(source, registry)


class League:
    """The training loop, with its rounds laid open."""

    def __init__(self, config, registry, folder):
        self.config = config
        self.registry = registry
        self.folder = folder
        self.env = self.make_env()
        self.collector = Collector(self.env, 0)
        self.controller = GhostController(0)
        self.trainers = {}

        torch.manual_seed(0)
        for behavior in self.env.specs:
            settings = config.behaviors.get(behavior, config.default_settings)
            self.add_trainer(behavior, behavior, settings)
            exploiters = self.controller.further_learners(behavior, settings)
            for name, exploiter_settings in exploiters.items():
                self.add_trainer(name, behavior, exploiter_settings)
        self.controller.describe(self.env.sides, self.env.reports_results)

    def make_env(self, copies=None):
        return self.config.environment.build(EnvContext(config=self.config, copies=copies))

    def add_trainer(self, name, behavior, settings):
        context = TrainerContext(
            name=name,
            behavior=behavior,
            settings=settings,
            spec=self.env.specs[behavior],
            seed=len(self.trainers),
            device=torch.device("cpu"),
            registry=self.registry,
            folder=self.folder / name,
            make_env=self.make_env,
        )
        trainer_class = self.registry.get("trainer", settings.trainer_type).load()
        trainer = trainer_class(context)
        if settings.self_play:
            trainer = GhostTrainer(trainer, self.controller)
        self.trainers[name] = trainer

    @property
    def standings(self):
        return self.controller.referee.standings

    def plan(self):
        return Plan.merge(trainer.plan() for trainer in self.trainers.values())

    def round(self, steps=128):
        plan = self.plan()
        harvest = self.collector.collect(plan, steps)
        for trainer in self.trainers.values():
            trainer.observe(harvest)
            trainer.update()
        return plan, harvest

    def rounds(self, steps=128):
        while any(trainer.progress < 1 for trainer in self.trainers.values()):
            yield self.round(steps)

    def run(self):
        return list(self.rounds())

    def state(self):
        trainers = {name: trainer.state_dict() for name, trainer in self.trainers.items()}
        return {
            "trainers": trainers,
            "league": self.controller.state_dict(),
            "games": self.collector.state_dict(),
        }

    def stored(self, state):
        """Write `state` to a file, and return its bytes."""
        write_state(self.folder / "state.safetensors", state, "test")
        return (self.folder / "state.safetensors").read_bytes()

    def resume_from(self, other):
        other.stored(other.state())
        state = read_state(other.folder / "state.safetensors", "test")
        for name, trainer in self.trainers.items():
            trainer.load_state_dict(state["trainers"][name])
        self.controller.load_state_dict(state["league"])
        assert self.collector.load_state_dict(state["games"])
        return self


@pytest.fixture
def league(registry, tmp_path):
    """Builds a `League` from the arguments of `league_config`."""

    def league(*arguments, **settings):
        return League(league_config(registry, *arguments, **settings), registry, tmp_path)

    return league


@pytest.fixture
def two_behaviors():
    return {"player_0": {"behavior": "first"}, "player_1": {"behavior": "second"}}
