import contextlib

import pytest

import sparring
from sparring.running import launch
from sparring.storage import find_checkpoint

# Two pixels, (1, 2) and (3, 4), as the package 3.0.0 sends them.
IMAGE = {"name": "Eye", "shape": [2, 1, 2], "properties": [1, 2, 2], "values": [1, 2, 3, 4]}
PLAN = {"script": [{"agents": {"A": [{"sensors": [IMAGE]}]}}], "package": "3.0.0"}
CORRECTED = [1, 3, 2, 4]
AS_SENT = [1, 2, 3, 4]


@pytest.fixture
def train(build):
    def train(steps, plan=PLAN, resume=False, **sections):
        entry = {
            "max_steps": steps,
            "hyperparameters": {"batch_size": 4, "buffer_size": 4, "num_epoch": 1},
            "network_settings": {"hidden_units": 4, "vis_encode_type": "fully_connected"},
        }
        config = build.config(plan, behaviors={"A": entry}, stats_writers=["jsonl"], **sections)
        return sparring.train(config, resume=resume).trainers["A"]

    return train


def seen_by(trainer):
    with contextlib.closing(trainer.context.make_env(1)) as env:
        return env.reset(0).deciding["A"].obs[0].ravel().tolist()


def test_a_new_run_corrects_images_and_goes_on_doing_so(build, train, caplog):
    assert seen_by(train(4)) == CORRECTED
    assert seen_by(train(8, resume=True)) == CORRECTED
    assert seen_by(sparring.load_trainer(build.run)) == CORRECTED
    assert "as Unity sends it" not in caplog.text


def test_an_earlier_run_goes_on_as_it_began_until_it_is_told_otherwise(build, train, caplog):
    with pytest.MonkeyPatch.context() as patch:  # Store a run without a value for the key.
        patch.setattr(launch, "settle_environment", lambda config, *_: config)
        train(4)
    assert seen_by(sparring.load_trainer(build.run)) == AS_SENT
    caplog.clear()
    resumed = train(8, resume=True)
    assert caplog.text.count("takes the image 'Eye' of A as Unity sends it") == 1
    assert seen_by(resumed) == AS_SENT
    assert find_checkpoint(build.run).environment["correct_images"] is False

    environment = {"type": "unity", "correct_images": True}
    assert seen_by(train(12, resume=True, environment=environment)) == CORRECTED


def test_a_package_that_cannot_load_the_model_is_named(train, caplog):
    train(4, PLAN | {"package": "1.0.8"})
    assert "version 1.0.8 of Unity's package" in caplog.text
