# The manual as a site. `mkdocs build --strict` writes it to site/, and `mkdocs serve` previews it.
site_name: Sparring
site_description: A reinforcement-learning trainer with self-play and plugins
use_directory_urls: false  # So that the built site also opens from the disk.

theme:
  name: material
  font: false  # Web fonts would be fetched from the network.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [framework]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - Tutorials:
      - tutorials/getting-started.md
      - tutorials/own-env.md
      - tutorials/own-game.md
      - tutorials/self-play.md
      - tutorials/plugin.md
      - tutorials/by-hand.md
  - How-to guides:
      - how-to/python.md
      - how-to/stable-baselines3.md
      - how-to/environments.md
      - how-to/mujoco.md
      - how-to/atari.md
      - how-to/curricula.md
      - how-to/unity.md
      - how-to/networks.md
      - how-to/rewards.md
      - how-to/imitation.md
      - how-to/replays.md
      - how-to/self-play.md
      - how-to/card-games.md
      - how-to/balance.md
      - how-to/runs.md
      - how-to/not-learning.md
      - how-to/report.md
      - how-to/export.md
      - how-to/sweeps.md
      - how-to/speed.md
      - how-to/ray.md
      - how-to/learners.md
      - how-to/plugins.md
  - Reference:
      - reference/keys.md
      - reference/commands.md
      - reference/algorithms.md
      - reference/environments.md
      - reference/games.md
      - reference/batched.md
      - reference/page.md
      - reference/networks.md
      - reference/self-play.md
      - reference/run-folder.md
      - reference/plugins.md
      - Python API:
          - reference/api/index.md
          - reference/api/sparring.md
          - reference/api/config.md
          - reference/api/envs.md
          - reference/api/envs.openspiel.md
          - reference/api/errors.md
          - reference/api/experience.md
          - reference/api/games.md
          - reference/api/hooks.md
          - reference/api/nn.md
          - reference/api/running.md
          - reference/api/search.md
          - reference/api/seeds.md
          - reference/api/selfplay.md
          - reference/api/specs.md
          - reference/api/stats.md
          - reference/api/storage.md
          - reference/api/sweep.md
          - reference/api/testing.md
          - reference/api/training.md
  - Explanation:
      - explanation/starters.md
      - explanation/self-play.md
      - explanation/search.md
      - explanation/hidden-information.md
      - explanation/balance.md
      - explanation/results.md
      - explanation/performance.md
      - explanation/fast-path.md
      - explanation/scaling.md
      - explanation/ml-agents.md
  - Development:
      - architecture.md
      - contributing.md
  - glossary.md
