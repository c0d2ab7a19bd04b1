"""Expected errors. Each message names the cause and the next step."""


class TokenpaceError(Exception):
    """Work that failed."""

    exit_code = 1


class UsageError(TokenpaceError):
    """Wrong usage or config."""

    exit_code = 2


class NewerFormatError(TokenpaceError):
    """A stored file is from a later release, and was left untouched."""
