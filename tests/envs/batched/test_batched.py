import functools

import numpy as np
import pytest
import torch
import yaml
from gymnasium import spaces

import sparring
from sparring import testing
from sparring.config import Sampler
from sparring.envs import DECIDING, TERMINATED, TRUNCATED, codec_for
from sparring.envs.base import action_record
from sparring.errors import EnvError, TrainerConfigError


class Clock:
    """One agent, who sees the time and is paid it. It writes to the same arrays again and again.

    Copy i ends at the time i + 1. The first terminates, the second is cut, and the third is both.
    """

    observation_space = spaces.Box(0, 9, (1,))
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, copies):
        self.number = np.arange(copies)
        self.time = np.zeros(copies, np.float32)
        self.received = []

    def reset(self, mask, seed):
        self.time[mask] = 0
        return self.time[:, None], {}

    def step(self, actions):
        self.received += actions.tolist()
        self.time += 1
        is_over = self.time == self.number + 1
        flags = (is_over & (self.number != 1), is_over & (self.number != 0))
        return self.time[:, None], self.time, *flags, {"time": self.time}


class Script:
    """At each time, these agents are `active`, are `paid` and are `out`, in all copies alike."""

    observation_space = spaces.Discrete(9)
    action_space = spaces.Discrete(2)

    def __init__(self, copies, agents, active, paid=(), out=(), length=9):
        self.possible_agents = agents
        self.script = (active, dict(paid), dict(out), length)
        self.time = np.zeros(copies, int)

    def reset(self, mask, seed):
        self.time[mask] = 0
        return self.sights()

    def step(self, actions):
        self.time += 1
        _, paid, out, length = self.script
        now = self.time[0]
        rewards = {name: np.full(len(self.time), each) for name, each in paid.get(now, {}).items()}
        observations, infos = self.sights()
        return observations, rewards, dict.fromkeys(out.get(now, ()), True), now == length, infos

    def sights(self):
        active = self.script[0][self.time[0] % len(self.script[0])]
        infos = {name: {"active": name in active} for name in self.possible_agents}
        return dict.fromkeys(self.possible_agents, self.time % 9), infos


class Hunt:
    """In torch, with chance, nested spaces and masks. A hunter who picks the cue is out."""

    possible_agents = ("hunter_0", "hunter_1", "prey_0")

    def __init__(self, copies):
        self.device = "cpu"
        self.cue = torch.zeros(copies, dtype=torch.long)
        self.generator = torch.Generator()

    def observation_space(self, agent):
        if agent == "prey_0":
            return spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2,))])
        return spaces.Dict(cue=spaces.Discrete(3), action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return spaces.Box(0, 4, (2,)) if agent == "prey_0" else spaces.Discrete(3)

    def reset(self, mask, seed):
        self.generator.manual_seed(seed)
        self.cue = torch.where(mask, self.draw(), self.cue)
        return self.observations(), {}

    def step(self, actions):
        hits = {name: actions[name].eq(self.cue) for name in ("hunter_0", "hunter_1")}
        rewards = {name: hit.bfloat16() for name, hit in hits.items()}
        rewards["prey_0"] = actions["prey_0"].sum(dim=1).requires_grad_()
        self.cue = self.draw()
        return self.observations(), rewards, hits, {"__all__": self.draw() == 0}, {}

    def draw(self):
        return torch.randint(3, self.cue.shape, generator=self.generator)

    def observations(self):
        mask = torch.arange(3) != (self.cue[:, None] + 1) % 3
        seen = {"cue": self.cue, "action_mask": mask}
        return {"hunter_0": seen, "hunter_1": seen, "prey_0": (self.cue, mask[:, :2].float())}


class SavedHunt(Hunt):
    def state_dict(self):
        return {"cue": self.cue, "generator": self.generator.get_state()}

    def load_state_dict(self, state):
        self.cue = state["cue"]
        self.generator.set_state(state["generator"])


class Pennies:
    """The second agent wins by showing what the first does."""

    possible_agents = ("agent_0", "agent_1")
    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, copies):
        self.seen = {"agent_0": np.zeros(copies), "agent_1": np.ones(copies)}

    def reset(self, mask, seed):
        return self.seen, {}

    def step(self, actions):
        won = np.where(actions["agent_0"] == actions["agent_1"], 1, -1)
        return self.seen, {"agent_0": -won, "agent_1": won}, True, False, {}


def changed(base, **members):
    return type(base.__name__, (base,), members)


def rows_of(steps, slot):
    """The time that the slot saw, its reward and its status, for each of its rows."""
    rows = []
    for step in steps:
        for agents in (*step.ended.values(), *step.deciding.values()):
            for row in np.flatnonzero(agents.slot == slot):
                seen = agents.obs[0][row]
                time = seen.item() if seen.size == 1 else seen.argmax()
                rows.append((time, agents.reward[row], agents.status[row]))
    return rows


