"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """Data, an option or a run directory cannot be used; the message names the cause.

    The binary prints the message and exits with status 2.
    """
