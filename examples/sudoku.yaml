# A network learns sudoku from generated puzzles and from its own unfinished grids. Needs plugins/sparring-sudoku.
behaviors:
  sudoku:
    trainer_type: sudoku
    hyperparameters:
      # puzzles: sudoku.csv  # To train on a file instead.
      batch_size: 16
      learning_rate: 3e-3
    network_settings:
      hidden_units: 32
      num_layers: 10
    max_steps: 60_000
    summary_freq: 4_000
    checkpoint_interval: 10_000
    evaluation:
      interval: 20_000
