# SAC steers a point to a goal in six dimensions, and is paid only there. It learns from the goals
# that it reaches by accident. With `replay: uniform` it is hardly ever paid, and learns nothing.
environment:
  type: gymnasium
  id: sparring.testing:Target
  copies: 8

behaviors:
  point:
    trainer_type: sac
    hyperparameters:
      replay: hindsight
      batch_size: 256
      buffer_size: 100_000
      buffer_init_steps: 1_000
      steps_per_update: 4
      learning_rate: 2e-3
      learning_rate_schedule: linear
      init_entcoef: 0.01
      tau: 0.05
    network_settings:
      hidden_units: 128
      goal_conditioning_type: none  # The goal is an input like any other.
    reward_signals:
      extrinsic: {gamma: 0.9}
    max_steps: 40_000
    summary_freq: 4_000
