# The pole starts long, which makes it slow to fall, and is shortened whenever the agent has learned to hold it.
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 16

behaviors:
  cartpole:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      num_epoch: 4
      learning_rate: 2e-3
      beta: 1e-3
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      extrinsic: {strength: 0.1}
    max_steps: 50_000
    summary_freq: 5_000

environment_parameters:
  length:  # An attribute of Gymnasium's CartPole: half the pole's length, 0.5 unless it is set.
    curriculum:
      - name: long
        value: 1.0
        completion_criteria: {behavior: cartpole, threshold: 100, min_lesson_length: 20}
      - name: mixed
        value:
          sampler_type: uniform
          sampler_parameters: {min_value: 0.5, max_value: 1.0}
        completion_criteria: {behavior: cartpole, threshold: 200, min_lesson_length: 20}
      - name: standard
        value: 0.5
