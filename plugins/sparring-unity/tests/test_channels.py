import struct
from uuid import UUID

import pytest

from sparring.config import Sampler
from sparring.errors import TrainerConfigError
from sparring_unity.channels import parameter_record

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
EMPTY = {"script": [{"agents": {}}]}


def record(channel, layout, *values):
    body = struct.pack(f"<{layout}", *values)
    return channel.bytes_le + struct.pack("<i", len(body)) + body


def test_engine_settings_go_with_the_first_reset_alone(build):
    env = build.env(EMPTY, engine_settings={"width": 640, "time_scale": 2.5})
    env.reset(0)
    env.reset(1)
    _, first, second = build.heard()[0]
    expected = [("3i", 0, 640, 84), ("2i", 1, 5), ("if", 2, 2.5), ("2i", 3, -1), ("2i", 4, 60)]
    assert first == {
        "reset": True,
        "actions": {},
        "side": b"".join(record(ENGINE, *each) for each in expected).hex(),
    }
    assert second["side"] == ""


@pytest.mark.parametrize(
    ("sampler", "payload"),
    [
        ({"value": 0.5}, ("if", 0, 0.5)),
        ({"sampler_type": "uniform", "min_value": 1, "max_value": 2}, ("3i2f", 1, 9, 0, 1, 2)),
        ({"sampler_type": "gaussian", "mean": 3, "st_dev": 4}, ("3i2f", 1, 9, 1, 3, 4)),
        (
            {"sampler_type": "multirangeuniform", "intervals": ((1, 2), (5, 6))},
            ("4i4f", 1, 9, 2, 4, 1, 2, 5, 6),
        ),
    ],
)
def test_a_sampler_is_sent_with_a_seed_for_each_player(sampler, payload):
    layout, *values = payload
    expected = record(PARAMETERS, f"i4s{layout}", 4, b"mass", *values)
    assert parameter_record("mass", Sampler(seed=7, **sampler), player=2) == expected


def test_only_a_changed_parameter_is_sent_again(build):
    env = build.env(EMPTY)
    env.set_parameters({"a": Sampler(value=1), "b": Sampler(value=2)})
    env.reset(0)
    env.set_parameters({"a": Sampler(value=1), "b": Sampler(value=3)})
    env.step({})
    assert build.heard()[0][-1]["side"] == record(PARAMETERS, "i1sif", 1, b"b", 0, 3).hex()


@pytest.mark.parametrize(
    ("name", "value", "message"), [("größe", 1, "only ASCII"), ("mass", 1e40, "32-bit")]
)
def test_a_parameter_that_unity_cannot_read_is_refused(name, value, message):
    with pytest.raises(TrainerConfigError, match=f"environment_parameters.{name}: .*{message}"):
        parameter_record(name, Sampler(value=value), player=0)


def test_statistics_reach_the_writers_with_their_aggregation(build, quick):
    def step(value):
        stats = [[tag, value, code] for code, tag in enumerate(["Mean", "Latest", "Sum", "Spread"])]
        of_unknown_channel = record(UUID(int=5), "i", 1)
        return {"agents": {"A": [{}]}, "stats": stats, "side": of_unknown_channel.hex()}

    steps = [step(1), step(2), step(6), {"agents": {"A": [{}]}}]
    assert build.train({"script": steps}, behaviors={"A": quick(100)}) == 0
    assert build.metrics("Mean") == [3]
    assert build.metrics("Latest") == [6]
    assert build.metrics("Sum") == [9]
    assert build.metrics("Spread") == [3]
    events = next((build.run / "A").glob("events.*"))
    assert b"Spread_hist" in events.read_bytes()
