# SAC swings a pendulum up, with one continuous action and few steps.
environment:
  type: gymnasium
  id: Pendulum-v1
  copies: 8

behaviors:
  pendulum:
    trainer_type: sac
    hyperparameters:
      batch_size: 128
      buffer_init_steps: 2_000
      steps_per_update: 3
      learning_rate: 3e-3
      learning_rate_schedule: linear
      tau: 0.03
    network_settings:
      hidden_units: 128
      normalize: true
    time_horizon: 32
    max_steps: 20_000
    summary_freq: 2_000
