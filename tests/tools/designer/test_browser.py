"""Whole games on the page, in Chromium."""

import contextlib
import json
import os
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from sparring.tools.play.live_game import PlayOptions
from sparring.tools.play.web.server import open_server

BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs chromium on PATH, or in CHROMIUM")

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
NO_PAUSES = "const later = setTimeout; window.setTimeout = (task) => later(task);"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=FLAGS)


@pytest.fixture
def open_page(browser, run_of, registry):
    faults = []
    with contextlib.ExitStack() as stack:

        def open_page(game, width=1100, on_response=None, **args):
            unused = {"seat": None, "opponent": None, "games": 1, "deterministic": None}
            options = PlayOptions(source=run_of(game, **args), seed=0, **unused)
            server = stack.enter_context(open_server(options, registry, 0))
            assert server.socket.getsockname()[0] == "127.0.0.1"
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)

            address = f"http://127.0.0.1:{server.port}/"
            tabs = stack.enter_context(
                browser.new_context(viewport={"width": width, "height": 700})
            )
            tabs.add_init_script(NO_PAUSES)
            tabs.on("weberror", lambda fault: faults.append(fault.error))
            tabs.on("request", lambda each: each.url.startswith(address) or faults.append(each.url))
            if on_response:
                tabs.on("response", on_response)
            page = tabs.new_page()
            page.goto(address)
            assert has_the_move(page)
            return page

        yield open_page
    assert faults == []


def has_the_move(page):
    expect(page.locator("#status")).to_have_text(re.compile("Your turn|win|lose|draw"))
    return page.inner_text("#status") == "Your turn."


def history(page):
    return page.locator("#history li").all_inner_texts()


def make_move(page, act):
    made = len(history(page))
    act()
    expect(page.locator("#history li").nth(made)).to_be_attached()


def finish(page, move):
    while has_the_move(page):
        make_move(page, move)


def press_first_move(page):
    return page.locator("#moves button").first.click


def test_a_board_game_is_played_by_clicking_on_its_own_picture(open_page):
    page = open_page("game:breakthrough:Breakthrough", size=5)
    cells = page.locator("#board button")
    cells.nth(15).click()
    assert page.locator("#moves button").all_inner_texts() == ["a2a3", "a2b3"]
    make_move(page, cells.nth(11).click)
    assert history(page)[0] == "You: a2b3"

    def move():
        page.locator("#board .live").first.click()
        page.locator("#board .live").first.click()

    finish(page, move)
    assert page.inner_text("#status") in ("You win.", "You lose.")


def test_a_dice_game_has_hints_undo_and_a_record_at_a_phones_width(open_page):
    page = open_page("game:pig:Pig", width=340, goal=15)
    page.click("#hint")
    expect(page.locator("#value")).to_contain_text("would play roll. It expects a return of")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    finish(page, press_first_move(page))

    with page.expect_download() as saving:
        page.click("#save")
    record = json.loads(saving.value.path().read_text())
    assert len(record["moves"]) == len(history(page))
    assert page.inner_text("#status") == ("You win." if record["returns"][0] > 0 else "You lose.")
    page.click("#undo")
    expect(page.locator("#status")).to_have_text("Your turn.")
    assert len(history(page)) < len(record["moves"])


def test_no_reply_to_the_browser_names_a_card_before_it_is_dealt_to_you_or_played(open_page):
    responses = []
    page = open_page("game:oh_hell:OhHell", on_response=responses.append)
    hand = page.inner_text("#text").split("Your hand:")[1].split()
    assert page.is_hidden("#undo")
    page.check("#analyze")
    finish(page, press_first_move(page))
    assert len(history(page)) == 24

    known = set(hand)
    replies = [response.json() for response in responses if "/api/games" in response.url]
    assert len(replies) > 24
    for reply in replies:
        known |= {move["name"] for move in reply.get("history", ())}
        assert set(re.findall(r"\b[9TJQKA][cdhs]\b", json.dumps(reply))) <= known


def test_an_openspiel_game_is_played_by_keyboard_alone(open_page):
    page = open_page("openspiel:tic_tac_toe")
    for key in ("Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    make_move(page, lambda: page.keyboard.press("Enter"))
    assert history(page)[0] == "You: x(1,1)"
    assert has_the_move(page)
    page.keyboard.press("u")
    expect(page.locator("#history li")).to_have_count(0)

    page.keyboard.press("Tab")  # From the board to the names of the moves.
    finish(page, lambda: page.keyboard.press("Enter"))
    assert page.locator("#board .piece").count() == len(history(page))


def test_a_game_survives_a_reload_and_each_tab_has_its_own(open_page):
    page = open_page("openspiel:tic_tac_toe")
    make_move(page, press_first_move(page))
    assert has_the_move(page)
    played = history(page)
    page.reload()
    assert has_the_move(page)
    assert history(page) == played

    with page.expect_popup() as opening:  # This copies the tab's storage, as duplicating does.
        page.evaluate("() => { window.open(location.href); }")
    twin = opening.value
    assert has_the_move(twin)
    assert history(twin) == []
    twin.select_option("#seat", "1")
    twin.click("#start")
    expect(twin.locator("#history li")).to_have_text([re.compile("player_0: ")])

    page.reload()
    assert has_the_move(page)
    assert history(page) == played


def test_a_games_text_stays_text(open_page):
    from parlour import MARKUP

    page = open_page("game:parlour:Marked")
    page.check("#analyze")
    finish(page, press_first_move(page))
    assert page.inner_text("#text") == MARKUP
    assert history(page)[0] == f"You: {MARKUP}0"
    assert page.locator("img").count() == 1  # The page's own, for a picture.
