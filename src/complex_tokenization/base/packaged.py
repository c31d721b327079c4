"""The tables and templates that lie beside the code."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

PACKAGE = Path(__file__).parent.parent


@cache
def packaged_table(path: str) -> Any:
    """Read a TOML or JSON file of the package. All callers share the result."""
    decode = msgspec.toml.decode if path.endswith(".toml") else msgspec.json.decode
    return decode((PACKAGE / path).read_bytes())
