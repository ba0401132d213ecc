class UserError(Exception):
    """Something that the user can fix.

    The message names the cause and the fix, and holds no secret.
    """


class BadFile(UserError):
    """A fault on a known line of a file, where a pull request can show it."""

    file: str
    line: int
    problem: str


class Unavailable(UserError):
    """Some account data could not be read. It never means that the answer is "none"."""


class NotFound(Unavailable):
    pass


class Invalid(Unavailable):
    """The API refused an argument."""


class Busy(Unavailable):
    """A change was refused, since its object is between two states."""
