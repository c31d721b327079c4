"""Optional dependencies, imported when they are first needed."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which comes with the `{extra}` extra. "
            f"In the project's folder, run: pip install '.[{extra}]'"
        ) from error
