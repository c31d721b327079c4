"""Choosing a recipe by measurement."""

from .search import Trial, Tuning, train_refined, tune

__all__ = ["Trial", "Tuning", "train_refined", "tune"]
