"""Failures that the user can act on. Their messages name the cause and hold no secret."""


class VisagedError(Exception):
    """Shown as a short message, with no traceback."""


class SettingsError(VisagedError):
    """A setting or an argument is wrong."""


class InputError(VisagedError):
    """A picture, clip, name or request cannot be used."""


class NotFoundError(InputError):
    """There is no such person, picture or visit."""


class SourceError(VisagedError):
    """A camera or a recording cannot be read."""


class ModelError(VisagedError):
    """A model file is missing or damaged."""


class StorageError(VisagedError):
    """The gallery or the journal cannot be read or written."""
