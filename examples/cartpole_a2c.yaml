# A2C balances a pole. Needs: pip install ./plugins/sparring-baselines
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 16

behaviors:
  cartpole:
    trainer_type: a2c
    hyperparameters:
      batch_size: 1024
      buffer_size: 1024
      learning_rate: 5e-3
      beta: 0.1
    network_settings:
      hidden_units: 64
      activation: tanh
      normalize: true
    max_steps: 150_000
    summary_freq: 25_000
