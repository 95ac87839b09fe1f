# Asymmetric self-play: three slow chasers against one fast runner. The two behaviors take turns to learn.
environment:
  type: pettingzoo
  id: mpe/simple_tag-v4
  copies: 32

default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 256
    buffer_size: 2048
    num_epoch: 6
    learning_rate: 2e-3
  network_settings:
    hidden_units: 64
    normalize: true
  reward_signals:
    extrinsic: {gamma: 0.9, strength: 0.1}

behaviors:
  adversary:  # Three agents, so it takes three steps for each of the runner's.
    max_steps: 120_000
    summary_freq: 24_000
    self_play: {save_steps: 12_000, team_change: 24_000}
  agent:
    max_steps: 40_000
    summary_freq: 8_000
    self_play: {save_steps: 4_000, team_change: 8_000}
