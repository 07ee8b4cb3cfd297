"""The errors that users are meant to read: one line that names the thing, the cause and the remedy."""


class SordinoError(Exception):
    """An input, model or output could not be used. The command exits with status 1."""


class UsageError(SordinoError, ValueError):
    """The call itself is wrong: a bad option or argument. The command exits with status 2."""


class SordinoWarning(UserWarning):
    """Part of a request could not be met, and the rest went ahead."""
