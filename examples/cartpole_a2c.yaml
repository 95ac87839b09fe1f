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
      beta: 1e-3
    network_settings:
      hidden_units: 64
      normalize: true
    max_steps: 100_000
    summary_freq: 10_000
