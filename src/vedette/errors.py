"""The one exception that means "tell the user and stop"."""


class VedetteError(Exception):
    """A failure the user can act on. The message names the cause and is shown as it is."""
