"""Named errors and warnings. Their messages are written for the user."""


class SparsefaceError(ValueError):
    """Input that sparseface cannot work with."""


class UnreadableImageError(SparsefaceError):
    """A file or array that gives no picture."""


class GalleryError(SparsefaceError):
    """A gallery file that cannot be read or changed as asked."""


class ConvergenceWarning(UserWarning):
    """A solver stopped above its tolerance."""


class SkippedImageWarning(UserWarning):
    """An image was left out, and the work went on without it."""
