"""Five algorithms and a dueling head, as a plugin of Sparring. They use only its public API.

Start reading at `plugin.py`, which declares the hyperparameters and registers them all. Then read
`a2c.py` for an algorithm that learns from fresh rollouts, `td3.py`, `tqc.py` or `dqn.py` for one
that learns from a replay buffer, or `iql.py` for one that learns from a dataset. `q_policy.py`
holds DQN's policy and the actor that explores with it, `critics.py` the others' Q-networks, and
`dueling.py` the head.
"""
