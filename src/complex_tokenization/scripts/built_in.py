"""The list of built-in scripts."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from .built_in_record import BuiltInRecord, claimed_count
from .han import HanRecord
from .hangul import HangulRecord
from .hebrew import HebrewRecord
from .protocol import Script
from .signwriting import SignWritingRecord

# Register a script here. Tuning tries them in this order.
AnyBuiltInRecord = HebrewRecord | HangulRecord | SignWritingRecord | HanRecord

_RECORDS: tuple[type[BuiltInRecord], ...] = get_args(AnyBuiltInRecord)
RECORD_OF_CLASS = {record.script_class: record for record in _RECORDS}
BUILT_IN = {str(record.__struct_config__.tag): record.script_class for record in _RECORDS}

_LEAST_CLAIMED_SHARE = 0.01


def scripts_worth_trying(clusters: Counter[str]) -> list[Script]:
    """Return the built-in scripts that claim enough of a text with these clusters. Nothing is fetched."""
    candidates: list[Script] = []
    for record in _RECORDS:
        candidates += record.candidates(clusters)
    least = _LEAST_CLAIMED_SHARE * clusters.total()
    return [script for script in candidates if claimed_count(script, clusters) >= least]


def scripts_for_features(clusters: Counter[str], own_scripts: Sequence[Script]) -> list[Script]:
    """Return the built-in scripts as they describe the most of these clusters. Nothing is fetched."""
    scripts: list[Script] = []
    for record in _RECORDS:
        own = next((script for script in own_scripts if type(script) is record.script_class), None)
        scripts += record.for_features(clusters, own)
    return scripts
