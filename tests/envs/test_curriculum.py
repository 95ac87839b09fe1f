import json

import numpy as np

from sparring import EnvironmentParameterManager
from sparring.config import CompletionCriteria, Lesson, Sampler


def curriculum(count=3, **criteria):
    criteria = CompletionCriteria(**{"behavior": "a", "signal_smoothing": False, **criteria})
    return tuple(
        Lesson(name=f"L{n}", value=Sampler(value=n), completion_criteria=criteria)
        for n in range(count)
    )


def lessons(manager, *rounds):
    """The lessons of all parameters after each round of returns."""
    seen = []
    for returns in rounds:
        manager.advance({"a": np.array(returns)}, {})
        seen += manager.lessons().values()
    return seen


def test_a_lesson_needs_its_own_episodes_and_a_mean_above_the_threshold():
    manager = EnvironmentParameterManager({"p": curriculum(threshold=1, min_lesson_length=2)})
    assert lessons(manager, [2], [0], [3], [9], [], [9], [9, 9]) == [0, 0, 1, 1, 1, 2, 2]
    assert manager.samplers()["p"].value == 2


def test_each_parameter_has_a_window_of_its_own():
    manager = EnvironmentParameterManager(
        {"p": curriculum(min_lesson_length=1), "q": curriculum(min_lesson_length=3)}
    )
    assert lessons(manager, [-1, 1], [1]) == [1, 0, 2, 1]


def test_smoothing_moves_once_for_each_episode():
    parameters = {"p": curriculum(threshold=0.9, signal_smoothing=True)}
    # The measure goes from 0 to 0.75, waits through two empty rounds, and reaches 0.9375.
    round_by_round = lessons(EnvironmentParameterManager(parameters), [0], [1], [], [], [1])
    assert round_by_round == [0, 0, 0, 0, 1]
    assert lessons(EnvironmentParameterManager(parameters), [0, 1, 1]) == [1]


def test_smoothing_does_not_flatter_negative_returns():
    manager = EnvironmentParameterManager({"p": curriculum(threshold=-90, signal_smoothing=True)})
    assert lessons(manager, [], [-100]) == [0, 0]


def test_progress_must_exceed_the_threshold_and_may_ask_for_a_reset():
    manager = EnvironmentParameterManager(
        {"p": curriculum(2, measure="progress", threshold=0.5, require_reset=True)}
    )
    rounds = [{"b": 1.0}, {"a": 0.5}, {"a": 0.6}, {"a": 1.0}]
    outcomes = [manager.advance({}, progress) for progress in rounds]
    assert outcomes == [(False, False), (False, False), (True, True), (False, False)]


def test_only_unset_seeds_are_derived_from_the_runs():
    parameters = {
        "p": (Lesson(name="p", value=Sampler(seed=-1)),),
        "q": (Lesson(name="q", value=Sampler(seed=-1)),),
        "r": (Lesson(name="r", value=Sampler(seed=7)),),
    }
    seeds = []
    for run_seed in (0, 1):
        samplers = EnvironmentParameterManager(parameters, run_seed).samplers()
        seeds += [sampler.seed for sampler in samplers.values()]
    assert seeds[2] == seeds[5] == 7
    assert len(set(seeds)) == 5
    assert min(seeds) >= 0


def test_a_resume_keeps_the_lesson_and_its_window():
    parameters = {"p": curriculum(min_lesson_length=2)}
    manager = EnvironmentParameterManager(parameters)
    resumed = EnvironmentParameterManager(parameters)
    shortened = EnvironmentParameterManager({"p": curriculum(1)})
    assert lessons(manager, [1, 1], [1]) == [1, 1]
    for other in (resumed, shortened):
        other.load_state_dict(json.loads(json.dumps(manager.state_dict())))
    assert lessons(resumed, [1]) == [2]
    assert shortened.lessons() == {"p": 0}
