"""Telling the user when a run is not learning.

Start reading at `watcher.py`, which decides what is said and when. `evidence.py` is what it
remembers of each trainer, `history.py` the scores in that, `random_play.py` the yardstick that it
falls back on, and `advice.py` the words.
"""
