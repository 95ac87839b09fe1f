# The goal changes what each observation calls for, and generates the weights of the last layer and of the value head.
# Gymnasium's `desired_goal` is a goal by default. Perfect play scores 1, and guessing 0.33.
# The control, with the goal as a plain input:
#   --set 'behaviors.agent.network_settings={goal_conditioning_type: none, value_head: linear}'
environment:
  type: gymnasium
  id: sparring.testing:Goals

behaviors:
  agent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 256
      learning_rate: 3e-3
    network_settings:
      hidden_units: 32
      num_layers: 1
      goal_conditioning_type: hyper
      value_head: {type: hyper, layer_size: 16}
    reward_signals:
      extrinsic: {gamma: 0.5}
    max_steps: 8_000
    summary_freq: 1_000
