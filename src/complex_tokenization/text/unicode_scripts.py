"""The scripts of Unicode, and their common characters."""

import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from ..base import one_or_several, packaged_table

COMMON = "Common"  # Digits, punctuation and the marks that several scripts share.
OTHER = "Other"  # A script that is not among the names.
_NAMES = "text/unicode_scripts.toml"
_CHARACTERS = "text/common_characters.json"
_SHARED = "\u200b\u200c\u200d\u00a0«»‘’“”–—…"  # The joiners, spaces and punctuation that many scripts write.


@cache
def _by_script() -> Any:
    import regex

    groups = (rf"(?P<{name}>\p{{Script={name}}})" for name in packaged_table(_NAMES)["scripts"])
    return regex.compile("|".join([rf"(?P<{COMMON}>[\p{{Script=Common}}\p{{Script=Inherited}}])", *groups]))


@lru_cache(1 << 16)
def script_of(character: str) -> str:
    match = _by_script().match(character)
    return str(match.lastgroup) if match else OTHER


def script_named(name: object) -> str:
    """Case and underscores do not matter."""
    for script in packaged_table(_NAMES)["scripts"]:
        if isinstance(name, str) and _plain(name) == _plain(script):
            return str(script)
    raise ValueError(f"{name!r} is not a script that is known here. Name one of Unicode's, such as Tamil or Ol_Chiki.")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace(" ", "").replace("-", "")


def written_in(scripts: Iterable[str], characters: Iterable[str]) -> set[str]:
    """Return the characters of these scripts, with those that they share with any script but Latin, such as a danda."""
    import regex

    scripts = set(scripts)
    shared = regex.compile("|".join(rf"(?!\p{{scx=Latin}})\p{{scx={name}}}" for name in scripts - {OTHER}) or "(?!)")
    return {each for each in characters if script_of(each) in scripts or shared.match(each)}


def characters_to_cover(names: str | Iterable[str]) -> str:
    """A script that is named gets the characters of all its languages, and under "all" those of its main ones."""
    characters = ""
    for name in one_or_several("cover", names):
        if name == "all":
            usual = packaged_table(_CHARACTERS).keys() - packaged_table(_NAMES)["only_by_name"]
            characters += "".join(packaged_table(_CHARACTERS)[script]["main"] for script in usual)
        else:
            characters += _characters_of(script_named(name))
        characters += _SHARED
    return "".join(sorted(set(characters)))


def _characters_of(script: str) -> str:
    """Where CLDR knows no language, all of the script's characters count."""
    import regex

    if known := packaged_table(_CHARACTERS).get(script):
        return "".join(known.values())
    return "".join(regex.findall(rf"\p{{Script={script}}}", "".join(map(chr, range(sys.maxunicode + 1)))))
