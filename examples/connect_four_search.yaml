# Connect Four by AlphaZero, on OpenSpiel's rules. Play the result with search:
#   sparring tournament mcts:1000 results/RUN --simulations 600
environment:
  type: openspiel
  id: connect_four
  args: {egocentric_obs_tensor: true}  # The board as the mover sees it.
  copies: 512

behaviors:
  player:
    trainer_type: alphazero
    hyperparameters:
      simulations: 24
      workers: 2
    network_settings:
      # Every line of four lies in some 4 x 4 window.
      vis_encode_type: {type: board, channels: 64, kernel_size: 4, num_layers: 1, padding: false, dense: false}
      hidden_layers: [192, 128]
      activation: relu
    max_steps: 3e6
    summary_freq: 100_000
    self_play:
      matchmaker: latest
      opening_moves: 10
