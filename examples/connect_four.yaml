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
      num_epoch: 3
      learning_rate: 5e-3
      beta: 0.08
      beta_final: 0.02
      lambd: 0.6
      shared_critic: true
      normalize_returns: false  # A win pays 1 already, and these settings were chosen in those units.
    network_settings:
      # Every line of four lies in some 4 x 4 window. The heads read the windows directly: dense layers in between
      # made threats much slower to learn.
      vis_encode_type: {type: board, channels: 96, kernel_size: 4, num_layers: 1, padding: false, dense: false}
      num_layers: 0
      activation: relu
    reward_signals:
      extrinsic: {gamma: 0.95}  # A quick win beats a slow one.
    max_steps: 6.5e6
    summary_freq: 250_000
    self_play:
      save_steps: 100_000
      swap_steps: 4000
      play_against_latest_model_ratio: 0.8
      max_opponents: 1
      opening_moves: 6
      anchors: [random, "mcts:100"]
      measure_steps: 500_000
      measure_games: 60
