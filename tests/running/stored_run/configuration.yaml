environment:
  type: pettingzoo
  id: sparring.testing:Duel
  copies: 3
  args: {}
  observations: {}
  wrappers: []
  api: null
  agents: {}
default_settings: null
behaviors:
  player:
    trainer_type: ppo
    hyperparameters:
      batch_size: 64
      buffer_size: 250
      learning_rate: 0.03
      beta: 0.005
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
      learning_rate_schedule: constant
      beta_schedule: constant
      epsilon_schedule: constant
      beta_final: 1.0e-05
      normalize_advantages: true
      max_grad_norm: null
      shared_critic: false
    network_settings:
      normalize: true
      hidden_units: 8
      num_layers: 1
      vis_encode_type: simple
      memory: null
      goal_conditioning_type: hyper
      deterministic: false
      activation: swish
      initialization: kaiming
      vector_encoder: flat
      entity_encoder:
        type: attention
        embedding_size: 128
        num_heads: 4
      value_head: linear
      policy_head: linear
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
        network_settings:
          normalize: false
          hidden_units: 128
          num_layers: 2
          vis_encode_type: simple
          memory: null
          goal_conditioning_type: hyper
          deterministic: false
          activation: swish
          initialization: kaiming
          vector_encoder: flat
          entity_encoder:
            type: attention
            embedding_size: 128
            num_heads: 4
          value_head: linear
          policy_head: linear
    max_steps: 4000
    time_horizon: 64
    summary_freq: 1000
    checkpoint_interval: 2000
    keep_checkpoints: 2
    even_checkpoints: false
    init_path: null
    threaded: false
    self_play:
      save_steps: 1000
      team_change: 5000
      swap_steps: 200
      window: 2
      play_against_latest_model_ratio: 0.5
      initial_elo: 1200.0
      matchmaker: window
      max_opponents: 4
      opponents: []
      exploiters: 0
      opening_moves: 0
      anchors: null
      measure_steps: 2000
      measure_games: 8
      exploitability: null
    behavioral_cloning: null
    evaluation:
      interval: 2000
      episodes: 4
    average_last: 2
environment_parameters: null
env_settings:
  env_path: null
  env_args: null
  base_port: 5005
  num_envs: 1
  num_areas: 1
  timeout_wait: 60
  seed: 1
  max_lifetime_restarts: 10
  restarts_rate_limit_n: 1
  restarts_rate_limit_period_s: 60
engine_settings:
  width: 84
  height: 84
  quality_level: 5
  time_scale: 20.0
  target_frame_rate: -1
  capture_frame_rate: 60
  no_graphics: false
  no_graphics_monitor: false
checkpoint_settings:
  run_id: stored_run
  initialize_from: null
  initialize_partial: false
  load_model: false
  resume: false
  force: false
  train_model: false
  inference: false
  results_dir: results
torch_settings:
  device: null
  threads: null
stats_writers:
- progress
- tensorboard
- jsonl
debug: false
