# SAC swings a pendulum up, with one continuous action and few steps.
environment:
  type: gymnasium
  id: Pendulum-v1
  copies: 4

behaviors:
  pendulum:
    trainer_type: sac
    hyperparameters:
      batch_size: 256
      buffer_size: 20_000
      buffer_init_steps: 500
      steps_per_update: 2
      learning_rate: 3e-3
      learning_rate_schedule: linear
      tau: 0.02
      init_entcoef: 0.2
    network_settings:
      hidden_units: 64
      activation: relu
    reward_signals:
      extrinsic: {gamma: 0.98}
    max_steps: 12_000
    summary_freq: 2_000
