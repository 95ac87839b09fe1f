import numpy as np
import pytest
import torch
from gymnasium import spaces

import sparring
from sparring.envs import ActionSpec, BehaviorSpec, ObservationSpec, codec_for
from sparring.envs.spaces.describe import describe
from sparring.errors import InputError, SparringError
from sparring.selfplay import Tally, build_opponent, play_match, read_standings

BOTS = """
def lowest(state):
    return state.legal_actions()[0]

def anything(observation, mask, rng):
    return rng.choice(mask.nonzero()[0])

def echo(observation):
    return observation

def broken(observation):
    raise KeyError("board")
"""


@pytest.fixture(autouse=True)
def bots(tmp_path, monkeypatch):
    (tmp_path / "own_bots.py").write_text(BOTS)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def match(league, registry):
    def play(game, first, second, games):
        env = league(game).make_env(games // 2)
        players = [
            {name: build_opponent(text, name, spec, registry) for name, spec in env.specs.items()}
            for text in (first, second)
        ]
        return play_match(env, *players, games=games, seed=0)

    return play


def train(folder, run_id, game="kuhn_poker", **self_play):
    player = {
        "hyperparameters": {"batch_size": 64, "buffer_size": 64},
        "max_steps": 100,
        "self_play": self_play,
    }
    config = {"environment": {"type": "openspiel", "id": game}, "behaviors": {"player": player}}
    return sparring.train(config, run_id=run_id, results_dir=folder, seed=0)


@pytest.fixture(scope="module")
def kuhn_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("results"), "old", exploiters=1)


def test_tree_search_never_loses_tic_tac_toe_to_a_random_player(match):
    total = sum(match("tic_tac_toe", "mcts:1000", "random", 20).values(), Tally())
    assert total.losses == 0
    assert total.wins >= 15


@pytest.mark.parametrize("game", ["kuhn_poker", "matrix_rps"])
def test_tree_search_may_not_peek(match, game):
    with pytest.raises(InputError, match=f"mcts:10 cannot play {game}"):
        match(game, "mcts:10", "random", 2)


def test_a_function_gets_the_openspiel_state(match):
    # The first mover wins with the cells 2, 4 and 6.
    tallies = match("tic_tac_toe", "own_bots:lowest", "own_bots:lowest", 2)
    assert [tally.score for tally in tallies.values()] == [1, 0]


def test_a_function_gets_the_mask_and_a_seeded_generator_if_it_asks(match):
    pytest.importorskip("pettingzoo")
    game = {"type": "pettingzoo", "id": "classic/tictactoe-v3"}
    first = match(game, "own_bots:anything", "random", 10)
    again = match(game, "own_bots:anything", "random", 10)
    assert first == again
    assert sum(first.values(), Tally()).games == 10


def test_a_functions_action_reaches_the_env_unchanged(registry):
    space = spaces.Dict(
        {
            "move": spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(0, 4, (2,))]),
            "say": spaces.MultiDiscrete([2, 5]),
        }
    )
    spec = describe(spaces.Box(0, 1, (1,)), space, {})
    bot = build_opponent("own_bots:echo", "player", spec, registry)
    chosen = bot.choose([{"move": (-1, [1, 4]), "say": [1, 3]}], None, None)
    action = codec_for(spec).decode(chosen)
    np.testing.assert_equal(action, {"move": (-1, np.array([1, 4])), "say": np.array([1, 3])})


def test_a_function_sees_arrays_where_the_env_has_no_objects(registry):
    spec = BehaviorSpec([ObservationSpec("ray", [2])], ActionSpec(continuous=2))
    obs = np.array([[0.5, -1], [0, 0.25]], np.float32)
    bot = build_opponent("own_bots:echo", "player", spec, registry)
    actions, _, _ = bot.act((obs,), None, np.zeros((2, 0)), None)
    assert actions.continuous.tolist() == obs.tolist()


@pytest.mark.parametrize("action", [0, 2, -1, 1.5, None, "up", [1, 1], 10**30])
def test_a_functions_bad_action_is_named(league, registry, action):
    bot = build_opponent("own_bots:echo", "player", league().env.specs["player"], registry)
    with pytest.raises(SparringError, match=r"own_bots:echo returned .*not a legal action"):
        bot.choose([action], np.array([[False, True]]), None)


def test_a_functions_exception_names_it(match):
    with pytest.raises(SparringError, match="own_bots:broken raised KeyError: 'board'"):
        match("kuhn_poker", "own_bots:broken", "random", 2)


def test_a_run_stands_for_its_main_agent(kuhn_run, registry):
    main = kuhn_run.trainers["player"]
    policy = build_opponent(str(kuhn_run.path), "renamed", main.spec, registry)
    assert all(map(torch.equal, policy.parameters(), main.policy.parameters()))


def test_an_earlier_run_is_an_anchor_and_the_standings_can_be_read_back(kuhn_run, tmp_path):
    old = str(kuhn_run.path)
    run = train(tmp_path, "new", anchors=[old, "random"], opponents=[old])
    standings = read_standings(run)
    assert standings.history == run.trainers["player"].controller.referee.standings.history
    assert standings.players[:2] == [old, "random"]
    ratings = standings.ratings()
    assert ratings[old].elo == 0
    assert ratings[standings.history[-1].name].elo == run.metrics["player"]["Self-play/Rating"]
    assert read_standings(tmp_path) is None


def test_a_checkpoint_of_another_game_is_refused(kuhn_run, tmp_path):
    with pytest.raises(InputError, match=r"self_play\.opponents: .*cannot play 'player'"):
        train(tmp_path, "new", "leduc_poker", opponents=[str(kuhn_run.path)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("randon", "there is no opponent 'randon'"),
        ("", "there is no opponent ''"),
        ("x" * 5000, "there is no opponent"),
        ("mcts", "as in mcts:100"),
        ("mcts:0", "at least 2"),
        ("own_bots:missing", "no class or function 'missing'"),
        ("nowhere:bot", "cannot import 'nowhere'"),
    ],
    ids=lambda text: text[:16],
)
def test_a_bad_anchor_is_refused_before_any_file_is_written(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"behaviors\.player\.self_play\.anchors: .*{message}"):
        train(tmp_path, "new", anchors=[text])
    assert not (tmp_path / "new").exists()
