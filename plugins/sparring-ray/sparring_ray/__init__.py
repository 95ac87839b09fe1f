"""Collecting experience and running sweeps on Ray."""
