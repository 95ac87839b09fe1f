# The pole starts under low gravity, where it is slow to fall. Gravity rises whenever the agent has learned to hold it.
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 16

behaviors:
  cartpole:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      num_epoch: 4
      learning_rate: 1e-3
      beta: 1e-3
    network_settings:
      hidden_units: 64
      normalize: true
    max_steps: 50_000
    summary_freq: 5_000

environment_parameters:
  gravity:  # An attribute of Gymnasium's CartPole.
    curriculum:
      - name: mars
        value: 3.7
        completion_criteria: {behavior: cartpole, threshold: 100, min_lesson_length: 20}
      - name: mixed
        value:
          sampler_type: uniform
          sampler_parameters: {min_value: 3.7, max_value: 9.8}
        completion_criteria: {behavior: cartpole, threshold: 200, min_lesson_length: 20}
      - name: earth
        value: 9.8
