"""A plugin's step is replayed where that changes nothing, and otherwise its Python runs."""

import copy
import functools
import io
import itertools
import logging
import math
import random
import time
from collections import Counter, deque
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import sparring
from sparring.config import OffPolicySettings
from sparring.nn import Critic
from sparring.training import Batch, OffPolicyTrainer, Optimizer, value_loss

STEPS = 96
BATCH = 8
CALLS = Counter()


class Learner(OffPolicyTrainer):
    """TD(0), whose loss is multiplied by whatever a subclass's `factor` gives."""

    Settings = OffPolicySettings
    weight = 1.0

    def __init__(self, context):
        super().__init__(context)
        self.critic = Critic(self.policy, self.settings.network_settings, list(self.signals))
        self.network.add_module("critic", self.critic)
        self.target = self.make_target(self.critic)
        self.optimizer = Optimizer(self.critic.parameters())
        self.count = 0
        self.delay = 3
        self.log = []
        self.recent = deque(maxlen=1000)
        self.notes = SimpleNamespace(by_name=Counter())
        self.counts = np.zeros(2)
        self.histogram = np.zeros(1000)
        self.counter = itertools.count()
        self.file = io.StringIO()
        self.python_rng = random.Random(0)
        self.draw = functools.partial(self.rng.uniform, 0, 1)
        self.tally = torch.zeros(())

    def update(self):
        self.before_update()
        return {**self.gradient_steps(self.step, self.batches()), **self.finish_update()}

    def before_update(self):
        pass

    def factor(self, batch):
        return self.weight

    def step(self, batch):
        targets = self.td_targets(batch, lambda rows: self.target(rows.obs))
        values = self.critic(batch.obs)
        loss = batch.mean(value_loss(values, targets) * self.factor(batch))
        self.optimizer.step(loss, self.learning_rate)
        return {"Losses/Value Loss": loss}


@pytest.fixture
def train(tmp_path):
    def train(trainer_class, replayed=True, **keys):
        class Chosen(trainer_class):
            def __init__(self, context):
                super().__init__(context)
                self.tape.usable = self.tape.usable and replayed

        CALLS.clear()
        behavior = {
            "trainer_type": Chosen,
            "hyperparameters": {"batch_size": BATCH, "learning_rate": 0.01},
            "network_settings": {"hidden_units": 4, "num_layers": 1},
            "max_steps": STEPS,
            "time_horizon": 32,
        } | keys
        environment = {"type": "gymnasium", "id": "sparring.testing:Continuous", "copies": 2}
        config = {"environment": environment, "behaviors": {"toy": behavior}, "stats_writers": []}
        return sparring.train(config, results_dir=tmp_path, seed=1, force=True).trainers["toy"]

    return train


def outcome(trainer):
    """All that the functions below may have changed."""
    weights = [tensor.tolist() for tensor in trainer.network.state_dict().values()]
    logs = [trainer.count, len(trainer.log), len(trainer.recent), trainer.notes.by_name]
    others = [
        trainer.counts.tolist(),
        trainer.histogram[0],
        next(trainer.counter),
        trainer.file.getvalue(),
    ]
    return weights, logs, others, dict(CALLS), trainer.tally.item(), trainer.rng.random()


def variant(**methods):
    return type("Variant", (Learner,), methods)


def first_of(parameters):
    return next(parameters).detach().abs().mean()


PURE = {
    "constant": lambda self, batch: math.sqrt(2) * np.log(3) * self.hyper.tau,
    "tensor constant": lambda self, batch: torch.tensor(0.5),
    "noise from torch": lambda self, batch: torch.rand(len(batch)),
    "fed noise": lambda self, batch: batch.feed(lambda: self.rng.random(len(batch))),
    "fed count": lambda self, batch: batch.feed(lambda: 0.99**self.gradient_step_count),
    "column": lambda self, batch: batch.take(batch.rollout.log_prob).exp(),
    "column computed anew": lambda self, batch: batch.take(batch.rollout.reward + 1),
    "statistic of the replay": lambda self, batch: float(batch.rollout.reward.sum()),
    "every other step": lambda self, batch: float(self.gradient_step_count % 2 == 0),
    "every third step": lambda self, batch: 1.0 + self.gradient_step_count % self.delay,
    "rare step": lambda self, batch: 2.0 if self.gradient_step_count % 50 == 0 else 1.0,
    "device of the weights": lambda self, batch: torch.ones(
        (), device=next(self.critic.parameters()).device
    ),
    "weights given to a helper": lambda self, batch: first_of(self.critic.parameters()),
    "progress": lambda self, batch: 1.5 - self.progress,
    "tensor changed in place": lambda self, batch: self.tally.add_(1).rsqrt(),
}


