"""Choosing a recipe by measurement."""

from .refining import train_refined
from .search import Trial, Tuning, tune

__all__ = ["Trial", "Tuning", "train_refined", "tune"]
