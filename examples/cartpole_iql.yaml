# IQL, from the sparring-baselines plugin, learns to balance a pole without playing.
# The environment gives the spaces, and is where the policy is scored.
environment:
  type: gymnasium
  id: CartPole-v1

behaviors:
  cartpole:
    trainer_type: iql
    hyperparameters:
      dataset: cartpole_demo.safetensors  # Or a Minari dataset's id or folder.
      learning_rate: 1e-3
      learning_rate_schedule: linear
    network_settings:
      hidden_units: 64
      normalize: true
    max_steps: 2_000  # Gradient steps.
    summary_freq: 500
    evaluation: {interval: 500, episodes: 10}
