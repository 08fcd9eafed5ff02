"""The errors that stego raises on purpose, each with its exit status."""


class StegoError(Exception):
    """A job failed. The message is complete, and is shown without a traceback."""

    exit_status = 3


class InputError(StegoError, ValueError):
    """A setting, argument or file is wrong. The message names it and the way out."""

    exit_status = 2


class NothingFound(StegoError):
    """The photo holds no secret that the model can read."""

    exit_status = 1