def test_each_copy_restarts_by_itself_after_its_true_last_observation(make, play):
    env = make("batched", Clock, 3)
    steps = play(env, 6)
    first = [(0, 0, DECIDING), (1, 1, DECIDING), (2, 2, DECIDING)]
    assert rows_of(steps, 0)[:4] == 2 * [first[0], (1, 1, TERMINATED)]
    assert rows_of(steps, 1)[:6] == 2 * [*first[:2], (2, 2, TRUNCATED)]
    assert rows_of(steps, 2)[:8] == 2 * [*first, (3, 3, TERMINATED)]
    assert [(each.arena, each.scores) for each in steps[6].results] == [
        (0, {0: 1}),
        (1, {0: 1 + 2}),
        (2, {0: 1 + 2 + 3}),
    ]
    assert set(env.envs[0].received) == {-1, 0, 1}


def test_an_info_goes_with_the_row_that_it_came_with(make, play):
    step = play(make("batched", Clock, 3), 2)[2]
    assert step.ended["agent"].info["time"].tolist() == [1, 2]
    np.testing.assert_equal(step.deciding["agent"].info["time"], [np.nan, np.nan, 2])


def test_rewards_are_summed_from_one_turn_to_the_next(make, play):
    paid = {1: {"x": 1, "o": 2}, 2: {"x": 4, "o": 8}, 3: {"x": 16}, 4: {"x": 32, "o": -32}}
    script = {"agents": ["x", "o"], "active": [["x"], ["o"], [], ["x"]], "paid": paid}
    env = make("batched", functools.partial(Script, **script, length=4))
    steps = play(env, 4)
    assert rows_of(steps, 0)[:3] == [(0, 0, DECIDING), (3, 21, DECIDING), (4, 32, TRUNCATED)]
    # What was paid before its first decision comes with its next row.
    assert rows_of(steps, 1) == [(1, 0, DECIDING), (4, 2 + 8 - 32, TRUNCATED)]
    assert steps[2].deciding == {}
    assert steps[4].results[0].scores == {0: 53, 1: -22}
    assert env.sides == (("player", 0), ("player", 1))


def test_an_agent_that_is_out_stays_out_and_its_group_plays_on(make, play):
    agents = ["agent_0", "agent_1"]
    script = {"paid": {3: {"agent_1": 6}}, "out": {1: ["agent_0"], 3: ["agent_1"]}}
    steps = play(
        make("batched", functools.partial(Script, agents=agents, active=[agents], **script), 2), 3
    )
    assert [step.deciding["agent"].slot.tolist() for step in steps[1:]] == [
        [1, 3],
        [1, 3],
        [0, 1, 2, 3],
    ]
    assert steps[0].deciding["agent"].group.tolist() == [1, 1, 2, 2]
    assert [step.ended["agent"].slot.tolist() for step in steps[1::2]] == [[0, 2], [1, 3]]
    assert [len(step.results) for step in steps] == [0, 0, 0, 2]
    assert steps[3].results[1].scores == {0: 6 / 2}


def test_an_agent_whose_turn_never_came_is_scored(make, play):
    script = {"agents": ["x", "o"], "active": [["x"]], "paid": {1: {"o": 5}}, "length": 1}
    step = play(make("batched", functools.partial(Script, **script), 2), 1)[1]
    assert step.ended["player"].slot.tolist() == [0, 2]
    assert step.results[1].unmoved == {3: (("player", 1), 5)}


def test_roles_come_from_names_corrections_and_self_play(make):
    assert make("batched", Hunt).sides == (("hunter", 0), ("prey", 1))
    corrected = make("batched", Hunt, agents={"hunter_1": {"behavior": "dog", "group": 0}})
    assert corrected.sides == (("hunter", 0), ("dog", 0), ("prey", 1))
    assert make("batched", Pennies).sides == (("agent", 0),)
    rivals = make("batched", Pennies, behaviors={"agent": {"self_play": {}}})
    assert rivals.sides == (("agent", 0), ("agent", 1))


WAITING = functools.partial(Script, agents=["x", "o"], active=[["x"], [], ["x", "o"], []])


@pytest.mark.parametrize("game", [Clock, Hunt, SavedHunt, Pennies, WAITING])
def test_a_game_keeps_the_contract_and_resumes(make, play, game):
    build = functools.partial(make, "batched", game, 3)
    testing.check_env(build, steps=21)
    env = build()
    play(env, 21)
    assert build().load_state_dict(env.state_dict()) is not None


