from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.sweep.labels import folder_name, short_keys


def test_keys_are_shortened_as_far_as_they_stay_apart():
    keys = [
        "behaviors.a.max_steps",
        "behaviors.b.max_steps",
        "behaviors.a.time_horizon",
        "environment.id",
    ]
    assert short_keys(keys) == ["a.max_steps", "b.max_steps", "time_horizon", "environment.id"]


@settings(derandomize=True)
@given(st.lists(st.text("aA/\\.: é", min_size=1, max_size=100), unique=True))
def test_any_values_get_folders_of_their_own_that_any_file_system_can_hold(values):
    names = [folder_name({"key": value}) for value in values]
    assert len({name.lower() for name in names}) == len(values)
    for name in names:
        assert len(name) < 100
        assert name.isascii()
        assert not set(name) & set("/\\: ")
