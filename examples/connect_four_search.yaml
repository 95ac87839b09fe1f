# Connect Four by AlphaZero, on OpenSpiel's rules. Measure the result with search:
#   sparring tournament mcts:1000 results/RUN --simulations 600
environment:
  type: openspiel
  id: connect_four
  args: {egocentric_obs_tensor: true}  # The board as the mover sees it.
  copies: 768

behaviors:
  player:
    trainer_type: alphazero
    hyperparameters:
      simulations: 16
      workers: 2
      batch_size: 512
      buffer_size: 200_000
    network_settings:
      # Every line of four lies in some 4 x 4 window.
      vis_encode_type: {type: board, channels: 80, kernel_size: 4, num_layers: 1, padding: false, dense: false}
      hidden_layers: [224, 128]
      layer_norm: true
      activation: relu
    max_steps: 2.3e6
    summary_freq: 100_000
    keep_checkpoints: 2  # Each holds the buffer.
    self_play:
      matchmaker: latest
      opening_moves: 24  # Many, so that it also learns positions that good play never reaches.

torch_settings:
  threads: 1  # A second gains little here, and stalls learning on a busy machine.
