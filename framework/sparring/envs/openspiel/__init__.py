from sparring.envs.openspiel.adapter import as_policy

__all__ = ["as_policy"]
