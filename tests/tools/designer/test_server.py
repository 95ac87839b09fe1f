"""What the server answers, without a browser."""

import base64
import io
import json
import re
import socket

import numpy as np
import pytest
from PIL import Image

PILE = "game:parlour:Pile"


def pixels(position):
    return np.array(Image.open(io.BytesIO(base64.b64decode(position["picture"].split(",")[1]))))


@pytest.mark.parametrize("seat", [0, 2])
def test_no_reply_in_a_card_game_has_a_hidden_card(visit, seat):
    visitor = visit("game:oh_hell:OhHell", seat)
    game = visitor.table.scene.env.games[0].game
    dealt = set(game.hands[seat])
    while not visitor.position["result"]:
        visitor.post("advice")
        assert visitor.post("undo").status_code == 409
        assert visitor.client.get(f"{visitor.path}/record").status_code == 409

        known = dealt.union(*game.played)
        named = set(re.findall(r"\b[9TJQKA][cdhs]\b", json.dumps(visitor.replies)))
        assert set(map(game.action_name, dealt)) <= named <= set(map(game.action_name, known))
        if visitor.position["moves"]:
            visitor.move(visitor.position["moves"][0]["name"])
        else:
            visitor.post("advance")
    assert len(visitor.client.get(f"{visitor.path}/record").json["moves"]) == 24


def test_hints_and_positions_do_not_change_with_the_others_cards(visit):
    visitor = visit("game:oh_hell:OhHell")
    before = visitor.post("advice").json, visitor.client.get(visitor.path).json
    hands = visitor.table.scene.env.games[0].game.hands
    hands[1:] = hands[:0:-1]
    assert (visitor.post("advice").json, visitor.client.get(visitor.path).json) == before
    assert before[0]["value"] is not None


def test_secret_moves_and_a_watchers_picture_and_text_are_not_sent(visit):
    visitor = visit("game:parlour:Secret", seat=1)
    assert (visitor.position["history"], visitor.position["version"]) == ([], 0)
    visitor.finish()
    assert [move["seat"] for move in visitor.position["history"]] == [1, 1]
    assert "All numbers" not in json.dumps(visitor.replies)
    assert {reply["picture"] for reply in visitor.replies} == {None}
    assert visitor.position["text"].startswith("observation: [4 ")


def test_a_picture_and_a_text_that_take_the_seat_are_shown(visit):
    visitor = visit("game:parlour:SecretWithViews", seat=1)
    visitor.move("2")
    assert visitor.position["text"] == "Yours: [2]"
    assert (pixels(visitor.position) == 101).all()


def test_an_agent_with_memory_gives_hints_without_a_value(visit):
    visitor = visit("game:parlour:Secret", memory=True)
    visitor.move("1")
    advice = visitor.post("advice").json
    assert advice["value"] is None
    assert sum(move["share"] for move in advice["moves"]) == pytest.approx(1)


def test_a_simultaneous_move_is_told_only_after_yours(visit):
    visitor = visit("openspiel:matrix_rps", seat=1)
    assert visitor.position["history"] == []
    visitor.move("Paper")
    verdicts = {"Rock": "You win.", "Paper": "A draw.", "Scissors": "You lose."}
    assert visitor.position["result"]["verdict"] == verdicts[visitor.position["history"][0]["name"]]


def test_a_games_fault_goes_to_the_terminal_alone(visit, monkeypatch, caplog):
    visitor = visit("game:parlour:Brittle", seat=1)
    monkeypatch.setattr("parlour.Brittle.breaks", True)
    response = visitor.move("0")
    assert response.status_code == 500
    assert "All numbers" not in response.text
    assert "All numbers" in caplog.text


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("move", {"action": 3}, 409),
        ("move", {"action": -1}, 409),
        ("move", {"action": 0, "version": 0}, 409),
        ("move", {"action": "0"}, 400),
        ("move", {"action": True}, 400),
        ("move", {"action": 0, "padding": "x" * 2000}, 413),
        ("advance", {}, 409),
        ("undo", {"version": 1}, 409),
    ],
)
def test_an_illegal_or_stale_request_is_refused_and_the_game_is_kept(visit, route, body, status):
    visitor = visit(PILE)
    visitor.move("one")
    visitor.wait()
    response = visitor.post(route, **body)
    assert (response.status_code, list(response.json)) == (status, ["error"])
    assert visitor.client.get(visitor.path).json == visitor.position


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.invalid"}, 400),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://localhost:81"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_other_hosts_and_origins_are_refused(visit, headers, status):
    visitor = visit(PILE)
    assert visitor.client.get(visitor.path, headers=headers).status_code == status
    assert visitor.client.delete(visitor.path, headers=headers).status_code == status
    assert visitor.client.get(visitor.path).status_code == (404 if status == 200 else 200)


def test_a_hint_is_the_winning_move_with_its_value(visit):
    advice = visit(PILE, taught=True).post("advice").json
    assert (advice["moves"][0]["action"], advice["value"]) == (0, 1)


@pytest.mark.parametrize(
    "game", ["game:pig:Pig", "openspiel:tic_tac_toe", "pettingzoo:parlour:Count"]
)
def test_undo_goes_back_through_a_finished_game_to_its_start(visit, game):
    visitor = visit(game, **({"goal": 10} if "pig" in game else {}))
    start = visitor.client.get(visitor.path).json
    visitor.finish()
    while visitor.position["can_undo"]:
        visitor.post("undo")
    assert visitor.position == {**start, "version": visitor.position["version"]}
    visitor.finish()
    assert visitor.position["result"]


def test_a_record_has_the_seed_only_after_the_end(visit):
    visitor = visit(PILE)
    assert visitor.client.get(f"{visitor.path}/record").json["seed"] is None
    visitor.move("resign")
    record = visitor.client.get(f"{visitor.path}/record").json
    assert record["moves"] == [{"seat": 0, "action": 2, "name": "resign"}]
    assert (record["version"], record["returns"], record["seed"]) == (
        1,
        [-1, 1],
        visitor.table.seed,
    )


def test_the_game_that_has_been_idle_the_longest_makes_room(visit, monkeypatch):
    monkeypatch.setattr("sparring.tools.play.web.lobby.MOST_TABLES", 2)
    visitor = visit(PILE)
    idle = visitor.client.post("/api/games", json={"seat": 0, "level": 5}).json["name"]
    visitor.move("one")
    visitor.client.post("/api/games", json={"seat": 0, "level": 5})
    assert visitor.client.get(f"/api/games/{idle}").status_code == 404
    assert visitor.client.get(visitor.path).status_code == 200


def test_a_port_that_is_taken_is_one_message(command, run_of):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"--port {port}" in command("play", run_of(PILE), "--web", "--port", port, status=2)


@pytest.mark.parametrize(
    "flags",
    [
        "--web --games 2",
        "--web --opponent random",
        "--web --seconds 1",
        "--port 80",
        "--level 2 --deterministic",
    ],
)
def test_a_flag_without_effect_is_refused(command, flags):
    assert "has no effect" in command("play", "run", *flags.split(), status=2)
