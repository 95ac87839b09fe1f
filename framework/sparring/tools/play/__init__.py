"""`sparring play`: one copy of a run's game, shown move by move.

Start reading at `modes.py`, which has the command's three uses: to take a seat, to watch, and to
save a GIF. Each drives the `LiveGame` of `live_game.py`. `text_view.py` puts a position into words,
as far as `openness.py` allows. `human.py` reads a person's moves from the terminal, and
`animation.py` writes the GIF. `web/` is the page of `--web`, which shares `seats.py`.
"""
