"""The characters that each script has in common use, from Unicode's CLDR 48. tools/ has the table's generator."""

import sys
from collections.abc import Iterable
from functools import cache

import msgspec

from ..base.arguments import one_or_several
from .unicode_scripts import script_named

_ONLY_BY_NAME = {
    *("Han", "Hangul", "Yi", "Vai"),  # Each would take hundreds or thousands of ids.
    *("Coptic", "Deseret", "Shavian", "Osage", "Nyiakeng_Puachue_Hmong"),  # Few write these today.
}
_SHARED = "\u200b\u200c\u200d\u00a0«»‘’“”–—…"  # The joiners, spaces and punctuation that many scripts write.


@cache
def _table() -> dict[str, dict[str, str]]:
    from importlib.resources import files

    data = files(__package__).joinpath("common_characters.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, dict[str, str]])


def characters_to_cover(names: str | Iterable[str]) -> str:
    """A script that is named gets the characters of all its languages, and under "all" those of its main ones."""
    characters = ""
    for name in one_or_several("cover", names):
        if name == "all":
            characters += "".join(each["main"] for script, each in _table().items() if script not in _ONLY_BY_NAME)
        else:
            characters += _characters_of(script_named(name))
        characters += _SHARED
    return "".join(sorted(set(characters)))


def _characters_of(script: str) -> str:
    """Where CLDR knows no language, all of the script's characters count."""
    import regex

    if script in _table():
        return "".join(_table()[script].values())
    return "".join(regex.findall(rf"\p{{Script={script}}}", "".join(map(chr, range(sys.maxunicode + 1)))))
