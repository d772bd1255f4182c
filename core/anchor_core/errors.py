"""The errors that users see."""


class AnchorError(Exception):
    """Bad input. The message names the place, the cause and the remedy."""


class NoAnchors(AnchorError):
    """A sound config that has no anchors, or none that we model."""


class NotAConfig(AnchorError):
    """A file of another kind, as opposed to a config with a fault."""


class MissingTool(AnchorError):
    """An optional library is needed, so nothing is known of the input."""


class BadOption(AnchorError):
    """A value of the wrong kind, or an option that would do nothing. It says nothing of the files."""
