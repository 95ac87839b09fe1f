import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import get_all_states

from sparring.config import Sampler
from sparring.envs import codec_for
from sparring.errors import EnvError, InputError, TrainerConfigError


def test_an_opening_fold_in_leduc_is_refused(make, act):
    env = make("openspiel", "leduc_poker")
    assert env.reset(0).deciding["player"].mask.tolist() == [[False, True, True]]
    with pytest.raises(EnvError, match=r"'player_0' in copy 0 .* is illegal"):
        act(env, 0)


@pytest.mark.parametrize(
    ("game", "args"), [("tic_tac_toe", {}), ("connect_four", {"egocentric_obs_tensor": True})]
)
def test_the_seats_see_one_position_differently(make, act, game, args):
    env = make("openspiel", game, args=args)
    env.reset(0)
    act(env, 0)
    codec = codec_for(env.specs["player"])
    state = env.native_view(1)
    first, _ = codec.encode((state, 0), state.legal_actions_mask())
    second, _ = codec.encode((state, 1), state.legal_actions_mask())
    assert np.concatenate(first, None).tolist() != np.concatenate(second, None).tolist()


@pytest.mark.parametrize(
    ("game", "keys", "shapes"),
    [
        ("connect_four", {}, [(3, 6, 7), (2,)]),
        ("connect_four(rows=5)", {"args": {"egocentric_obs_tensor": True}}, [(3, 5, 7)]),
        (
            "connect_four",
            {"seat": False, "observations": {"observation": {"kind": "vector"}}},
            [(126,)],
        ),
        ("leduc_poker", {"seat": True}, [(30,), (2,)]),
    ],
)
def test_the_seat_is_an_input_where_the_tensor_hides_it(make, game, keys, shapes):
    agents = make("openspiel", game, **keys).reset(0).deciding["player"]
    assert [part.shape[1:] for part in agents.obs] == shapes


@pytest.mark.parametrize(("keys", "count"), [({}, 936), ({"tensor": "observation"}, 516)])
def test_the_information_state_keeps_leducs_history(make, keys, count):
    env = make("openspiel", "leduc_poker", **keys)
    codec = codec_for(env.specs["player"])
    states = get_all_states.get_all_states(
        env.game, include_terminals=False, to_string=lambda state: state.history_str()
    )
    assert len({codec.encode(state)[0][0].tobytes() for state in states.values()}) == count


def test_random_tic_tac_toe_has_the_known_odds(make, play):
    steps = play(make("openspiel", "tic_tac_toe", 100), 300)
    scores = np.array([result.scores[0] for step in steps for result in step.results])
    odds = [np.mean(scores == score) for score in (1, 0, -1)]
    assert odds == pytest.approx([0.5849, 0.1270, 0.2881], abs=0.025)


def test_every_deal_is_equally_likely(make):
    env = make("openspiel", "kuhn_poker", 6000)
    env.reset(0)
    deals = [env.native_view(2 * arena).history() for arena in range(6000)]
    _, counts = np.unique(deals, axis=0, return_counts=True)
    assert counts.tolist() == pytest.approx([1000] * 6, abs=100)  # The standard deviation is 29.


def test_the_game_says_whose_turn_it_is(make, act):
    assert make("openspiel", "chess").reset(0).deciding["player"].team.tolist() == [1]
    mancala = make("openspiel", "mancala")
    mancala.reset(0)
    # The last seed falls into the player's own store, which earns another move.
    assert act(mancala, 3).deciding["player"].team.tolist() == [0]


def test_simultaneous_moves_come_in_one_step(make, act):
    env = make("openspiel", "matrix_rps", 2)
    assert env.reset(0).deciding["player"].team.tolist() == [0, 1, 0, 1]
    results = act(env, 0, 1, 0, 2).results
    assert [result.scores for result in results] == [{0: -1, 1: 1}, {0: 1, 1: -1}]


def test_rewards_before_the_end_arrive_when_they_are_paid(make, act):
    env = make("openspiel", "cliff_walking")
    env.reset(0)
    assert [act(env, 1).deciding["player"].reward.item() for _ in range(2)] == [-1, -1]


def test_players_with_one_payoff_are_one_team(make):
    agents = make("openspiel", "tiny_hanabi").reset(0).deciding["player"]
    assert (agents.team.tolist(), agents.group.tolist()) == ([0], [1])


def test_environment_parameters_are_refused(make):
    with pytest.raises(TrainerConfigError, match=r"environment_parameters\.rows"):
        make("openspiel", "connect_four").set_parameters({"rows": Sampler(value=5.0)})


def test_a_board_tells_its_own_seat_where_counting_can(make, act):
    env = make("openspiel", "connect_four")
    env.reset(0)
    act(env, 3)
    tensor = env.native_view(1).observation_tensor()
    assert codec_for(env.specs["player"]).encode(tensor)[0][1].tolist() == [[0, 1]]
    with pytest.raises(InputError, match="whose turn"):
        codec_for(make("openspiel", "breakthrough").specs["player"]).encode(np.zeros(192))


def test_a_state_of_the_plain_game_is_seen_as_in_training(make, act):
    env = make("openspiel", "connect_four", args={"egocentric_obs_tensor": True})
    env.reset(0)
    seen = act(env, 3).deciding["player"].obs[0]
    codec = codec_for(env.specs["player"])
    plain_state = pyspiel.load_game("connect_four").new_initial_state().child(3)
    obs, _ = codec.encode(plain_state)
    assert np.array_equal(obs[0], seen)
    with pytest.raises(InputError, match="state of tic_tac_toe"):
        codec.encode(pyspiel.load_game("tic_tac_toe").new_initial_state())
