# Attention finds the marked one of 2 to 6 entities and reads its colour. Perfect play scores 1, and guessing 0.5.
# The control, which reads the padded list as one vector and must learn each position apart:
#   --set behaviors.agent.network_settings.entity_encoder=flat
environment:
  type: gymnasium
  id: sparring.testing:Entities
  observations:
    observation: {capacity: 6}

behaviors:
  agent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 256
      learning_rate: 3e-3
      shared_critic: true
    network_settings:
      hidden_units: 32
      num_layers: 1
      entity_encoder: {type: attention, embedding_size: 32}
    reward_signals:
      extrinsic: {gamma: 0.5}
    max_steps: 5_000
    summary_freq: 1_000
