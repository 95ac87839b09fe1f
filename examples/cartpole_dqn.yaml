# Double DQN with a dueling head balances a pole. Needs: pip install ./plugins/sparring-baselines
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 32

behaviors:
  cartpole:
    trainer_type: dqn
    hyperparameters:
      batch_size: 256
      buffer_size: 200_000
      buffer_init_steps: 4_000
      steps_per_update: 20
      learning_rate: 2e-3
      learning_rate_schedule: linear
      tau: 0.1
      n_step: 3
      exploration_initial_eps: 1.0
      exploration_final_eps: 0.15
      exploration_steps: 30_000
    network_settings:
      hidden_units: 64
      normalize: true
      value_head: {type: dueling}
    reward_signals:
      extrinsic: {gamma: 0.995}  # Far-sighted enough to mind a slow drift off the track.
    time_horizon: 160
    max_steps: 140_000
    summary_freq: 20_000
