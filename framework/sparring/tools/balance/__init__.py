"""`sparring balance`: whether a game's seats are fair, as far as a trained agent can tell.

Start with `command.py`, which says who plays how many games. `games.py` plays and records them,
`findings.py` turns the records into figures, and `comparison.py` sets variants side by side.
`wording.py` says what the figures mean.
"""
