import numpy as np
import pytest

from sparring.config import Lesson, Sampler, dump_config

HEAD = "behaviors: {Walker: {}}\nenvironment_parameters:\n  mass: "


def lessons(first, last="name: b, value: 2"):
    """A curriculum of two lessons. `first` holds the first one's keys beside its name and value."""
    return f"{{curriculum: [{{name: a, value: 1, {first}}}, {{{last}}}]}}"


def draws(**fields):
    rng = np.random.default_rng(0)
    return np.array([Sampler(**fields).draw(rng) for _ in range(2000)])


def test_a_number_is_one_lesson_with_a_constant(load):
    parameters = load(HEAD + "1e-3").environment_parameters
    assert parameters == {"mass": (Lesson(name="mass", value=Sampler(value=0.001)),)}


def test_a_curriculum_of_samplers_survives_a_dump(load):
    criteria = "completion_criteria: {behavior: Walker, threshold: 5}"
    sampler = "sampler_type: MultiRangeUniform, sampler_parameters: {intervals: [[1, 2]], seed: 3}"
    config = load(HEAD + lessons(criteria, last=f"name: b, value: {{{sampler}}}"))
    first, second = config.environment_parameters["mass"]
    assert first.completion_criteria.threshold == 5
    assert second.value == Sampler(sampler_type="multirangeuniform", intervals=((1, 2),), seed=3)
    assert load(dump_config(config)) == config


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("heavy", "expected a number"),
        (
            "{sampler_type: uniform, sampler_parameters: {mean: 1}}",
            "sampler_parameters.mean: unknown key",
        ),
        (
            "{sampler_type: uniform, sampler_parameters: {min_value: 2}}",
            "min_value (2.0) may not exceed",
        ),
        (
            "{sampler_type: multirangeuniform, sampler_parameters: {intervals: [[2, 1]]}}",
            "smaller number first",
        ),
        ("{sampler_parameters: {}}", "sampler_type: expected one of constant"),
        ("{curiculum: []}", "Did you mean 'curriculum'?"),
        ("{curriculum: []}", "one or more lessons"),
        (lessons(""), "curriculum.0: every lesson but the last needs completion_criteria"),
        (
            lessons("completion_criteria: {behavior: Walkr}"),
            "not listed under behaviors. Did you mean 'Walker'?",
        ),
        (
            lessons("completion_criteria: {behavior: Walker, measure: progress, threshold: 2}"),
            "between 0 and 1",
        ),
    ],
)
def test_a_bad_parameter_is_refused(refusal, text, reason):
    assert reason in refusal(HEAD + text)


def test_criteria_on_the_last_lesson_get_a_notice(load, caplog):
    load(HEAD + "{curriculum: [{name: a, value: 1, completion_criteria: {behavior: Walker}}]}")
    assert "has no effect on the last lesson" in caplog.text


def test_a_constant_is_drawn_exactly():
    assert set(draws(value=3.0)) == {3.0}


def test_uniform_draws_fill_their_range():
    values = draws(sampler_type="uniform", min_value=2, max_value=4)
    assert (values.min(), values.mean(), values.max()) == pytest.approx((2, 3, 4), abs=0.05)


def test_gaussian_draws_have_their_mean_and_deviation():
    values = draws(sampler_type="gaussian", mean=5, st_dev=2)
    assert (values.mean(), values.std()) == pytest.approx((5, 2), abs=0.15)


def test_intervals_are_drawn_in_proportion_to_their_width():
    values = draws(sampler_type="multirangeuniform", intervals=((0, 1), (10, 13)))
    assert ((values <= 1).mean(), (values >= 10).mean()) == pytest.approx((1 / 4, 3 / 4), abs=0.03)
