from pathlib import Path

import numpy as np
import pytest

from sparring import DemoEpisode, Registry, load_demonstration, save_demonstration
from sparring.errors import InputError
from sparring.specs import ActionSpec, ObservationSpec
from sparring.storage import read_state, write_state
from sparring.storage.demonstrations import describe, read_files

SEEN = [[0, 1], [2, 3], [4, 5]]


def episode(observations=SEEN, **columns):
    return DemoEpisode(observations, **{"discrete": [1, 0], **columns})


def test_a_file_gives_back_what_was_put_in():
    pixels = np.arange(12, dtype=np.uint8).reshape(3, 1, 2, 2)
    columns = {"continuous": [0.5, -1], "masks": [[0, 1], [1, 1]], "rewards": [2, 3]}
    save_demonstration("play", [episode((SEEN, pixels), **columns, terminated=False, branches=[2])])
    (found,) = load_demonstration("play")
    assert [part.tolist() for part in found.observations] == [SEEN, pixels.tolist()]
    assert [part.dtype for part in found.observations] == [np.float32, np.uint8]
    assert (found.continuous.tolist(), found.discrete.tolist()) == ([[0.5], [-1]], [[1], [0]])
    assert (found.masks.tolist(), found.rewards.tolist()) == (columns["masks"], [2, 3])
    assert (found.terminated, found.branches, len(found)) == (False, (2,), 2)


def test_the_last_observation_may_be_left_out():
    assert episode(SEEN[:2]).observations[0].tolist() == [[0, 1], [2, 3], [2, 3]]


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ({"discrete": None}, "needs observations, and `continuous` or `discrete`"),
        ({"discrete": [0]}, "1 actions, and 3 rows of `observations`"),
        ({"rewards": [1]}, "2 actions, and 1 rows of `rewards`"),
        ({"rewards": [[1, 1], [1, 1]]}, "one number for each step"),
        ({"discrete": [0, -1]}, "whole numbers"),
        ({"discrete": [0, 0.5]}, "whole numbers"),
        ({"continuous": [0, -2]}, r"reach 2. Scale them to \[-1, 1\]"),
        ({"observations": [[0, 1], [np.nan, 1]]}, "finite numbers"),
        ({"observations": [[0, 1], [2]]}, "`observations` is not an array"),
        ({"observations": [[0, 1], [1e39, 1]]}, "`observations` has a number too large"),
        ({"rewards": [1e39, 0]}, "`rewards` has a number too large"),
        ({"continuous": np.array([0, -128], np.int8)}, "reach 128"),
        ({"discrete": np.zeros((2**40, 0)), "observations": np.zeros((2**40, 0))}, "needs obs"),
        ({"terminated": np.array([False, True])}, "one switch for the episode"),
        ({"terminated": [0, [1, 2], 0]}, "one switch for the episode"),
        ({"terminated": "false"}, "one switch for the episode"),
        ({"branches": [np.inf]}, "`branches` must list whole numbers"),
        ({"observations": {"board": SEEN}}, "finite numbers"),
    ],
)
def test_arrays_that_make_no_episode_are_refused(columns, complaint):
    with pytest.raises(InputError, match=complaint):
        episode(**columns)


@pytest.mark.parametrize("no", [False, 0, np.False_, [False], np.array(False), np.zeros(1)])
def test_a_switch_counts_in_any_form(no):
    assert episode(terminated=no).terminated is False


def test_saving_replaces_a_file_only_when_forced():
    Path("play").write_text("mine")
    with pytest.raises(InputError, match="play exists"):
        save_demonstration("play", [episode()])
    assert Path("play").read_text() == "mine"
    save_demonstration("play", [episode()], force=True)
    assert len(load_demonstration("play")) == 1


def test_a_folder_gives_its_demonstrations_in_order_whatever_their_suffix():
    save_demonstration("demos/b.demo", [episode(rewards=[2, 2])])
    save_demonstration("demos/a.safetensors", [episode(rewards=[1, 1])])
    save_demonstration("demos/deeper/c.safetensors", [episode(rewards=[3, 3])])
    Path("demos/notes.txt").write_text("Recorded on Monday.")
    assert [found.rewards[0] for found in load_demonstration("demos")] == [1, 2]


