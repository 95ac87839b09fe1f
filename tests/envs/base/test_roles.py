import pytest

from sparring.builtin.environments import AgentSettings
from sparring.envs.base.roles import assign_roles
from sparring.errors import TrainerConfigError


def roles(names, **overrides):
    """Each agent as behavior:team:group. A prime after a name gives that agent other spaces."""
    spaces = {name.rstrip("'"): name.count("'") for name in names.split()}
    settings = {pattern: AgentSettings(**keys) for pattern, keys in overrides.items()}
    assigned = assign_roles(spaces, settings)
    return " ".join(f"{role.behavior}:{role.team}:{role.group}" for role in assigned)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("player_1 player_2", "player:0:0 player:1:0"),
        ("black_0 white_0", "player:0:0 player:1:0"),
        ("red_0 red_1 blue_0 blue_1", "player:0:1 player:0:1 player:1:2 player:1:2"),
        ("agent_0 agent_1", "agent:0:1 agent:0:1"),
        ("0 1", "agent:0:1 agent:0:1"),
        ("agent_0 agent_1'", "agent_0:0:1 agent_1:0:1"),
        ("speaker_0 listener_0'", "speaker:0:1 listener:0:1"),
        ("alice bob", "alice:0:0 bob:1:0"),
        ("eve_0 bob_0 alice_0", "eve:0:0 bob:1:1 alice:1:1"),
    ],
)
def test_roles_follow_from_names_and_spaces(names, expected):
    assert roles(names) == expected


def test_later_patterns_win_and_groups_follow_the_teams():
    overrides = {
        "*": {"behavior": "bot", "team": 0},
        "agent_[23]": {"team": 1},
        "agent_3": {"group": 0},
    }
    assigned = roles("agent_0 agent_1 agent_2 agent_3", **overrides)
    assert assigned == "bot:0:1 bot:0:1 bot:1:0 bot:1:0"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dog*": {"team": 1}}, "matches no agent. It has: cat, mouse"),
        ({"*": {"behavior": "pet"}}, "cat and mouse cannot share"),
        ({"*": {"group": 1}}, "one group but on different teams"),
    ],
)
def test_impossible_roles_are_refused(overrides, message):
    with pytest.raises(TrainerConfigError, match=message):
        roles("cat mouse'", **overrides)
