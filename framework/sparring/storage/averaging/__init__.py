"""Averaging the weights of several checkpoints, whether Sparring or plain PyTorch wrote them.

Start with `average.py`. `sources.py` picks the files and sorts them by step, `mean.py` sums their
weights, and `torch_files.py` reads and writes plain PyTorch checkpoints.
"""
