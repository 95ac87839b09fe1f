"""Using what a run has stored: its config and trainers, its policy as an agent, and its score.

Start reading at `loading.py`.
"""