def test_only_a_game_with_a_state_of_its_own_resumes_at_any_length(make, play, monkeypatch):
    monkeypatch.setattr(action_record, "MAX_VALUES", 10)
    for game, resumes in [(Hunt, False), (SavedHunt, True)]:
        env = make("batched", game, 3)
        play(env, 10)
        assert (make("batched", game, 3).load_state_dict(env.state_dict()) is not None) == resumes


def test_check_env_finds_a_state_that_lacks_the_generator(make):
    game = changed(
        SavedHunt, load_state_dict=lambda self, state: setattr(self, "cue", state["cue"])
    )
    with pytest.raises(testing.ContractError, match="go on as the saved one does"):
        testing.check_env(functools.partial(make, "batched", game, 3), steps=5)


def test_tensors_are_given_to_a_game_that_returns_them(make, play):
    def reset(self, mask, seed):
        return torch.zeros(2, 1), {}

    def step(self, actions):
        return torch.zeros(2, 1), actions.abs(), False, False, {}

    assert play(make("batched", changed(Clock, reset=reset, step=step), 2), 1)[1].deciding


def test_a_native_view_is_what_the_agent_sees(make, play):
    env = make("batched", Hunt, 3)
    for name, agents in play(env, 2)[2].deciding.items():
        obs, mask = codec_for(env.specs[name]).encode(env.native_view(agents.slot[-1]))
        np.testing.assert_equal(obs, [part[-1:] for part in agents.obs])
        np.testing.assert_equal(mask, None if name == "prey" else agents.mask[-1:])


def test_a_mask_may_be_nested_as_the_actions_are(make):
    masks = (np.array([[1, 0], [0, 1]]), np.array([[0, 0, 1], [1, 1, 0]]))
    game = changed(
        Clock,
        action_space=spaces.MultiDiscrete([2, 3]),
        reset=lambda self, mask, seed: (self.time, {"action_mask": masks}),
    )
    mask = make("batched", game, 2).reset(0).deciding["agent"].mask
    assert mask.tolist() == [[1, 0, 0, 0, 1], [0, 1, 1, 1, 0]]


@pytest.mark.parametrize(
    ("game", "keys", "message"),
    [
        ("Pennies", {}, "named as module:Class"),
        (lambda: Clock(2), {}, "must take the argument `copies`"),
        (Clock, {"args": {"copies": 2}}, "Set environment.copies"),
        (Clock, {"args": {"size": 2}}, "with the args {'size': 2}"),
        (Clock, {"workers": 1}, "takes no workers"),
        (lambda copies: None, {}, "gives a NoneType, which has no step"),
        (changed(Clock, reset=lambda self, seed: None), {}, r"reset\(mask, seed\)"),
        (changed(Clock, state_dict=dict), {}, "both state_dict and load_state_dict"),
        (changed(Clock, action_space=lambda self, agent: None), {}, "lists possible_agents"),
        (changed(Pennies, possible_agents=["a", "a"]), {}, "different names"),
        (changed(Pennies, observation_space=(1,)), {}, "observation_space that is a Gymnasium"),
        (changed(Clock, observation_space=spaces.Sequence(spaces.Discrete(2))), {}, "Sequence"),
    ],
)
def test_what_is_no_batched_game_is_refused(make, game, keys, message):
    with pytest.raises(TrainerConfigError, match=message):
        make("batched", game, **keys)


def test_parameters_and_other_types_are_refused(make):
    with pytest.raises(TrainerConfigError, match=r"size: .*Use environment.args"):
        make("batched", Clock).set_parameters({"size": Sampler()})
    with pytest.raises(TrainerConfigError, match=r"Set environment.type to batched"):
        make("pettingzoo", Pennies)


TWO = np.zeros(2)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (0, np.zeros((2, 2, 1)), "observations must be a dict by agent"),
        (0, {"agent_0": TWO}, "'agent_1', the game gave no observations"),
        (0, {"agent_0": TWO, "agent_1": np.zeros(1)}, r"'agent_1'.* \[1\].* must have \[2, 1\]"),
        (0, {"agent_0": TWO, "agent_1": [0, np.nan]}, "'agent_1' in copy 1 .* NaN"),
        (1, {"agent_2": TWO}, "names 'agent_2' in its rewards"),
        (1, {"agent_1": 1.0}, "'agent_1', the game must give 2 rewards"),
        (1, {"agent_0": [0, np.inf]}, "'agent_0' in copy 1 .* inf"),
        (2, np.zeros((2, 2)), "must give 2 flags `terminated`"),
        (3, {"agent_0": TWO + 0.5}, "'agent_0', the game must give 2 flags `truncated`"),
        (4, {"active": TWO}, "names 'active' in its infos"),
        (4, {"agent_0": [{}, {}]}, "one dict as the info of all copies"),
        (4, {"agent_0": {"active": TWO}}, "`active` from some calls, and not from others"),
        (4, {"agent_0": {"action_mask": np.eye(2)}}, "`action_mask` from some calls"),
    ],
)
def test_a_faulty_step_gets_one_message(make, play, place, value, message):
    def step(self, actions):
        answer = [self.seen, {}, False, False, {}]
        answer[place] = value
        return answer

    with pytest.raises(EnvError, match=message):
        play(make("batched", changed(Pennies, step=step), 2), 1)


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"action_mask": np.ones(3)}, r"must have the shape \[2, 3\], not \[3\]"),
        ({"action_mask": np.full((2, 3), -np.inf)}, "only 1 for a choice that is allowed"),
        ({"action_mask": np.eye(3)[1:] * [1, 1, 0]}, "copy 1 .* allows no action"),
        ({"active": np.array([True, False])}, "Copy 1 of the game has no active agent"),
    ],
)
def test_a_faulty_reset_gets_one_message(make, info, message):
    game = changed(Clock, reset=lambda self, mask, seed: (self.time, info))
    with pytest.raises(EnvError, match=message):
        make("batched", game, 2).reset(0)


