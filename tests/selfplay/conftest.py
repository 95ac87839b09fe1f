import pytest
import torch

from sparring.config import load_config
from sparring.envs import EnvContext
from sparring.selfplay import GhostController, GhostTrainer
from sparring.storage import read_state, write_state
from sparring.training import Collector, Plan, TrainerContext


class League:
    """The training loop with its rounds laid open. `self_play` is every behavior's section, or one for each."""

    def __init__(
        self,
        registry,
        folder,
        game="kuhn_poker",
        self_play=None,
        *,
        agents=None,
        seed=0,
        **settings,
    ):
        self_play = (
            {"measure_games": 0, "exploitability": False} if self_play is None else self_play
        )
        environment = (
            game
            if isinstance(game, dict)
            else {"type": "openspiel", "id": game, "agents": agents or {}}
        )
        defaults = {
            "hyperparameters": {"batch_size": 128, "buffer_size": 128, "num_epoch": 1},
            "network_settings": {"hidden_units": 8, "num_layers": 1},
            "max_steps": 2000,
            "self_play": self_play,
        }
        behaviors = settings.pop("behaviors", {})
        source = {
            "environment": environment,
            "default_settings": defaults | settings,
            "behaviors": behaviors,
        }
        config = load_config(source, registry)

        def make_env(copies=None):
            return config.environment.build(EnvContext(config=config, copies=copies))

        self.folder = folder
        self.make_env = make_env
        self.env = make_env()
        self.collector = Collector(self.env, seed)
        self.controller = GhostController(seed)
        self.trainers = {}
        torch.manual_seed(seed)
        for behavior, spec in self.env.specs.items():
            main = config.behaviors.get(behavior, config.default_settings)
            for name, own in {
                behavior: main,
                **self.controller.further_learners(behavior, main),
            }.items():
                context = TrainerContext(
                    name=name,
                    behavior=behavior,
                    settings=own,
                    spec=spec,
                    seed=seed + len(self.trainers),
                    device=torch.device("cpu"),
                    registry=registry,
                    folder=folder / name,
                    make_env=make_env,
                )
                trainer = registry.get("trainer", own.trainer_type).load()(context)
                self.trainers[name] = (
                    GhostTrainer(trainer, self.controller) if own.self_play else trainer
                )
        self.controller.describe(self.env.sides, self.env.reports_results)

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
    return lambda *arguments, **settings: League(registry, tmp_path, *arguments, **settings)


@pytest.fixture
def two_behaviors():
    return {"player_0": {"behavior": "first"}, "player_1": {"behavior": "second"}}
