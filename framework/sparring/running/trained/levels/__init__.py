"""Five levels of one trained agent, from a beginner to full strength.

Start with `level.py`, which says what makes a level weak. `players.py` has the actors that play so,
and `stored_game.py` builds them for a run. `calibration.py` spaces the levels by letting them play
the `matches.py`, and `record.py` keeps the result in the run's folder.
"""