@pytest.mark.parametrize("name", PURE)
def test_a_step_that_changes_only_tensors_is_replayed_with_the_same_result(train, name):
    trainer = train(variant(factor=PURE[name]))
    assert trainer.tape.replays >= STEPS - 3 * 3  # Three updates, of at most three courses.
    assert outcome(trainer) == outcome(train(variant(factor=PURE[name]), replayed=False))


def counts(self, batch):
    self.count += 1
    return 2.0 if self.count == 50 else 1.0


def counts_in_a_global(self, batch):
    CALLS["factor"] += 1
    return 1.0


def counts_in_an_array(self, batch):
    self.counts[0] += 1
    return 1.0


def counts_in_a_helper(self, batch):
    notes_of(self).by_name.update(["factor"])
    return 1.0


def notes_of(trainer):
    return trainer.notes


def feeds_in_a_loop(self, batch):
    factor = 1.0
    for value in (2.0, 0.1):
        factor = factor + batch.feed(lambda: value)  # noqa: B023
    return factor


def counts_in_a_large_array(self, batch):
    self.histogram[0] += 1
    return 1.0


def swaps_data(self, batch):
    halved = torch.nn.utils.parameters_to_vector(self.target.parameters()) / 2
    torch.nn.utils.vector_to_parameters(halved, self.target.parameters())
    return 1.0


def counts_late(self, batch):
    if self.steps > 64:
        self.log.append(1)
    return 1.0


IMPURE = {
    "attribute": counts,
    "global": counts_in_a_global,
    "array": counts_in_an_array,
    "helper": counts_in_a_helper,
    "list": lambda self, batch: self.log.append(1) or 1.0,
    "deque": lambda self, batch: self.recent.append(1) or 1.0,
    "iterator": lambda self, batch: 1.0 + next(self.counter) % 2,
    "file": lambda self, batch: float(self.file.write("x")),
    "clock": lambda self, batch: float(time.time() > 0),
    "logging": lambda self, batch: logging.getLogger("plugin").warning("x") or 1.0,
    "number from the generator": lambda self, batch: self.rng.random(),
    "tensor from the generator": lambda self, batch: torch.tensor(self.rng.random(BATCH)).float(),
    "partial of the generator": lambda self, batch: self.draw(),
    "python's generator": lambda self, batch: self.python_rng.uniform(0, 1),
    "python's global generator": lambda self, batch: random.random(),
    "numpy's global generator": lambda self, batch: np.random.rand(),
    "rows in numpy": lambda self, batch: float(batch.rollout.reward[batch.rows].mean()),
    "tensor's value": lambda self, batch: batch.continuous.abs().mean().item(),
    "tensor as a list": lambda self, batch: abs(batch.continuous.tolist()[0][0]),
    "tensor in numpy": lambda self, batch: float(np.asarray(batch.continuous).std()),
    "schedule by the count": lambda self, batch: 0.99**self.gradient_step_count,
    "threshold on the count": lambda self, batch: float(self.gradient_step_count > 40),
    "feed in a loop": feeds_in_a_loop,
    "large array": counts_in_a_large_array,
    "swapped data": swaps_data,
    "long cycle": lambda self, batch: float(self.gradient_step_count % 20),
    "batch of its own": lambda self, batch: (
        Batch(batch.rollout, self.replay.sample(BATCH, self.rng), self.device)
        .continuous[:, 0]
        .abs()
    ),
}


@pytest.mark.parametrize("name", IMPURE)
def test_a_step_that_needs_its_python_runs_it_every_time(train, name):
    trainer = train(variant(factor=IMPURE[name]))
    assert trainer.tape.replays == 0
    assert outcome(trainer) == outcome(train(variant(factor=IMPURE[name]), replayed=False))


def test_a_step_that_turns_impure_later_is_replayed_only_until_then(train):
    trainer = train(variant(factor=counts_late))
    assert trainer.tape.replays > 0
    assert len(trainer.log) == 32


def test_the_reason_is_logged_for_debugging(train, caplog):
    with caplog.at_level(logging.DEBUG, "sparring"):
        train(variant(factor=counts))
    assert "not replayed, as counts sets the attribute count." in caplog.text


