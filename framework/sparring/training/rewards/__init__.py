"""Reward signals: what a behavior is paid for, whether by the env or by a network.

Start reading at `signals.py`, which has the base class and a behavior's set of signals.
`reward_model.py` is the base of those that train a network, and `novelty.py` has two that pay for
exploring. GAIL is a reward signal too, and lives in `imitation`.
"""
