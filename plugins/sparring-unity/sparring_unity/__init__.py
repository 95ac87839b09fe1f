"""Train Unity ML-Agents scenes with Sparring."""
