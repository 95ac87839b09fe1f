# Learns CartPole by looking like five recorded episodes. The env's reward is shown, and never learned from.
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 16

behaviors:
  cartpole:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      num_epoch: 4
      learning_rate: 2e-3
      beta: 1e-2
      lambd: 0.98
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      gail:
        demo_path: cartpole_demo.safetensors
        gamma: 0.995  # A drifting cart takes hundreds of steps to leave the track.
        use_actions: true
        network_settings: {hidden_units: 32}
    time_horizon: 128
    max_steps: 60_000
    summary_freq: 10_000