def test_a_plugin_reads_the_files_with_its_suffix(monkeypatch):
    Path("moves_reader.py").write_text(
        "import sparring\n"
        "def read(settings, path):\n"
        "    return [sparring.DemoEpisode([[0]], discrete=[int(path.read_text())])]\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    registry = Registry()
    registry.demonstration_reader("moves", None, "moves_reader:read")
    game = Path("game.MOVES")
    game.write_text("7")
    (found,) = read_files(game, registry)[game]
    assert found.discrete.tolist() == [[7]]


def test_a_unity_demonstration_in_a_folder_names_the_plugin_that_it_needs():
    Path("a.demo").write_bytes(b"\x15\x08\x01")
    with pytest.raises(InputError, match=r"a\.demo .* comes with sparring-unity"):
        read_files(Path(), Registry())


def test_what_holds_no_demonstration_is_refused():
    save_demonstration("whole", [episode()])
    Path("cut").write_bytes(Path("whole").read_bytes()[:-1])
    Path("text.csv").write_text("1,2")
    Path("empty").mkdir()
    write_state("other", {}, "checkpoint")
    write_state("newer", read_state("whole", "demonstration") | {"version": 2}, "demonstration")
    for name, complaint in {
        "cut": "is damaged",
        "text.csv": "no demonstration reader type 'csv'",
        "empty": "holds no demonstration",
        "other": "is a checkpoint file",
        "newer": "version 2.*Upgrade",
        "absent": "Cannot read",
    }.items():
        with pytest.raises(InputError, match=complaint):
            load_demonstration(name)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": "one"}, "play is damaged: it holds no list of episodes"),
        ({"episodes": None}, "play is damaged: it holds no list of episodes"),
        ({"episodes": ["text"]}, "play is damaged in episode 1, which does not have"),
        ({"episodes": [{"observations": SEEN}]}, "play is damaged in episode 1. .* needs"),
    ],
)
def test_a_whole_file_that_holds_something_else_is_refused(change, complaint):
    save_demonstration("play", [episode()])
    write_state("play", read_state("play", "demonstration") | change, "demonstration")
    with pytest.raises(InputError, match=complaint):
        load_demonstration("play")


def test_rewards_are_summed_beyond_float32():
    assert describe([episode(rewards=[2.0**127] * 2)]).endswith(f"{2**128}.000")


def test_the_examples_file_of_version_1_stays_readable():
    episodes = load_demonstration(Path(__file__).parents[2] / "examples/cartpole_demo.safetensors")
    summaries = [(len(found), found.rewards.sum(), found.terminated) for found in episodes]
    assert summaries == [(500, 500, False)] * 5


@pytest.mark.parametrize(
    ("columns", "env", "complaint"),
    [
        (
            {},
            {"observations": [ObservationSpec("x", (3,))]},
            r"shapes \[\[2\]\], and the environment's \[\[3\]\]",
        ),
        (
            {},
            {"actions": ActionSpec(1)},
            r"0 continuous and 1 discrete, and the environment's 1 continuous",
        ),
        (
            {"branches": [3]},
            {},
            r"branches \[3\], and the environment's 0 continuous and the branches \[2\]",
        ),
        ({"discrete": [0, 2]}, {}, r"reach \[2\], and the environment's branches are \[2\]"),
        ({"masks": [[1] * 3] * 2}, {}, r"shape \[3\], and the environment's \[2\]"),
        (
            {"masks": [[1, 1], [0, 1]]},
            {},
            "at step 1 of an episode it takes an action that its mask forbids",
        ),
        (
            {"observations": np.ones((2, 1, 2, 2))},
            {"observations": [ObservationSpec("x", (1, 2, 2), "image", "uint8")]},
            "is float32, and the environment's is uint8",
        ),
    ],
)
def test_a_demonstration_that_does_not_fit_is_refused_with_both_shapes(
    build, columns, env, complaint
):
    save_demonstration("play", [episode(**columns)])
    message = f"The demonstration .*play does not fit this behavior: .*{complaint}"
    with pytest.raises(InputError, match=message):
        build(**env, behavioral_cloning={"demo_path": "play"})
