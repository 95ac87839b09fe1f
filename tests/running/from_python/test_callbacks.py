import pytest

import sparring
from sparring.errors import InputError, SparringError
from sparring.storage import find_checkpoint


def test_a_callback_sees_each_summary_and_the_last_part(small, counter):
    events = []
    run = small({"summary_freq": 128}, env=counter, callbacks=[events.append])
    assert [event.steps for event in events] == [128, 256, 320]
    assert all(event.trainer is run.trainers["agent"] for event in events)
    assert events[0].metrics["Environment/Cumulative Reward"] == 4


def test_a_stopped_run_is_saved_and_returned_after_all_callbacks(small, counter):
    later = []
    callbacks = [lambda event: event.steps >= 128 and event.stop(), later.append]
    run = small({"average_last": 1}, env=counter, callbacks=callbacks)
    assert run.trainers["agent"].steps == find_checkpoint(run).steps == later[-1].steps == 128
    assert (run.path / "agent/average.safetensors").is_file()


def test_saving_and_scoring_from_a_callback_change_nothing_that_is_learned(small, weights, logged):
    steps = []

    def score(event):
        steps.append(sparring.evaluate(event.save(), episodes=2).steps)

    watched = small(env="CartPole-v1", callbacks=score, run_id="watched")
    plain = small(env="CartPole-v1")
    assert steps == [row["step"] for row in logged(plain)]
    assert weights(watched, "agent") == weights(plain, "agent")
    assert logged(watched) == logged(plain)


def test_a_callback_that_raises_leaves_a_run_that_resumes_exactly(small, weights, logged):
    def fail(event):
        if event.steps >= 128:
            raise KeyError("typo")

    with pytest.raises(KeyError, match="typo") as caught:
        small(env="CartPole-v1", callbacks=[fail])
    assert (
        f"saved, with agent at step {find_checkpoint('results/ppo').steps}"
        in caught.value.__notes__[0]
    )

    resumed = small(env="CartPole-v1", resume=True)
    whole = small(env="CartPole-v1", run_id="whole")
    assert weights(resumed, "agent") == weights(whole, "agent")
    assert logged(resumed) == logged(whole)


def test_an_event_that_is_kept_cannot_act_later(small, counter):
    events = []
    small(env=counter, callbacks=[events.append])
    with pytest.raises(SparringError, match="only while its callback is running"):
        events[0].save()


class FromStableBaselines:
    def on_step(self):
        return True


@pytest.mark.parametrize(
    ("callback", "cause"),
    [
        ("stop", "the type str cannot be called"),
        (lambda: None, r"takes \(\)"),
        (lambda locals_, globals_: None, r"takes \(locals_, globals_\)"),
        (FromStableBaselines(), "a callback of Stable-Baselines3"),
        (dict, "is a class"),
    ],
)
def test_what_is_no_callback_is_refused_before_anything_is_written(callback, cause, tmp_path):
    with pytest.raises(InputError, match=f"{cause}.*takes one argument"):
        sparring.train(env="CartPole-v1", callbacks=[callback])
    assert list(tmp_path.iterdir()) == []
