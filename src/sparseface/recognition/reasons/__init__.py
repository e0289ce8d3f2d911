"""Why a probe was named: what covers it, and which enrolled photos code the rest."""

from sparseface.recognition.reasons.embedding import by_embedding
from sparseface.recognition.reasons.gradients import by_gradients

__all__ = ["by_embedding", "by_gradients"]
