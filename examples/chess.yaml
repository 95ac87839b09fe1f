# A transformer learns to predict chess moves. Needs: pip install ./plugins/sparring-chess
# Give it real games with --set behaviors.chess.hyperparameters.games=FILE_OR_FOLDER, or it generates a few.
behaviors:
  chess:
    trainer_type: chess
    hyperparameters:
      move_head: from_to  # Or move_classes.
      num_heads: 2
      batch_size: 64
      learning_rate: 6e-3
      learning_rate_schedule: inverse_sqrt
      warmup_steps: 20_000
      label_smoothing: 0.05
    network_settings:
      hidden_units: 48
      num_layers: 2
    max_steps: 240_000  # Positions.
    summary_freq: 20_000
    checkpoint_interval: 10_000
    average_last: 5  # Writes chess/average.safetensors in the run folder.
