# A2C balances a pole. Needs: pip install ./plugins/sparring-baselines
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 16

behaviors:
  cartpole:
    trainer_type: a2c
    hyperparameters:
      batch_size: 256
      buffer_size: 256
      learning_rate: 3e-3
      beta: 0.1
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      extrinsic: {gamma: 0.995}  # Far-sighted enough to mind a slow drift off the track.
    max_steps: 150_000
    summary_freq: 25_000
