# Asymmetric self-play: three slow chasers against one fast runner. The two behaviors take turns to learn.
environment:
  type: pettingzoo
  id: mpe/simple_tag-v4
  copies: 32

default_settings:
  trainer_type: ppo
  hyperparameters:
    normalize_returns: false  # These settings were chosen in the units that `strength` gives below.
    batch_size: 256
    buffer_size: 2048
    num_epoch: 6
    learning_rate: 2e-3
    lambd: 0.9
  network_settings:
    hidden_units: 64
    num_layers: 1
    activation: relu
  reward_signals:
    extrinsic: {gamma: 0.95, strength: 0.1}

behaviors:
  adversary:  # Three agents share these steps, and they are paid only for a rare catch.
    max_steps: 360_000
    summary_freq: 40_000
    self_play:
      save_steps: 200_000
      team_change: 180_000
      # A runner that meets only good chasers learns to flee the field, which costs it points against all others.
      play_against_latest_model_ratio: 0.1
      opponents: [random]
  agent:
    network_settings: {normalize: true, num_layers: 2}
    reward_signals:
      extrinsic: {gamma: 0.9}
    max_steps: 80_000
    summary_freq: 10_000
    self_play: {save_steps: 10_000, team_change: 40_000}