def test_a_missing_device_a_state_that_cannot_be_stored_and_an_endless_wait_are_named(make, play):
    with pytest.raises(EnvError, match="give it the attribute `device`"):
        make("batched", changed(Hunt, device=property(lambda self: None, lambda *_: None)))
    with pytest.raises(EnvError, match="state_dict holds a Generator"):
        make("batched", changed(SavedHunt, state_dict=lambda self: vars(self)))
    endless = functools.partial(Script, agents=["x"], active=[["x"], *[[]] * 1000], length=-1)
    with pytest.raises(EnvError, match="No agent of the game has been active for 1,000 steps"):
        play(make("batched", endless), 1000)


@pytest.mark.parametrize(("game", "trainer"), [(Hunt, "ppo"), (SavedHunt, "poca")])
def test_a_class_from_python_trains_and_resumes_exactly(game, trainer):
    constant = {f"{key}_schedule": "constant" for key in ("learning_rate", "beta", "epsilon")}
    settings = {
        "trainer_type": trainer,
        "hyperparameters": {"batch_size": 64, "buffer_size": 64, "num_epoch": 1, **constant},
        "network_settings": {"hidden_units": 8},
    }
    other = {**settings, "max_steps": 10**6}

    def train(run_id, stop, resume=False):
        config = {
            "behaviors": {"hunter": {**other, "summary_freq": 50}, "prey": other},
            "stats_writers": [],
        }
        return sparring.train(
            config,
            env=game,
            run_id=run_id,
            seed=1,
            resume=resume,
            callbacks=[lambda event: event.steps >= stop and event.stop()],
        )

    train("broken", 150)
    runs = [train("broken", 350, resume=True), train("unbroken", 350)]
    for name in ("hunter", "prey"):
        np.testing.assert_equal(
            *[[each.tolist() for each in run.trainers[name].policy.parameters()] for run in runs]
        )
    seen = {"cue": torch.tensor(0), "action_mask": torch.tensor([False, False, True])}
    assert sparring.load_agent(runs[0], name="hunter").predict(seen) == 2


def test_a_name_without_a_type_and_a_function_are_recognised_from_python(make):
    make("batched", Clock)  # This makes it importable.
    for env in ("test_factories:factory", lambda copies: Clock(copies)):
        config = {"environment": {"copies": 3}, "behaviors": {"agent": {"max_steps": 6}}}
        run = sparring.train(config, env=env, force=True, overrides={"stats_writers": []})
        assert sparring.evaluate(run, env=env, episodes=3).mean_reward == pytest.approx(10 / 3)


def test_init_reports_a_module_that_fails_to_import(command, tmp_path, monkeypatch):
    (tmp_path / "unfinished.py").write_text("import nothing_of_that_name")
    monkeypatch.syspath_prepend(tmp_path)
    assert "nothing_of_that_name" in command("init", "unfinished:Game", status=2)
    assert "Did you mean" in command("init", "bached:Game", status=2)


def test_one_object_from_python_is_refused():
    with pytest.raises(TrainerConfigError, match="Pass its class"):
        sparring.train(env=Clock(2))


def test_init_knows_the_class_by_its_name_and_sees_rivals_who_move_at_once(make, command):
    make("batched", Pennies)  # This makes it importable.
    starter = yaml.safe_load(
        command(
            "init", "test_factories:factory", "--trainer", "ppo", "--set", "environment.copies=8"
        )
    )
    assert starter["environment"] == {
        "type": "batched",
        "id": "test_factories:factory",
        "copies": 8,
        "agents": {"agent_0": {"team": 0}, "agent_1": {"team": 1}},
    }
    assert starter["behaviors"]["agent"]["stochastic"]
    assert "self_play" in starter["behaviors"]["agent"]