def test_one_recording_serves_a_whole_run(train):
    assert train(Learner).tape.replays == STEPS - 1


def swap_data(self):
    weight = self.critic.head.layer.weight
    weight.data = weight.data * 0.5


def add_hook(self):
    self.critic.head.layer.register_forward_hook(lambda _, __, output: output * 0.5)


def replace_activation(self):
    self.critic.body.dense[1] = torch.nn.Tanh() if self.steps > 32 else torch.nn.ReLU()


BETWEEN_UPDATES = {
    "swapped data": swap_data,
    "new hook": add_hook,
    "gradient hook": lambda self: self.critic.head.layer.bias.register_hook(torch.neg),
    "class default overridden": lambda self: (
        self.steps > 32 and setattr(self, "weight", 1 / self.steps)
    ),
    "new layer": replace_activation,
    "clipping": lambda self: setattr(self.optimizer, "max_grad_norm", 1 / self.steps),
    "learning rate": lambda self: setattr(self, "learning_rate", 1 / self.steps),
    "discount": lambda self: setattr(self.signals["extrinsic"], "gamma", 1 / self.steps),
    "strength": lambda self: setattr(self.signals["extrinsic"], "strength", 1 / self.steps),
    "new target": lambda self: setattr(self, "target", copy.deepcopy(self.critic)),
    "new optimizer": lambda self: setattr(self, "optimizer", Optimizer(self.critic.parameters())),
    "reloaded": lambda self: self.load_state_dict(copy.deepcopy(self.state_dict())),
}


@pytest.mark.parametrize("name", BETWEEN_UPDATES)
def test_a_recording_does_not_outlive_a_change_between_updates(train, name):
    trainer_class = variant(before_update=BETWEEN_UPDATES[name])
    trainer = train(trainer_class)
    assert trainer.tape.replays >= STEPS - 3
    assert outcome(trainer) == outcome(train(trainer_class, replayed=False))


def test_a_step_that_switches_the_mode_is_not_replayed_where_it_would_switch(train):
    def drop_and_switch(self, batch):
        kept = self.dropout(torch.ones(BATCH))
        self.dropout.train()
        return kept

    def before_update(self):
        self.dropout.eval()

    trainer_class = variant(factor=drop_and_switch, before_update=before_update)
    trainer_class.dropout = torch.nn.Dropout(0.5)
    trainer = train(trainer_class)
    assert trainer.tape.replays > 0
    assert outcome(trainer) == outcome(train(trainer_class, replayed=False))


def annealing_batches(self):
    for index, batch in enumerate(Learner.batches(self)):
        self.count = index // 16
        yield batch


def weighted_batches(self):
    for batch in Learner.batches(self):
        yield Batch(batch.rollout, batch.rows, self.device, self.rng.random(BATCH))


def batches_with_last_rows(self):
    for batch in Learner.batches(self):
        yield Batch(batch.rollout, batch.rollout.next[batch.rows], self.device)


def clipping_batches(self):
    for index, batch in enumerate(Learner.batches(self)):
        if index % 16 == 0:
            self.optimizer.max_grad_norm = 0.1 / (1 + index)
        yield batch


def clamping_batches(self):
    for batch in Learner.batches(self):
        yield batch
        for weight in self.critic.parameters():
            weight.data = weight.data.clamp(-0.1, 0.1)


@pytest.mark.parametrize(
    "batches",
    [
        annealing_batches,
        weighted_batches,
        batches_with_last_rows,
        clipping_batches,
        clamping_batches,
    ],
)
def test_a_plugins_own_batches_give_the_same_result(train, batches):
    trainer_class = variant(batches=batches, factor=lambda self, batch: 1.0 + self.count)
    assert outcome(train(trainer_class)) == outcome(train(trainer_class, replayed=False))


def test_a_metric_is_averaged_over_the_steps_that_have_it(train):
    trainer = train(Learner)

    def step(batch):
        if trainer.gradient_step_count % 2:
            return {}
        return {"rows": batch.feed(lambda: trainer.gradient_step_count)}

    def batches():
        for count in range(6):
            trainer.gradient_step_count = count
            yield Batch(trainer.replay.rollout, np.zeros(1, int), trainer.device)

    replays = trainer.tape.replays
    assert trainer.gradient_steps(step, batches()) == {"rows": (0 + 2 + 4) / 3}
    assert trainer.tape.replays == replays + 4
