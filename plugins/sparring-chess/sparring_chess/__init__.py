"""A transformer that learns to predict chess moves, as a plugin of Sparring.

Start reading at `plugin.py`, which registers a trainer, two heads and a command, and go on to
`update` in `trainer.py`. The trainer gets its positions from `dataset.py`, and scores their moves
with `network.py`. `uci.py` and `match.py` play with a trained network.
"""
