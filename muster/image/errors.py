"""What stops a build."""


class ImageError(Exception):
    """The message is for the user, and says what to do."""
