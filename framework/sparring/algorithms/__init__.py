"""The built-in algorithms: PPO, MMD, POCA, SAC and AlphaZero. They use only the public API.

Start reading at `ppo.py`, or at `sac.py` for one that learns from a replay buffer. `plugin.py`
has the hyperparameters of all, and registers them.
"""
