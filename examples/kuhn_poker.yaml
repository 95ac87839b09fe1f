# Kuhn poker by magnetic mirror descent. Watch Self-play/Exploitability: uniform play has 0.458, an equilibrium 0.
environment:
  type: openspiel
  id: kuhn_poker
  copies: 1024

behaviors:
  player:
    trainer_type: mmd
    hyperparameters:
      batch_size: 1024
      buffer_size: 4096
      num_epoch: 1
      learning_rate: 3e-3
      beta: 0.05
      beta_final: 0.005
      kl_weight: 0.3
      magnet_rate: 0.05
    network_settings:
      hidden_units: 32
      activation: relu
      initialization: orthogonal
    reward_signals:
      extrinsic: {gamma: 1.0}
    max_steps: 1.5e6
    summary_freq: 75_000
    self_play:
      matchmaker: latest
      save_steps: 100_000
