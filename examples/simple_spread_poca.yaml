# Three agents share one policy and learn to cover three landmarks without colliding. Random play gets about -27.
environment:
  type: pettingzoo
  id: mpe/simple_spread-v4
  copies: 32

behaviors:
  agent:
    trainer_type: poca
    hyperparameters:
      batch_size: 400
      buffer_size: 2400
      num_epoch: 4
      learning_rate: 6e-3
      lambd: 0.5  # Leans on the critic, which sees the whole group and so has little left to guess.
      beta: 0.01
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      extrinsic: {gamma: 0.8}
    max_steps: 200_000
    summary_freq: 20_000
