# cartpole.yaml with its episodes played by Ray actors. Needs the plugin sparring-ray.
collector:
  type: ray
  actors: 2
  # address: auto   # Joins the cluster that this machine is part of. Without it, a Ray is started here.

environment:
  type: gymnasium
  id: CartPole-v1
  copies: 8 # In each actor.

behaviors:
  cartpole:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      num_epoch: 6
      learning_rate: 1e-3
      beta: 1e-3
    network_settings:
      hidden_units: 64
      normalize: true
    max_steps: 100_000
    summary_freq: 10_000
