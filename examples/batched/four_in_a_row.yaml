# PPO learns a batched Connect Four by self-play. Run it in this folder, where the game's module is.
environment:
  type: batched
  id: four_in_a_row:FourInARow
  copies: 512

behaviors:
  player:
    trainer_type: ppo
    hyperparameters:
      batch_size: 1024
      buffer_size: 8192
      num_epoch: 2
      learning_rate: 3e-3
      beta: 0.05
      lambd: 0.7
      shared_critic: true
    network_settings:
      hidden_units: 128
      activation: relu
    reward_signals:
      extrinsic: {gamma: 1.0}
    max_steps: 1e6
    summary_freq: 100_000
    self_play:
      save_steps: 100_000
      play_against_latest_model_ratio: 0.8

torch_settings:
  threads: 1
