# Convolutions over a 7 x 7 view find the gap in a wall of lava. Needs MiniGrid, from the `examples` extra.
# The goal pays up to 1, less for each step taken, and lava ends the episode with nothing.
# The control, which knows only which way it faces:
#   --set 'environment.wrappers=[{id: FilterObservation, args: {filter_keys: [direction]}}]'
#   --set environment.observations=null
#   --set behaviors.agent.network_settings.vis_encode_type=simple
environment:
  type: gymnasium
  id: minigrid:MiniGrid-LavaGapS5-v0
  observations:
    image: {scale: 0.25}  # Its cells hold codes from 0 to 10.

behaviors:
  agent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 512
      learning_rate: 2e-3
      beta: 0.02
      shared_critic: true
    network_settings:
      hidden_units: 64
      num_layers: 1
      vis_encode_type: {type: board, channels: 16, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
    max_steps: 40_000
    summary_freq: 4_000
