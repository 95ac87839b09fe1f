# Only the flag pays, and the engine costs, so plain PPO learns to stand still. Curiosity pays the car to explore.
environment:
  type: gymnasium
  id: MountainCarContinuous-v0
  copies: 8

behaviors:
  car:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      num_epoch: 4
      learning_rate: 2e-3
      beta: 1e-3
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      extrinsic:
        strength: 0.01  # Makes the flag worth 1.
      curiosity:
        strength: 0.1
        network_settings: {hidden_units: 32, normalize: true}
    max_steps: 32_000
    summary_freq: 8_000
