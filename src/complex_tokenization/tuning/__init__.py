"""Choosing a recipe by measurement."""

from .recipes import train_refined
from .search import Trial, Tuning, tune

__all__ = ["Trial", "Tuning", "train_refined", "tune"]
