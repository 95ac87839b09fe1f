# Learns CartPole from five recorded episodes alone.
# docs/how-to/imitation.md says how they were made.
environment:
  type: gymnasium
  id: CartPole-v1
  copies: 8

behaviors:
  cartpole:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 1024
      num_epoch: 1
      learning_rate: 2e-3
      beta: 0
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      extrinsic:
        strength: 0  # With no reward and no beta, cloning is all that moves the policy.
    behavioral_cloning:
      demo_path: cartpole_demo.safetensors
    max_steps: 20_000
    summary_freq: 4_000
