"""The built-in algorithms: PPO, MMD, POCA and SAC. They use only what any plugin may use.

Start reading at `ppo.py`, or at `sac.py` for one that learns from a replay buffer. `plugin.py`
has the hyperparameters of all four, and registers them.
"""
