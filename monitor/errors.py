"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message says what, where and why."""


def describe(error: Exception) -> str:
    """The error for a person: a file's name and its trouble, with no error number."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
