"""The failures that the command line reports as one message, without a traceback."""


class SparringError(Exception):
    """A run cannot go on, and the message says why. The command's exit status is 1."""


class InputError(SparringError):
    """Something that the user gave is at fault. The command's exit status is 2."""


class TrainerConfigError(InputError):
    """A config or a flag is wrong, or a plugin that it calls for is missing.

    A component raises this while it is built, to refuse settings that it cannot honour.
    """


class CheckpointError(InputError):
    """A stored file is missing, damaged or too new, or does not fit what it is loaded into."""


class EnvError(SparringError):
    """An environment broke its contract, crashed or hung."""
