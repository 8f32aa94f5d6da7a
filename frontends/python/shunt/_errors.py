"""Each error of shunt's is also the one that NumPy would raise."""

import builtins


class Error(Exception):
    """The base of every exception that shunt's library raises."""


class ValueError(Error, builtins.ValueError):
    pass


class TypeError(Error, builtins.TypeError):
    pass


class IndexError(Error, builtins.IndexError):
    pass


class OverflowError(Error, builtins.OverflowError):
    pass


class LinAlgError(Error, builtins.ValueError):
    """A matrix is not square, or has no answer."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


# In the order of the C++ Error::Kind.
BY_KIND = (ValueError, TypeError, IndexError, OverflowError, LinAlgError, FileError)


def choice(what: str, given: object, names: tuple[object, ...]) -> int:
    """Its place among the names, which is the value of a C++ enum."""
    if given not in names:
        raise ValueError(f"{what} is {given!r}, but must be one of {', '.join(map(repr, names))}")
    return names.index(given)
