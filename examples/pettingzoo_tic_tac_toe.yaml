# Self-play in a PettingZoo game in which players take turns (the AEC interface).
environment:
  type: pettingzoo
  id: classic/tictactoe-v3
  copies: 32

behaviors:
  player:
    trainer_type: ppo
    hyperparameters:
      normalize_returns: false  # A win pays 1 already, and these settings were chosen in those units.
      batch_size: 256
      buffer_size: 1024
      learning_rate: 2e-3
      beta: 0.05
    network_settings:
      hidden_units: 64
    max_steps: 60_000
    summary_freq: 10_000
    self_play:
      save_steps: 5_000
