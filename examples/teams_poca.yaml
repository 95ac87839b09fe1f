# One of two teammates must give itself up, so that the other is paid. MA-POCA learns to; with `ppo` neither leaves.
environment:
  type: pettingzoo
  id: sparring.testing:Teams
  copies: 16

behaviors:
  agent:
    trainer_type: poca
    hyperparameters:
      batch_size: 256
      buffer_size: 1024
      learning_rate: 1e-3
    network_settings:
      hidden_units: 32
    max_steps: 20_000
    summary_freq: 4_000
