"""Learning from demonstrations.

Start reading at `expert.py`, which turns demonstrations into a rollout. `cloning.py` trains a
policy on that directly, and `gail.py` is a reward signal that pays for resembling it.
"""
