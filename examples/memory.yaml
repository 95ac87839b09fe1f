# An LSTM carries a cue from the first of eight steps to the last. Perfect play scores 1, and guessing 0.5.
# The control, which can only guess:
#   --set behaviors.agent.network_settings.memory=null
environment:
  type: gymnasium
  id: sparring.testing:Memory
  copies: 32
  args: {length: 8}

behaviors:
  agent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 1024
      learning_rate: 5e-3
      shared_critic: true
    network_settings:
      hidden_units: 32
      num_layers: 1
      memory:
        memory_size: 64
        sequence_length: 16  # Gradients reach back this far, so it must span the cue and the answer.
    max_steps: 30_000
    summary_freq: 5_000
