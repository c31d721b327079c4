"""The errors that several rooms raise.

Every message names Python's arguments in backticks, as in `field` or `force=True`. cli/options.py makes flags
of them.
"""

import warnings
from importlib import import_module
from inspect import currentframe
from types import ModuleType


class InexactError(ValueError):
    """A format cannot express a model. The message is the reason alone, and `remedy` says how to be rid of it."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        remedy = f"In the project's folder, run: pip install '.[{extra}]'"
        raise ImportError(f"This needs {module}, which comes with the {extra} extra. {remedy}") from error


def warn(message: str) -> None:
    """Warn at the line that called into the package."""
    level = 1
    frame = currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("complex_tokenization."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)
