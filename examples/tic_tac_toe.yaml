# PPO learns tic-tac-toe by self-play, until no line of play beats it.
environment:
  type: openspiel
  id: tic_tac_toe
  copies: 256

behaviors:
  player:
    trainer_type: ppo
    hyperparameters:
      batch_size: 512
      buffer_size: 4096
      num_epoch: 2
      learning_rate: 5e-3
      # A high entropy weight keeps both sides making mistakes, so that the agent also learns to answer those.
      beta: 0.3
      beta_final: 0.1
      lambd: 0.6
      shared_critic: true
    network_settings:
      hidden_units: 128
      activation: relu
    reward_signals:
      extrinsic: {gamma: 1.0}
    max_steps: 1.2e6
    summary_freq: 100_000
    self_play:
      save_steps: 50_000
      play_against_latest_model_ratio: 0.8
      opening_moves: 4  # Random ones, so that it also meets the positions that good play avoids.
