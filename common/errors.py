"""Errors that a user can act on. The command line prints them without a traceback."""


class CamdotError(Exception):
    """Says what is wrong, where, and what to do."""


class DataError(CamdotError, ValueError):
    """Data that cannot be read or used. The text may quote data, so it stays at its site."""


class SettingsError(CamdotError, ValueError):
    """An option whose value is not allowed."""


class FormatError(CamdotError):
    """A stored file or a message that is damaged, or in a format this version does not know."""


class StudyError(CamdotError):
    """A study that cannot go on."""


class DeploymentError(CamdotError):
    """A kit, a server or a connection between real sites that cannot be used."""
