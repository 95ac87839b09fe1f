# Magnetic mirror descent settles near uniform play. With `--set behaviors.player.trainer_type=ppo` the same run
# chases its own tail from rock to paper to scissors, and warns that it is going in circles.
environment:
  type: openspiel
  id: matrix_rps
  copies: 256

behaviors:
  player:
    trainer_type: mmd
    hyperparameters:
      batch_size: 256
      buffer_size: 1024
      learning_rate: 1e-3
    network_settings:
      hidden_units: 64
    max_steps: 150_000
    summary_freq: 15_000
    self_play:
      matchmaker: latest
