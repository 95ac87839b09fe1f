# Double DQN with a dueling head balances a pole. Needs: pip install ./plugins/sparring-baselines
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 8

behaviors:
  cartpole:
    trainer_type: dqn
    hyperparameters:
      batch_size: 128
      buffer_size: 100_000
      buffer_init_steps: 2_000
      steps_per_update: 8
      learning_rate: 2e-3
      learning_rate_schedule: linear
      tau: 0.05
      exploration_initial_eps: 1.0
      exploration_final_eps: 0.1
    network_settings:
      hidden_units: 64
      normalize: true
      value_head: {type: dueling}
    max_steps: 60_000
    summary_freq: 10_000
