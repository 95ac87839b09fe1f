"""`sparring play --web`: a page on which a person plays the agent.

Start with `table.py`, which is one game, and `replies.py`, which decides what its player is told.
`lobby.py` holds the tables, and `venue.py` what they share. `app.py` has the routes, and
`server.py` listens. The page itself is in `static/`.

`scene.py` reads what a seat may see from the env, and `advice.py` gives hints. From the random play
of `samples.py`, `pieces.py` learns how to draw a grid, `clicks.py` which cells a move touches, and
`board.py` which way up it goes.
"""
