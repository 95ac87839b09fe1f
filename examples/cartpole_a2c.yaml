# A2C balances a pole. Needs: pip install ./plugins/sparring-baselines
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 16

behaviors:
  cartpole:
    trainer_type: a2c
    hyperparameters:
      batch_size: 512
      buffer_size: 512
      learning_rate: 5e-3
      beta: 1e-2
    network_settings:
      hidden_units: 64
      activation: tanh
      normalize: true
    reward_signals:
      extrinsic: {gamma: 0.98}
    max_steps: 80_000
    summary_freq: 10_000
