"""The one error that users see."""


class AnchorError(Exception):
    """Bad input. The message names the place, the cause and the remedy."""
