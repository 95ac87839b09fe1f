# Connect Four by self-play, measured against OpenSpiel's tree search as it goes. The agent itself never searches.
environment:
  type: openspiel
  id: connect_four
  args: {egocentric_obs_tensor: true}  # The board as the mover sees it.
  copies: 512

behaviors:
  player:
    trainer_type: ppo
    hyperparameters:
      batch_size: 512
      buffer_size: 8192
      num_epoch: 1
      learning_rate: 2e-3
      beta: 0.06
      beta_final: 0.02
      lambd: 0.7
      shared_critic: true
    network_settings:
      # One 4 x 4 window holds every line of four.
      vis_encode_type: {type: board, channels: 48, kernel_size: 4, num_layers: 1, padding: false}
      hidden_units: 128
      num_layers: 1
      activation: relu
    reward_signals:
      extrinsic: {gamma: 0.97}  # A quick win beats a slow one.
    max_steps: 4e6
    summary_freq: 250_000
    self_play:
      save_steps: 100_000
      swap_steps: 4000
      play_against_latest_model_ratio: 0.8
      max_opponents: 1
      opening_moves: 6
      anchors: [random, "mcts:100"]
      measure_steps: 500_000
      measure_games: 100
