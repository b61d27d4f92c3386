"""The errors that Likecase raises on purpose.

Their messages reach logs, the command line and answers, so they name the cause and never a patient.
"""


class LikecaseError(Exception):
    """A failure with a one-line cause that a user can act on."""


class SettingsError(LikecaseError):
    """The configuration is missing or wrong."""


class UnusableError(LikecaseError):
    """An input is damaged, past a limit or of no use here. Trying again cannot help."""


class UndecodableError(UnusableError):
    """An image's pixels cannot be decoded. The fault is the image's, and not that of a drawing on it."""


class MissingError(LikecaseError):
    """What was named is not held."""


class PeerError(LikecaseError):
    """A peer could not be reached, or refused. Trying again later may help."""


class StorageError(LikecaseError):
    """The node's own storage is full, locked or of another format."""
