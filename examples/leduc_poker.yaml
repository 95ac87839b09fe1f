# Leduc poker by magnetic mirror descent. Watch Self-play/Exploitability: uniform play has 2.37, an equilibrium 0.
environment:
  type: openspiel
  id: leduc_poker
  copies: 1024

behaviors:
  player:
    trainer_type: mmd
    hyperparameters:
      batch_size: 2048
      buffer_size: 8192
      num_epoch: 1
      learning_rate: 2.5e-3
      lambd: 0.6
      # These weights are in chips, and a hand wins or loses up to 13.
      beta: 0.25
      beta_final: 0.09
      barrier_ratio: 0.2
      kl_weight: 0.5
      magnet_rate: 0.04
    network_settings:
      hidden_units: 128
      activation: relu
      initialization: orthogonal
    reward_signals:
      extrinsic: {gamma: 1.0}
    max_steps: 12e6
    summary_freq: 600_000
    checkpoint_interval: 2e6
    self_play:
      matchmaker: latest
      save_steps: 1e6
