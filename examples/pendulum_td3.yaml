# TD3, from the sparring-baselines plugin, swings a pendulum up.
environment:
  type: gymnasium
  id: Pendulum-v1
  copies: 8

behaviors:
  pendulum:
    trainer_type: td3
    hyperparameters:
      batch_size: 256
      buffer_init_steps: 2_000
      steps_per_update: 2
      learning_rate: 2e-3
      learning_rate_schedule: linear
      tau: 0.03
    network_settings:
      hidden_units: 128
      normalize: true
    reward_signals:
      extrinsic: {gamma: 0.98}
    max_steps: 30_000
    summary_freq: 3_000
