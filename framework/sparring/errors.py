"""The failures that the command line reports as one message, without a traceback."""


class SparringError(Exception):
    """A run cannot go on, and the message says why. Exit status 1."""


class InputError(SparringError):
    """Something that the user gave is at fault. Exit status 2."""


class TrainerConfigError(InputError):
    """A config, a flag or a plugin that they call for is wrong or missing."""


class CheckpointError(InputError):
    """A stored file is missing, damaged, too new or does not fit."""


class EnvError(SparringError):
    """An environment broke its contract, crashed or hung."""
