# PPO lands a rocket. Needs Box2D, which the `examples` extra brings.
environment:
  type: gymnasium
  id: LunarLander-v3
  copies: 32

behaviors:
  lander:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
      num_epoch: 6
      learning_rate: 1.5e-3
      beta: 0.01
      lambd: 0.97
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      extrinsic: {gamma: 0.997}
    time_horizon: 1000
    max_steps: 500_000
    summary_freq: 50_000
