"""DQN, A2C and a dueling head, as a plugin of Sparring. They use only Sparring's public API.

Start reading at `plugin.py`, which declares the hyperparameters and registers all three. Then read
`a2c.py` for an algorithm that learns from fresh rollouts, or `dqn.py` for one that learns from a
replay buffer. `q_policy.py` holds DQN's policy and the actor that explores with it, and
`dueling.py` holds the head.
"""
